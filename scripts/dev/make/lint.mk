# Formatters, linters and type checkers. Linters read all the code, and type checkers the source alone.

LINT_PACKAGES = clang-format clang-tidy lua-check libsimde-dev

# $(call files,FOLDERS,EXTENSIONS)
files = $(sort $(foreach extension,$(2),$(shell find $(wildcard $(1)) -name '*.$(extension)')))
CODE_FOLDERS = tensor vm cuda lua scripts spec
C_FAMILY = $(call files,$(CODE_FOLDERS),c h cpp hpp cu cuh)
LUA_FILES = $(call files,$(CODE_FOLDERS),lua)
TIDY = clang-tidy --quiet $< -- $(PROJECT_CFLAGS) -Ivm $(patsubst -I%,-isystem %,$(LUA_CFLAGS))
NEEDS_TOOLKIT = spec/hosts/cuda_streams.c %.cpp
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out $(if $(NVCC),,$(NEEDS_TOOLKIT)),$(call files,$(CODE_FOLDERS),c cpp)))

.PHONY: format lint lint-format lint-c lint-lua lint-python lint-layers

$(LINTERS):
	@command -v micromamba >/dev/null || { echo "The linters come from conda-forge: install micromamba first."; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $(TOOLS))/lint --channel conda-forge \
	  stylua=2.5 lua-language-server=3.17 ruff mypy

format: $(LINTERS) ## Format all the code
	clang-format -i $(C_FAMILY)
	$(LUA) scripts/dev/format-lua.lua $(LUA_FILES)
	$(LINT_TOOLS)/ruff format --quiet scripts spec vm

lint: lint-format lint-layers lint-lua lint-python lint-c ## Run the formatters' checks, the linters and the type checkers

lint-format: $(LINTERS)
	@clang-format --dry-run --Werror $(C_FAMILY)
	@$(LUA) scripts/dev/format-lua.lua --check $(LUA_FILES)
	$(LINT_TOOLS)/ruff format --check --quiet scripts spec vm

lint-layers:
	@$(LUA) scripts/dev/check/layers.lua $(call files,tensor vm cuda,c h cu cuh)

lint-lua: $(LINTERS) vm
	luacheck --quiet --no-color $(LUA_FILES)
	$(LINT_TOOLS)/lua-language-server --check=$(CURDIR) --checklevel=Warning --logpath=$(abspath $(BUILD))/luals

lint-python: $(LINTERS)
	$(LINT_TOOLS)/ruff check --quiet scripts spec vm
	$(LINT_TOOLS)/mypy --no-error-summary $(call files,scripts,py) $(call files,vm,py pyi)

lint-c: $(TIDY_STAMPS)

# Kernels are read as their widest build, which holds most of the code.
$(KERNEL_SOURCES:%=$(BUILD)/tidy/%.ok): TIDY += $(AVX2_FLAGS)
$(AVX512_SOURCES:%=$(BUILD)/tidy/%.ok): TIDY += $(AVX512_FLAGS)
$(BUILD)/tidy/spec/hosts/cuda_streams.c.ok: TIDY += -isystem $(CUDA_HOME)/include
$(BUILD)/tidy/%.cpp.ok: TIDY = clang-tidy --quiet $< -- $(filter-out -fno-trapping-math,$(SIM_FLAGS))
$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	$(call brief,TIDY)$(TIDY) > $@ 2>&1 || { cat $@; exit 1; }
