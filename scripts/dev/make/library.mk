# The libraries for hosts. libwinnow is the engine and needs no Lua; libwinnow-lua is the module, and leaves
# Lua to the host, so that a process never holds two copies.

OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
# Rises when a public C function or type changes incompatibly.
ABI_VERSION = 0

LIBRARY_NAMES = libwinnow libwinnow-lua
LIBRARIES = $(foreach name,$(LIBRARY_NAMES),$(addprefix $(BUILD)/$(name),.a .so .so.$(ABI_VERSION)))

# Worker threads outlive dlclose, so their code must never be unloaded.
LINK_LIBRARY = $(LINK) -shared -Wl,-soname,$(@F),-z,nodelete,--version-script=scripts/dev/make/library.map

$(BUILD)/libwinnow.so.$(ABI_VERSION): $(ENGINE_OBJECTS) scripts/dev/make/library.map
	$(call brief,LINK)$(LINK_LIBRARY) -Wl,-Bsymbolic-functions $(filter %.o,$^) $(ENGINE_LIBS) -o $@

$(BUILD)/libwinnow-lua.so.$(ABI_VERSION): $(VM_OBJECTS) $(BUILD)/libwinnow.so scripts/dev/make/library.map
	$(call brief,LINK)$(LINK_LIBRARY) -Wl,-rpath,'$$ORIGIN' $(filter %.o,$^) -L$(BUILD) -lwinnow -lm -o $@

$(LIBRARY_NAMES:%=$(BUILD)/%.so): %: %.$(ABI_VERSION)
	$(call brief,LN)ln -sf $(<F) $@

# One object each, whose inner names are local and so cannot clash with a host's.
$(BUILD)/obj/libwinnow.o: $(ENGINE_OBJECTS)
$(BUILD)/obj/libwinnow-lua.o: $(VM_OBJECTS)
$(LIBRARY_NAMES:%=$(BUILD)/obj/%.o):
	$(call brief,LINK)$(CC) -r -nostdlib $^ -o $@ && $(OBJCOPY) --localize-hidden $@

$(LIBRARY_NAMES:%=$(BUILD)/%.a): $(BUILD)/%.a: $(BUILD)/obj/%.o
	$(call brief,AR)rm -f $@ && $(AR) rcs $@ $<

.PHONY: libraries
libraries: $(LIBRARIES)
all: libraries
