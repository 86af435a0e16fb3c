# The README's commands on bare systems. Each release takes as long as `make setup test` does from nothing.

DEBIAN_RELEASES ?= bookworm trixie
DEBIAN_ROOTS ?= $(TOOLS)/debian

.PHONY: check-debian
check-debian: dist ## Run the README's two commands in bare Debian 12 and 13 roots; needs root
	$(install_packages) debootstrap
	sh scripts/dev/check/debian.sh $(DIST_ARCHIVE) $(DEBIAN_ROOTS) $(DEBIAN_RELEASES)
