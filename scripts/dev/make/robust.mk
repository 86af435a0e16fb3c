# Robustness: sanitizers, another CPU, the long forms of misuse, failure and size, the promises, and coverage.

.PHONY: test-sanitized test-aarch64 soak-robust check-promises check-abi record-promises coverage
SUBMAKE = $(MAKE) --no-print-directory CUDA=0

# spec/hosts/scarce.c stands in for these, so that it can make them fail.
SCARCE_WRAPPED = malloc calloc realloc aligned_alloc mmap pthread_create wn_host_allocate wn_record_allocate
$(BUILD)/spec/scarce: private LDFLAGS += $(SCARCE_WRAPPED:%=-Wl,--wrap=%)

# The engine looks for the plug-in beside the program.
$(BUILD)/spec/winnow_cuda.so: | $(BUILD)/spec/scarce
	$(call brief,LN)ln -sf ../winnow_cuda.so $@
ifeq ($(CUDA),1)
test-cuda: $(BUILD)/spec/scarce | $(BUILD)/spec/winnow_cuda.so
endif

SANITIZED = BUILD=$(BUILD)/asan SANITIZE=address,undefined,float-cast-overflow CFLAGS='-O1 -g1'
SANITIZER_OPTIONS = ASAN_OPTIONS=detect_leaks=1:allocator_may_return_null=1:exitcode=99 \
  UBSAN_OPTIONS=print_stacktrace=1:exitcode=99 WINNOW_TEST_CHAINS=30
KERNEL_SPECS = $(patsubst %,spec/%_spec.lua,kernels/kernel kernels/crosswise views/property cluster/codebook \
  $(addprefix ops/,elementwise reduce order softmax matmul norm packed attention)) \
  $(wildcard spec/lazy/programs_spec.lua)

test-sanitized: ## Run the CPU specs under ASan and UBSan, with leak checking
	+@$(SANITIZER_OPTIONS) $(SUBMAKE) $(SANITIZED) test-cpu TEST_NAME=sanitized SKIPPED_TAGS=slow,capped
	+@$(SANITIZER_OPTIONS) $(SUBMAKE) $(SANITIZED) test-portable TEST_NAME=sanitized-portable SPECS='$(KERNEL_SPECS)'

ARM_ROOT = $(abspath $(TOOLS))/arm64
ARM_LIBRARIES = $(ARM_ROOT)/usr/lib/aarch64-linux-gnu
ARM_PACKAGES = liblua5.4-dev libsleef-dev libopenblas0-pthread libjansson-dev libzip-dev libpng-dev libedit-dev \
  lua-filesystem lua-system lua-term
ARM_PATH = $(ARM_LIBRARIES):$(ARM_LIBRARIES)/openblas-pthread:$(ARM_ROOT)/lib/aarch64-linux-gnu
ARM = BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc CFLAGS='-O1 -Wno-maybe-uninitialized' KERNEL_FLAGS= \
  CPPFLAGS='-idirafter $(ARM_ROOT)/usr/include -idirafter $(ARM_ROOT)/usr/include/aarch64-linux-gnu' \
  LDFLAGS='--sysroot=$(ARM_ROOT) -L$(ARM_LIBRARIES) -Wl,-rpath-link,$(ARM_PATH)' \
  LUA_CFLAGS=-I$(ARM_ROOT)/usr/include/lua5.4 LUA_ARCHIVE=$(ARM_LIBRARIES)/liblua5.4.a \
  EMULATOR='qemu-aarch64 -cpu cortex-a72 -L $(ARM_ROOT) -E LD_LIBRARY_PATH=$(ARM_PATH) -E LUA_CPATH=$(ARM_LIBRARIES)/lua/5.4/?.so'

$(TOOLS)/arm64/unpacked:
	sh scripts/dev/make/sysroot.sh arm64 $(ARM_ROOT) $(ARM_PACKAGES)
	touch $@

test-aarch64: $(TOOLS)/arm64/unpacked ## Cross-build for aarch64 and run the specs under qemu
	$(install_packages) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	+@WINNOW_TEST_CHAINS=10 $(SUBMAKE) $(ARM) test-portable TEST_NAME=aarch64

SOAK_SPECS = spec/robust/misuse_spec.lua spec/robust/failure_spec.lua

soak: soak-robust
soak-robust:
	+@WINNOW_TEST_SOAK=1 $(SUBMAKE) test-cpu TEST_NAME=soak-limits SPECS=spec/robust/limits_spec.lua
	+@WINNOW_TEST_SOAK=1 $(SANITIZER_OPTIONS) $(SUBMAKE) $(SANITIZED) test-cpu TEST_NAME=soak SPECS='$(SOAK_SPECS)'
	@WINNOW_TEST_SOAK=1 $(MAKE) --no-print-directory test-cuda TEST_NAME=soak-cuda SPECS='$(SOAK_SPECS)'

PROMISES = LUA_PATH='./?.lua;;' $(BUILD)/winnow scripts/dev/check/promises.lua $(BUILD)

check-promises: vm ## Fail if a public name, flag or file format version is gone, or is not recorded
	@$(PROMISES)

check-abi: libraries ## Fail if a host built against a commit of spec/releases.txt would break
	$(install_packages) git abigail-tools
	@CC='$(CC)' LUA_PACKAGE=$(LUA_PACKAGE) sh scripts/dev/check/abi.sh $(BUILD)

record-promises: vm ## Add new public names and flags to spec/promises.txt
	@$(PROMISES) --record

# SIMDe lets the AVX-512 kernels run on any CPU that has AVX2.
# Specs tagged `uncounted` would see the counting library's own calls.
COVERED = BUILD=$(BUILD)/coverage SIMDE=1 CFLAGS='-O1 --coverage -Wno-maybe-uninitialized' KERNEL_FLAGS=
LEAST_COVERAGE = 95

coverage: ## Measure how many of the lines of tensor/ and vm/ the specs run
	$(install_packages) libsimde-dev
	@mkdir -p $(BUILD)/coverage
	@find $(BUILD)/coverage -name '*.gcda' -delete
	+@WINNOW_ISA=avx2 $(SUBMAKE) $(COVERED) test-cpu TEST_NAME=coverage-cpu SKIPPED_TAGS=slow,capped,uncounted
	+@$(SUBMAKE) $(COVERED) test-portable TEST_NAME=coverage-portable SPECS='$(KERNEL_SPECS)'
	+@$(SUBMAKE) $(COVERED) test-cpu TEST_NAME=coverage-avx512 SKIPPED_TAGS=slow,process \
	  SPECS='spec/kernels/kernel_spec.lua spec/views/select_spec.lua spec/cluster/product_spec.lua'
	@find $(BUILD)/coverage/obj -name '*.gcno' | xargs gcov --stdout 2>/dev/null \
	  | $(LUA) scripts/dev/check/coverage.lua $(LEAST_COVERAGE) $(BUILD)/coverage/missed.txt
