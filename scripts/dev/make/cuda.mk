# The CUDA plug-in.

# Machine code for each number, and PTX of the last for later cards. `80-ptx` is PTX alone, the quickest build.
CUDA_ARCHS ?= 75 80 90
NVCCFLAGS ?= -O2

CUDA_LAST_ARCH = $(patsubst %-ptx,%,$(lastword $(CUDA_ARCHS)))
CUDA_TARGETS = $(foreach arch,$(filter-out %-ptx,$(CUDA_ARCHS)),-gencode arch=compute_$(arch)$(comma)code=sm_$(arch)) \
  -gencode arch=compute_$(CUDA_LAST_ARCH),code=compute_$(CUDA_LAST_ARCH)
# No contraction, so that arithmetic rounds as on the CPU. The simulator reads the PTX, so it is not compressed.
CUDA_COMPILE = $(NVCC) -std=c++17 -Itensor -Icuda/backend -fmad=false --compress-mode none -DCCCL_DISABLE_NVTX $(NVCCFLAGS) \
  -Xcompiler -fPIC,-fvisibility=hidden,-fno-strict-aliasing,-Wall,-Wextra $(if $(WERROR),-Werror all-warnings)
CUDA_LIBRARY_DIR = $(abspath $(firstword $(filter-out %/stubs,$(patsubst -L%,%,$(call nvcc_says,LIBRARIES)))))
# A RUNPATH, unlike an RPATH, yields to LD_LIBRARY_PATH.
CUDA_LINK_FLAGS = -cudart shared -cudadevrt none -Xlinker --enable-new-dtags,-rpath,$(CUDA_LIBRARY_DIR)

CUDA_OBJECTS := $(patsubst %.cu,$(BUILD)/obj/%.o,$(wildcard cuda/backend/*.cu cuda/backend/*/*.cu))
CUDA_PLUGIN := $(BUILD)/winnow_cuda.so

# Changes only when the architectures do.
$(BUILD)/obj/cuda/archs: cuda-archs-changed
	@mkdir -p $(@D)
	@echo '$(CUDA_ARCHS)' | cmp -s - $@ || echo '$(CUDA_ARCHS)' > $@

$(BUILD)/obj/cuda/%.o: cuda/%.cu $(BUILD)/obj/cuda/archs
	@mkdir -p $(@D)
	$(call brief,NVCC)$(CUDA_COMPILE) $(CUDA_TARGETS) $(SPILL_FLAGS) -MMD -MP -c $< -o $@

# The plug-in's own copy, free of the sanitizers that the engine's may have.
$(BUILD)/obj/cuda/layout.o: tensor/core/layout.c
	@mkdir -p $(@D)
	$(call brief,CC)$(CC) $(PROJECT_CFLAGS) -O2 -MMD -MP -c $< -o $@

$(CUDA_PLUGIN): $(CUDA_OBJECTS) $(BUILD)/obj/cuda/layout.o cuda/backend/exports.map
	$(call brief,LINK)$(NVCC) $(CUDA_LINK_FLAGS) -shared -Xlinker --version-script=cuda/backend/exports.map,-z,nodelete,-z,defs \
	  $(filter %.o,$^) -ldl -o $@

# The assembler fails if a kernel that selects, or has a budget, has to keep a register in memory.
LEAN_KERNELS = $(addprefix backend/select/,pack_mask compress coordinates sequence_mask maps listing) \
  $(addprefix backend/,elementwise/apply elementwise/copy elementwise/generate reduce/reduce reduce/scan reduce/softmax sort/topk)
NO_SPILLS = -Xptxas --warn-on-spills,--warning-as-error
# With WERROR the build itself checks that, and so CI compiles them once.
$(LEAN_KERNELS:%=$(BUILD)/obj/cuda/%.o): SPILL_FLAGS = $(if $(and $(WERROR),$(filter-out %-ptx,$(CUDA_ARCHS))),$(NO_SPILLS))
$(BUILD)/obj/cuda/%.unspilled: cuda/%.cu $(wildcard cuda/backend/*/*.cuh tensor/core/*.h) $(BUILD)/obj/cuda/archs
	@mkdir -p $(@D)
	$(call brief,NVCC)$(CUDA_COMPILE) $(foreach arch,$(CUDA_ARCHS:%-ptx=%),-gencode arch=compute_$(arch)$(comma)code=sm_$(arch)) \
	  $(NO_SPILLS) -fatbin $< -o $@

# Beside the plug-in, where the engine looks for it.
CUDA_HOSTS = $(addprefix $(BUILD)/cuda_,sharing lifetimes)
$(CUDA_HOSTS): $(BUILD)/%: spec/hosts/%.c $(ENGINE_OBJECTS)
	$(call brief,CC)$(COMPILE) $(LDFLAGS) $(filter %.c %.o,$^) $(ENGINE_LIBS) -o $@

# A host that calls the CUDA runtime itself.
$(BUILD)/cuda_streams: spec/hosts/cuda_streams.c $(ENGINE_OBJECTS)
	$(call brief,CC)$(COMPILE) -isystem $(CUDA_HOME)/include $(LDFLAGS) $(filter %.c %.o,$^) $(ENGINE_LIBS) \
	  -L$(CUDA_LIBRARY_DIR) -Wl,--enable-new-dtags,-rpath,$(CUDA_LIBRARY_DIR) -lcudart -o $@

.PHONY: cuda cuda-archs-changed cuda-spills
cuda-spills: $(LEAN_KERNELS:%=$(BUILD)/obj/cuda/%.unspilled) ## Fail if ptxas spills in a kernel that selects or has a budget

cuda: $(CUDA_PLUGIN) ## Build the CUDA plug-in

ifeq ($(CUDA),1)
all: cuda
test-cuda: $(CUDA_HOSTS) $(BUILD)/cuda_streams
endif

-include $(CUDA_OBJECTS:.o=.d) $(BUILD)/obj/cuda/layout.d
