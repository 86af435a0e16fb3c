# The engine's objects: each kernels/ folder once per instruction set, and the rest once.

TARGET_MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
IS_X86 := $(filter x86_64-%,$(TARGET_MACHINE))

ENGINE_SOURCES := $(wildcard $(addsuffix /*.c,$(addprefix tensor/,core view ops lazy grad io io/* cpu cpu/*)))
KERNEL_SOURCES := $(wildcard tensor/cpu/*/kernels/*.c)
AVX512_SOURCES := $(wildcard tensor/cpu/*/avx512/*.c)

ENGINE_OBJECTS := $(ENGINE_SOURCES:%.c=$(BUILD)/obj/%.o) $(KERNEL_SOURCES:%.c=$(BUILD)/obj/%.portable.o)
ifneq ($(IS_X86),)
ENGINE_OBJECTS += $(KERNEL_SOURCES:%.c=$(BUILD)/obj/%.avx2.o) $(AVX512_SOURCES:%.c=$(BUILD)/obj/%.avx512.o)
endif
ENGINE_LIBS = -lsleef -ljansson -lzip -lpng -lm -ldl

KERNEL_FLAGS = $(if $(SANITIZE),-O1,-O3) -fno-trapping-math
AVX2_FLAGS = -DWN_BUILD_AVX2 -mavx2 -mfma -mbmi -mbmi2 -mf16c -mpopcnt
# SIMDE=1 builds the AVX-512 kernels from AVX2 instructions, so that a CPU without it can test them.
ifeq ($(SIMDE),1)
PROJECT_CFLAGS += -DWN_SIMDE
AVX512_FLAGS = $(AVX2_FLAGS) -Wno-psabi
else
AVX512_FLAGS = $(AVX2_FLAGS) -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vbmi -mavx512vbmi2 -mavx512vnni
endif

$(BUILD)/obj/tensor/%.portable.o: tensor/%.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(KERNEL_FLAGS) -c $< -o $@

$(BUILD)/obj/tensor/%.avx2.o: tensor/%.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(KERNEL_FLAGS) $(AVX2_FLAGS) -c $< -o $@

$(BUILD)/obj/tensor/%.avx512.o: tensor/%.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(KERNEL_FLAGS) $(AVX512_FLAGS) -c $< -o $@

$(BUILD)/obj/tensor/%.o: tensor/%.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) -c $< -o $@

.PHONY: engine
engine: $(ENGINE_OBJECTS)
all: engine

-include $(ENGINE_OBJECTS:.o=.d)
