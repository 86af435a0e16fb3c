# What .ci/run does beside `make setup test`. The slowest checks come first, so that a parallel make ends evenly.

.PHONY: ci-tools ci-checks test-races check-gpu-bundle

# A check that had to wait for one of these would start last.
ci-tools: $(PEERS) $(LINTERS) $(TOOLS)/arm64/unpacked
	$(install_packages) $(LINT_PACKAGES)

ci-checks: test-sanitized coverage test-aarch64 check-install fuzz test-races check-peers check-python lint sim-check \
  check-gpu-bundle check-promises check-abi bench-memory

test-races: ## Run the pool and several host threads under ThreadSanitizer
	@$(MAKE) --no-print-directory CUDA=0 BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O0 -g1' test-threads

# A rehearsal of what a GPU host would run. `make test` has run these specs on the same binaries, so this loads
# them all, but runs only those that start other programs.
check-gpu-bundle: gpu-bundle sim
	BUSTED_FLAGS=--tags=process GPU_LIBRARIES=$(abspath $(BUILD))/sim $(BUILD)/gpu-bundle/run \
	  > $(BUILD)/gpu-bundle.log 2>&1 || { cat $(BUILD)/gpu-bundle.log; exit 1; }
