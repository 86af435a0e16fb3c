# The host in which the specs try matrix products beside threads, forks and the host's own OpenBLAS.

$(BUILD)/spec/products: spec/hosts/products.c $(ENGINE_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(LDFLAGS) $(filter %.c %.o,$^) $(ENGINE_LIBS) -o $@

$(BUILD)/spec/serial_blas.so: spec/hosts/serial_blas.c
	@mkdir -p $(@D)
	$(call brief,CC)$(COMPILE) $(LDFLAGS) -fvisibility=default -shared $< -o $@

test-cpu: $(BUILD)/spec/products $(BUILD)/spec/serial_blas.so
