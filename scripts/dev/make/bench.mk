# Benchmarks. Run them on a quiet machine. ARGS goes to the script, as in `make bench ARGS="2 8 dense"`.

ARGS ?=
bench = BUILD=$(BUILD) $(PEERS_PYTHON) scripts/bench/$(1).py

.PHONY: bench bench-sweep bench-surface bench-jobs bench-packed bench-memory performance demo check-pack

$(BUILD)/bench/traffic.so: scripts/bench/traffic.c
	@mkdir -p $(@D)
	$(call brief,CC)$(CC) $(PROJECT_CFLAGS) -O3 -march=native -shared $< -o $@

bench: all $(PEERS) $(BUILD)/bench/traffic.so ## Time the workloads beside NumPy, PyTorch, Arrow and JAX, which it installs
	$(call bench,race) $(ARGS)
	$(if $(ARGS),,$(call bench,small))

bench-sweep: all $(PEERS) ## Compare selections with NumPy across sizes, densities, widths and layouts
	$(call bench,sweep) $(ARGS)

bench-surface: all $(PEERS) ## Compare every function with NumPy across dtypes and layouts, in time and scratch
	$(call bench,surface) $(ARGS)

bench-jobs: all $(PEERS) ## Time the examples beside the same programs in PyTorch
	$(call bench,jobs) $(ARGS)

bench-packed: all $(PEERS) ## Check and time packed MiniLM, which it downloads, and a packed training step
	$(call bench,packed_models) $(ARGS)

bench-memory: all ## Measure peak memory, and fail if it breaks a promise
	$(BUILD)/winnow scripts/bench/footprint.lua

performance: all $(PEERS) ## Run all the benchmarks and write their results into docs/performance.md
	$(MAKE) bench
	$(MAKE) bench-sweep
	$(MAKE) bench-surface
	$(MAKE) bench-jobs
	$(MAKE) bench-cluster
	$(MAKE) bench-packed
	$(MAKE) bench-python
	$(call bench,publish)

demo: all ## Show views and selections, with their bytes and times against copies
	$(BUILD)/winnow scripts/demo.lua

check-real: check-pack
check-pack: all $(PEERS)
	$(PEERS_PYTHON) scripts/dev/check/pack_embeddings.py $(BUILD)/winnow
