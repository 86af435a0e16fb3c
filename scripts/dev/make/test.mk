# The specs. SPECS picks files, and BUSTED_FLAGS passes options such as --filter=TEXT.

SPECS ?= spec
BUSTED_FLAGS ?=
# What runs the interpreter, if not the machine itself.
EMULATOR ?=
# For runs in other builds: the name before the counts, and one more tag to leave out.
TEST_NAME ?=
SKIPPED_TAGS ?=

# $(call busted,NAME,ENVIRONMENT,EXCLUDED TAGS,FILES)
busted = scratch=$$(mktemp -d); TMPDIR=$$scratch WINNOW_TEST_NAME=$(or $(TEST_NAME),$(1)) WINNOW_TEST_BUILD=$(abspath $(BUILD)) $(2) \
  $(EMULATOR) $(BUILD)/winnow spec/run.lua -o spec.support.report --exclude-tags=$(3)$(SKIPPED_TAGS:%=$(comma)%) \
  $(BUSTED_FLAGS) $(4); \
  status=$$?; rm -rf "$$scratch"; exit $$status

.PHONY: test test-cpu test-portable test-cuda

# The suites share nothing, so they run side by side.
ifeq ($(MAKECMDGOALS),test)
MAKEFLAGS += -j$(CORES)
endif

test: test-cpu test-portable test-cuda ## Run the specs on the CPU and, where nvcc is found, on the CUDA simulator

test-cpu: all
	@$(call busted,cpu,,cuda$(comma)sim,$(SPECS))

test-portable: all
	@$(call busted,portable,WINNOW_ISA=portable,cuda$(comma)sim$(comma)slow$(comma)process,$(SPECS))

ifeq ($(CUDA),1)
test-cuda: all sim
	@$(call busted,cuda,WINNOW_TEST_DEVICE=cuda LD_LIBRARY_PATH=$(abspath $(BUILD))/sim,cpu$(comma)slow$(comma)sim,$(SPECS))
else
test-cuda:
	@echo "Skipped the CUDA specs: no nvcc that can build them was found, or CUDA=0."
endif
