# The CUDA simulator (spec/sim/README.md) and the programs that test it. Neither is ever installed.

SIM_DIR = $(BUILD)/sim
SIM_LIBRARIES = $(SIM_DIR)/libcudart.so.13 $(SIM_DIR)/libcublas.so.13
SIM_OBJECTS = $(patsubst spec/sim/%.cpp,$(SIM_DIR)/objects/%.o,$(wildcard spec/sim/*.cpp))
SIM_CHECKS = $(patsubst cuda/simulator_tests/%.cu,$(BUILD)/simcheck/%,$(wildcard cuda/simulator_tests/*.cu))

# The simulator runs where it is built, so it may use this machine's vector unit.
SIM_ISA ?= $(shell grep -qsw avx2 /proc/cpuinfo && echo -march=x86-64-v3)
SIM_CXXFLAGS ?= -O3
SIM_FLAGS = -std=c++17 -isystem $(CUDA_HOME)/include -fPIC -fno-semantic-interposition -pthread \
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -Wall -Wextra $(if $(WERROR),-Werror)
# nodelete keeps the counts until the process exits, whenever the plug-in is unloaded.
SIM_LINK = $(CXX) -shared -pthread $(SIM_CXXFLAGS) -Wl,-soname,$(@F),-z,nodelete,-z,defs

.PHONY: sim sim-programs sim-check

sim: $(SIM_LIBRARIES) ## Build the CUDA simulator; LD_LIBRARY_PATH=build/sim runs a program on it

sim-programs: sim $(SIM_CHECKS)

sim-check: sim-programs ## Test the simulator itself, with sound and with faulty kernels
	WINNOW_TEST_BUILD=$(BUILD) busted --lua=$(LUA) spec/sim/sim_spec.lua

$(SIM_DIR)/objects/%.o: spec/sim/%.cpp
	@mkdir -p $(@D)
	$(call brief,CXX)$(CXX) $(SIM_FLAGS) $(SIM_ISA) $(SIM_CXXFLAGS) -MMD -MP -c $< -o $@

$(SIM_DIR)/libcudart.so.13: $(filter-out %/cublas.o,$(SIM_OBJECTS)) spec/sim/cudart.map
	$(call brief,LINK)$(SIM_LINK) -Wl,--version-script=spec/sim/cudart.map $(filter %.o,$^) -o $@

$(SIM_DIR)/libcublas.so.13: $(addprefix $(SIM_DIR)/,objects/cublas.o objects/reals.o libcudart.so.13) spec/sim/cublas.map
	$(call brief,LINK)$(SIM_LINK) -Wl,--version-script=spec/sim/cublas.map $(filter-out %.map,$^) -o $@

$(BUILD)/simcheck/blas: SIM_CHECK_FLAGS = -lcublas
$(BUILD)/simcheck/threads: SIM_CHECK_FLAGS = -lineinfo

# PTX alone, which spares the time of ptxas. They link to the real libraries, as the plug-in does.
$(BUILD)/simcheck/%: cuda/simulator_tests/%.cu cuda/simulator_tests/check.cuh
	@mkdir -p $(@D)
	$(call brief,NVCC)$(NVCC) -std=c++17 -gencode arch=compute_90,code=compute_90 --compress-mode none -cudart shared \
	  -Xcompiler -Wall,-Wextra $(if $(WERROR),-Werror all-warnings) $< -o $@ $(SIM_CHECK_FLAGS)

-include $(SIM_OBJECTS:.o=.d)
