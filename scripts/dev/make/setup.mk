# Installing what the build, the checks and the benchmarks need. Only Debian's packages go outside the checkout.

BUILD_PACKAGES = gcc libc6-dev pkg-config lua5.4 liblua5.4-dev libsleef-dev libopenblas0-pthread libopenblas-dev \
  libjansson-dev libzip-dev libpng-dev libedit-dev
TEST_PACKAGES = lua-busted g++ locales
install_packages = sh scripts/dev/install-packages.sh

TOOLS = .tools
PEERS = $(TOOLS)/peers/installed
LINT_TOOLS = $(TOOLS)/lint/bin
LINTERS = $(LINT_TOOLS)/lua-language-server
PEERS_PYTHON = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(TOOLS)/peers/bin/python

.PHONY: setup check-peers check-real soak

setup: ## Install the Debian packages that building and testing need
	$(install_packages) $(BUILD_PACKAGES) $(TEST_PACKAGES)

$(PEERS): | scripts/dev/peers.txt
	$(install_packages) python3-venv
	test -x $(TOOLS)/peers/bin/pip || python3 -m venv $(TOOLS)/peers
	$(TOOLS)/peers/bin/pip install --quiet --requirement scripts/dev/peers.txt
	touch $@

check-peers: ## Compare results and files with NumPy, PyTorch and safetensors, which it installs
check-real: ## Run jobs and whole models, dense and clustered, on weights that it downloads
soak: ## Run the long forms of the robustness checks
