# Checks of the file formats: against the peers, and by fuzzing.

.PHONY: check-files fuzz fuzz-long fuzzers
check-peers: check-files
check-files: all $(PEERS)
	$(PEERS_PYTHON) spec/peers/check_files.py $(BUILD)/winnow

FUZZ_TARGETS ?= npy safetensors json npz csv keys
FUZZ_SECONDS ?= 3
# 0 picks a new seed for each run.
FUZZ_SEED ?= 1
FUZZ_BUILD ?= build/fuzz
FUZZ_PACKAGES = clang libclang-rt-dev
FUZZ_CFLAGS = -O1 -gline-tables-only -fsanitize=fuzzer-no-link

# The fuzzers only move elements, and instrumenting the kernels that compute would take minutes.
ifeq ($(BUILD),$(FUZZ_BUILD))
FUZZED_KERNELS = $(addprefix $(BUILD)/obj/tensor/cpu/,select/kernels/% select/avx512/% $(addprefix iterator/kernels/,cast.% maps.% rows.%))
$(filter-out $(FUZZED_KERNELS),$(filter %.portable.o %.avx2.o %.avx512.o,$(ENGINE_OBJECTS))): \
  KERNEL_FLAGS = -O0 -g0 -fno-sanitize=all
endif

# Linked only in the fuzzing build, below.
$(BUILD)/fuzz-keys: spec/fuzz/keys.c $(ENGINE_OBJECTS)
	$(call brief,CC)$(COMPILE) -fsanitize=fuzzer $(filter %.c %.o,$^) $(ENGINE_LIBS) -o $@

$(addprefix $(BUILD)/fuzz-,npy safetensors json npz csv): $(BUILD)/fuzz-%: spec/fuzz/reader.c $(ENGINE_OBJECTS)
	$(call brief,CC)$(COMPILE) -fsanitize=fuzzer -DFUZZ_EXTENSION='".$*"' $(filter %.c %.o,$^) $(ENGINE_LIBS) -o $@

fuzzers:
	$(install_packages) $(FUZZ_PACKAGES)
	@$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC=clang CUDA=0 SANITIZE=address,undefined \
	  CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz-%)
	@mkdir -p $(addprefix $(FUZZ_BUILD)/seeds/,npy safetensors json npz csv keys)
	@$(LUA) spec/fuzz/seeds.lua $(FUZZ_BUILD)/seeds

fuzz: fuzzers ## Fuzz each file reader and the keys for FUZZ_SECONDS, under ASan and UBSan
	@for target in $(FUZZ_TARGETS); do \
	  sh spec/fuzz/run.sh $(FUZZ_BUILD) $$target $(FUZZ_SECONDS) $(FUZZ_SEED) || exit 1; \
	done

soak: fuzz-long
fuzz-long:
	@$(MAKE) --no-print-directory fuzz FUZZ_SECONDS=600 FUZZ_SEED=0
