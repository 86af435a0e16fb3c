# Installing, and the source archive. The programs find the plug-in relative to themselves, so the layout
# under PREFIX is fixed.

PREFIX ?= /usr/local
DESTDIR ?=
INSTALL ?= install

INSTALL_ROOT = $(DESTDIR)$(PREFIX)
INSTALLED_PLUGIN = $(if $(filter 1,$(CUDA)),$(BUILD)/winnow_cuda.so)
INSTALLED_HEADERS = $(wildcard tensor/winnow/*.h)
INSTALLED_EXAMPLES = $(wildcard $(addprefix scripts/examples/*.,lua c py))
PKG_CONFIG_NAMES = winnow winnow-engine
# The folders that hold nothing but winnow's files.
OWN_FOLDERS = include/winnow lib/winnow share/winnow share/doc/winnow

# $(call install_files,MODE,FOLDER,FILES)
install_files = $(if $(3),$(call brief,INSTALL,$(2)/)mkdir -p '$(INSTALL_ROOT)/$(2)' && $(INSTALL) -m $(1) $(3) '$(INSTALL_ROOT)/$(2)')

# Hosts find the libraries with no ldconfig or LD_LIBRARY_PATH. The loader always searches /usr.
PKG_CONFIG_RPATH = $(if $(filter /usr,$(PREFIX)),,-Wl$(comma)-rpath$(comma)$${libdir})
empty :=
# PREFIX as a .pc file spells it, escaped once more for sed.
PKG_CONFIG_PREFIX = $(subst $(empty) ,\\ ,$(subst |,\|,$(subst &,\&,$(PREFIX))))

# $(call install_template,TEMPLATE,PATH)
install_template = $(call brief,INSTALL,$(2)) \
  sed -e 's|@PREFIX@|$(PKG_CONFIG_PREFIX)|' -e 's|@VERSION@|$(VERSION)|' \
  -e 's|@RPATH@|$(PKG_CONFIG_RPATH)|' -e 's|@ENGINE_LIBS@|$(ENGINE_LIBS)|' -e 's|@LUA_PACKAGE@|$(LUA_PACKAGE)|' $(1) \
  | $(INSTALL) -D -m 644 /dev/stdin '$(INSTALL_ROOT)/$(2)'

.PHONY: install uninstall absolute-prefix rock install-rock dist check-install

absolute-prefix:
	@case '$(PREFIX)' in /*) ;; *) echo "PREFIX must be an absolute path, not '$(PREFIX)'." >&2; exit 1 ;; esac

install: absolute-prefix all ## Install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(call install_files,755,bin,$(BUILD)/winnow)
	$(call install_files,755,lib/lua/5.4,$(BUILD)/winnow.so)
	$(call install_files,755,lib/winnow,$(INSTALLED_PLUGIN))
	$(call install_files,755,lib,$(LIBRARY_NAMES:%=$(BUILD)/%.so.$(ABI_VERSION)))
	$(call install_files,644,lib,$(LIBRARY_NAMES:%=$(BUILD)/%.a))
	$(call brief,LN,lib/)for name in $(LIBRARY_NAMES); do \
	  ln -sf $$name.so.$(ABI_VERSION) '$(INSTALL_ROOT)/lib/'$$name.so || exit 1; done
	$(call install_files,644,include,tensor/winnow.h vm/winnow_lua.h)
	$(call install_files,644,include/winnow,$(INSTALLED_HEADERS))
	$(call install_template,scripts/dev/install/winnow.pc.in,lib/pkgconfig/winnow.pc)
	$(call install_template,scripts/dev/install/winnow-engine.pc.in,lib/pkgconfig/winnow-engine.pc)
	$(call install_template,scripts/dev/install/winnow.1.in,share/man/man1/winnow.1)
	$(call install_files,644,share/winnow,scripts/pack.lua scripts/cluster.lua scripts/calibrate.lua scripts/demo.lua)
	$(call install_files,644,share/winnow/calibrate,$(wildcard scripts/calibrate/*.lua))
	$(call install_files,644,share/winnow/examples,$(INSTALLED_EXAMPLES))
	$(call install_files,644,share/winnow/examples/minilm,$(wildcard scripts/examples/minilm/*.lua))
	$(call install_files,644,share/winnow/examples/llama,$(wildcard scripts/examples/llama/*.lua))
	$(call install_files,644,share/winnow/types,$(BUILD)/types/winnow.lua)
	$(call install_files,644,share/doc/winnow,LICENSE $(wildcard README.md))
	$(call install_files,644,share/doc/winnow/docs,$(wildcard docs/*.*))

uninstall: absolute-prefix ## Remove what install put under PREFIX
	rm -f $(foreach file,bin/winnow lib/lua/5.4/winnow.so include/winnow.h include/winnow_lua.h share/man/man1/winnow.1 \
	  $(LIBRARIES:$(BUILD)/%=lib/%) $(PKG_CONFIG_NAMES:%=lib/pkgconfig/%.pc),'$(INSTALL_ROOT)/$(file)')
	rm -rf $(foreach folder,$(OWN_FOLDERS),'$(INSTALL_ROOT)/$(folder)')

# What the rockspec calls. The plug-in goes beside the module.
rock: $(BUILD)/winnow.so $(INSTALLED_PLUGIN)

install-rock: rock
	mkdir -p '$(ROCK_LIBDIR)'
	$(INSTALL) -m 755 $(BUILD)/winnow.so $(INSTALLED_PLUGIN) '$(ROCK_LIBDIR)'

DIST_NAME = winnow-$(VERSION)
DIST_ARCHIVE = $(BUILD)/$(DIST_NAME).tar.gz
# An unpacked archive has no repository, and so packs all that .gitignore does not name.
DIST_FILES = $(if $(wildcard .git),git ls-files -z,find . \( -path ./build -o -path './build-*' -o -path ./.tools \
  -o -name __pycache__ -o -name '.*_cache' \) -prune -o -type f -printf '%P\0')

dist: ## Pack the sources as build/winnow-VERSION.tar.gz
	@mkdir -p $(BUILD)
	$(DIST_FILES) > $(BUILD)/dist-files
	tar --create --gzip --file $(DIST_ARCHIVE) --owner=0 --group=0 --numeric-owner \
	  --transform 's|^|$(DIST_NAME)/|S' --null --files-from $(BUILD)/dist-files

check-install: dist ## Install from the archive, the rock and a git URL in a temporary folder, and use each
	$(install_packages) git luarocks ccache
	sh scripts/dev/check/install.sh $(abspath $(DIST_ARCHIVE))

ifeq ($(CUDA),1)
.PHONY: check-install-plugin
check-install: check-install-plugin
check-install-plugin: all sim
	+BUILD=$(BUILD) sh scripts/dev/check/install_plugin.sh
endif
