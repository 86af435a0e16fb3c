# The host in which the specs try matrix products beside threads, forks and the host's own OpenBLAS.

$(BUILD)/spec/products: spec/hosts/products.c $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(LDFLAGS) $(filter %.c %.o,$^) $(ENGINE_LIBS) -o $@

test-cpu: $(BUILD)/spec/products
