# Checking on a real GPU. With SIMULATED=1, gpu-check is a rehearsal on the simulator, at reduced sizes.

SIMULATED ?=
# SHORT=1 takes two minutes at most, instead of eight.
SHORT ?=
PYTHON ?= $(firstword $(wildcard $(TOOLS)/peers/bin/python) python3)

$(BUILD)/gpu_peers.so: cuda/bench/peers.cu $(BUILD)/obj/cuda/archs
	$(call brief,NVCC)$(CUDA_COMPILE) $(CUDA_TARGETS) $(LUA_CFLAGS) $(CUDA_LINK_FLAGS) -shared $< -o $@

GPU_CHECK_PARTS = all cuda $(BUILD)/gpu_peers.so $(BUILD)/cuda_sharing $(BUILD)/cuda_streams $(BUILD)/spec/dlpack

.PHONY: gpu-check gpu-bundle

gpu-check: $(if $(shell command -v python3),python)
gpu-check: $(GPU_CHECK_PARTS) $(if $(SIMULATED),sim) ## Run the specs, compute-sanitizer and timings on a GPU
	BUILD=$(BUILD) PYTHON=$(PYTHON) SPECS='$(filter-out spec,$(SPECS))' $(if $(SIMULATED),GPU_LIBRARIES=$(abspath $(BUILD))/sim) \
	  sh scripts/dev/gpu/check.sh $(if $(SHORT),--short)

gpu-bundle: $(GPU_CHECK_PARTS) ## Pack what gpu-check needs for a GPU host with no Lua and no network
	sh scripts/dev/gpu/bundle.sh $(BUILD)
