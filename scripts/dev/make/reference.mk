# What is made from lua/winnow/reference/, and the terminal in which the specs run the REPL.

REFERENCE_SOURCES = lua/winnow/reference.lua $(wildcard lua/winnow/reference/*.lua)
FROM_REFERENCE = LUA_PATH_5_4='lua/?.lua' $(LUA)

.PHONY: reference
reference: ## Write docs/reference.md again, from the help's source
	@mkdir -p $(BUILD)
	$(FROM_REFERENCE) scripts/dev/make/reference_page.lua > $(BUILD)/reference.md
	mv $(BUILD)/reference.md docs/reference.md

$(BUILD)/types/winnow.lua: scripts/dev/make/definitions.lua $(REFERENCE_SOURCES)
	@mkdir -p $(@D)
	$(call brief,GEN)$(FROM_REFERENCE) $< > $@

all lint-lua: $(BUILD)/types/winnow.lua

$(BUILD)/spec/terminal: spec/hosts/terminal.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(LDFLAGS) $< -lutil -o $@

test-cpu: $(BUILD)/spec/terminal
