# The Lua module and the interpreter. Each has the engine and the files of lua/ inside it.

LUA_PACKAGE ?= lua5.4
LUA_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags $(LUA_PACKAGE) 2>/dev/null)
# A static Lua is faster than a shared one. All of it goes in and is exported, for C modules to use.
LUA_ARCHIVE := $(wildcard $(shell $(CC) -print-file-name=lib$(LUA_PACKAGE).a 2>/dev/null))
WHOLE_LUA_ARCHIVE = -Wl,-E -Wl,--whole-archive $(LUA_ARCHIVE) -Wl,--no-whole-archive
LUA_LIBS ?= $(if $(LUA_ARCHIVE),$(WHOLE_LUA_ARCHIVE),$(shell $(PKG_CONFIG) --libs $(LUA_PACKAGE)))

VM_SOURCES := $(wildcard vm/*.c)
CLI_SOURCES := $(wildcard vm/cli/*.c)
EMBEDDED_SOURCES := $(sort $(wildcard lua/winnow/*.lua lua/winnow/*/*.lua))
VM_OBJECTS := $(VM_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/embedded.o
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/obj/%.o)
VM_FLAGS = -Ivm $(LUA_CFLAGS) -fno-plt
CLI_LIBS = $(LUA_LIBS)

$(BUILD)/obj/vm/%.o: vm/%.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(VM_FLAGS) -c $< -o $@

$(BUILD)/obj/embedded.c: scripts/dev/make/embed.lua $(EMBEDDED_SOURCES)
	@mkdir -p $(@D)
	$(call brief,GEN)$(LUA) $^ > $@

$(BUILD)/obj/embedded.o: $(BUILD)/obj/embedded.c
	$(call brief,CC)$(COMPILE) $(VM_FLAGS) -c $< -o $@

# The host supplies Lua. Worker threads outlive lua_close, so their code must never be unloaded.
$(BUILD)/winnow.so: $(VM_OBJECTS) $(ENGINE_OBJECTS) vm/exports.map
	$(call brief,LINK)$(LINK) -shared -Wl,-z,nodelete -Wl,--version-script=vm/exports.map $(filter %.o,$^) $(ENGINE_LIBS) -o $@

$(BUILD)/winnow: $(CLI_OBJECTS) $(VM_OBJECTS) $(ENGINE_OBJECTS)
	$(call brief,LINK)$(LINK) $^ $(CLI_LIBS) $(ENGINE_LIBS) -o $@

$(BUILD)/spec/scarce: spec/hosts/scarce.c $(VM_OBJECTS) $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(VM_FLAGS) $(LDFLAGS) $(filter %.c %.o,$^) $(LUA_LIBS) $(ENGINE_LIBS) -o $@

test-cpu: $(BUILD)/spec/scarce

.PHONY: vm
vm: $(BUILD)/winnow $(BUILD)/winnow.so
all: vm

-include $(VM_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
