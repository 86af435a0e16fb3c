# The Python package. `make python` gathers it in $(BUILD)/python, which is all that a wheel holds.

PYTHON_INCLUDE ?= $(shell python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHON_ARCHIVES ?= $(BUILD)/libwinnow-lua.a $(BUILD)/libwinnow.a
OPENBLAS_LIBRARY ?= $(shell $(CC) -print-file-name=libopenblas.so.0)

PYTHON_PACKAGE = $(BUILD)/python/winnow
PYTHON_C_SOURCES := $(wildcard vm/python/*.c)
PYTHON_OBJECTS = $(PYTHON_C_SOURCES:%.c=$(BUILD)/obj/%.o)
PYTHON_TEXTS := $(notdir $(wildcard $(addprefix vm/python/winnow/*.,py pyi lua typed)))
PYTHON_FILES = $(addprefix $(PYTHON_PACKAGE)/,$(PYTHON_TEXTS) _core.abi3.so libopenblas.so.0 \
  $(if $(filter 1,$(CUDA)),winnow_cuda.so))

$(PYTHON_OBJECTS): VM_FLAGS += -isystem '$(PYTHON_INCLUDE)'
$(PYTHON_C_SOURCES:%=$(BUILD)/tidy/%.ok): TIDY += -isystem '$(PYTHON_INCLUDE)'
$(PYTHON_OBJECTS) $(PYTHON_C_SOURCES:%=$(BUILD)/tidy/%.ok): | python-headers

# The engine opens OpenBLAS only at the first product, where auditwheel cannot see it. So a copy lies beside the
# extension, which searches its own folder. Worker threads outlive Python, so their code must never be unloaded.
$(PYTHON_PACKAGE)/_core.abi3.so: $(PYTHON_OBJECTS) $(PYTHON_ARCHIVES) vm/python/exports.map
	@mkdir -p $(@D)
	$(call brief,LINK)$(LINK) -shared -Wl,-z,nodelete,--version-script=vm/python/exports.map,-rpath,'$$ORIGIN',-S \
	  $(filter %.o %.a,$^) $(HOST_LUA_LIBS) $(ENGINE_LIBS) -o $@

$(PYTHON_PACKAGE)/libopenblas.so.0:
	$(call brief,COPY)$(INSTALL) -D '$(OPENBLAS_LIBRARY)' $@

$(PYTHON_PACKAGE)/winnow_cuda.so: $(CUDA_PLUGIN)
	$(call brief,COPY)$(INSTALL) -D $< $@

$(PYTHON_PACKAGE)/%: vm/python/winnow/%
	@$(INSTALL) -D -m 644 $< $@

.PHONY: python python-headers wheel check-python check-python-llama bench-python

python: $(PYTHON_FILES) ## Build the Python package in build/python, for PYTHONPATH
	@rm -rf $(filter-out $(PYTHON_FILES),$(wildcard $(PYTHON_PACKAGE)/*))

python-headers:
	@test -e '$(PYTHON_INCLUDE)/Python.h' || $(install_packages) python3-dev

# pip runs this Makefile again, which finds everything built.
wheel: python $(PEERS) ## Build a self-contained wheel in build/wheels
	rm -rf $(BUILD)/wheels $(BUILD)/plain-wheel
	+BUILD=$(BUILD) CUDA=$(CUDA) $(PEERS_PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation -w $(BUILD)/plain-wheel .
	PATH=$(abspath $(TOOLS))/peers/bin:$$PATH auditwheel repair -w $(BUILD)/wheels $(BUILD)/plain-wheel/*.whl \
	  > $(BUILD)/auditwheel.log 2>&1 || { cat $(BUILD)/auditwheel.log; exit 1; }

check-python: all wheel dist $(if $(filter 1,$(CUDA)),sim) ## Install the wheel, and from a git URL, outside the checkout, and run pytest there
	$(install_packages) git
	sh scripts/dev/check/python.sh $(abspath $(BUILD) $(DIST_ARCHIVE) $(TOOLS)/peers)

WITH_PACKAGE = BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python $(PEERS_PYTHON)

check-real: check-python-llama
check-python-llama: all python $(PEERS)
	$(WITH_PACKAGE) scripts/dev/check/llama_in_torch.py $(BUILD)/winnow

bench-python: all python $(PEERS) ## Time the Python package beside RETURNN, and beside the same calls from Lua
	$(WITH_PACKAGE) scripts/bench/python_host.py

-include $(PYTHON_OBJECTS:.o=.d)
