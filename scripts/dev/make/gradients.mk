# A real training run, beside its twin in PyTorch.

.PHONY: check-experts

check-real: check-experts
check-experts: all $(PEERS)
	$(install_packages) jargon-text
	$(PEERS_PYTHON) scripts/dev/check/experts.py $(BUILD)/winnow
