# Programs that embed the shared libraries: the hosts that spec/hosts/host_spec.lua runs, and the examples.

ENGINE_HOSTS = $(addprefix $(BUILD)/spec/,buffers dlpack misuse)
LUA_HOSTS = $(addprefix $(BUILD)/spec/,expressions states threads)
EXAMPLE_HOSTS = $(addprefix $(BUILD)/spec/,host frames result)
HOSTS = $(ENGINE_HOSTS) $(LUA_HOSTS) $(EXAMPLE_HOSTS) $(BUILD)/spec/unload

HOST_LUA_LIBS = $(shell $(PKG_CONFIG) --libs $(LUA_PACKAGE))
BUILD_HOST = $(call brief,CC)mkdir -p $(@D) && $(COMPILE) -Ivm $(LUA_CFLAGS) $(LDFLAGS) $< -o $@ \
  -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..'

$(ENGINE_HOSTS): $(BUILD)/spec/%: spec/hosts/%.c $(BUILD)/libwinnow.so
	$(BUILD_HOST) -lwinnow

$(LUA_HOSTS): $(BUILD)/spec/%: spec/hosts/%.c $(BUILD)/libwinnow-lua.so
	$(BUILD_HOST) -lwinnow-lua -lwinnow $(HOST_LUA_LIBS)

$(EXAMPLE_HOSTS): $(BUILD)/spec/%: scripts/examples/%.c $(BUILD)/libwinnow-lua.so
	$(BUILD_HOST) -lwinnow-lua -lwinnow $(HOST_LUA_LIBS)

$(BUILD)/spec/unload: spec/hosts/unload.c
	$(BUILD_HOST) $(HOST_LUA_LIBS)

# The interpreter supplies the engine and Lua.
$(BUILD)/spec/lender.so: spec/hosts/lender.c
	$(BUILD_HOST) -shared

# It reads mock files in place of the system's.
$(BUILD)/spec/container: spec/hosts/container.c $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(LDFLAGS) -Wl,--wrap=fopen,--wrap=sched_getaffinity \
	  $(filter %.c %.o,$^) $(ENGINE_LIBS) -o $@

.PHONY: hosts test-threads check-dlpack

hosts: $(HOSTS) $(BUILD)/spec/lender.so $(BUILD)/spec/container
test-cpu: hosts
ifeq ($(CUDA),1)
test-cuda: $(BUILD)/spec/dlpack
endif

test-threads: $(BUILD)/spec/threads ## Run the threaded host alone; meant for SANITIZE=thread
	@$< --all && echo "The threaded host passed."

check-peers: check-dlpack
check-dlpack: libraries $(PEERS)
	LD_LIBRARY_PATH=$(abspath $(BUILD)) $(PEERS_PYTHON) -B spec/peers/check_dlpack.py

-include $(HOSTS:=.d)
