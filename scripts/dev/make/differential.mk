# Random programs against PyTorch. DIFFERENTIAL_FLAGS passes options such as --seed 7 or --case 120.

DIFFERENTIAL_FLAGS ?=
differential = $(PEERS_PYTHON) -B spec/peers/differential/main.py --interpreter $(BUILD)/winnow

.PHONY: check-differential check-differential-cuda check-porting check-gradients

check-peers: check-differential check-porting check-gradients

check-differential: all $(PEERS) ## Compare 20,000 random programs with PyTorch
	$(differential) $(DIFFERENTIAL_FLAGS)

check-gradients: all $(PEERS) ## Compare the gradients of 10,000 random programs with PyTorch's
	$(PEERS_PYTHON) -B spec/peers/differential/gradients.py --interpreter $(BUILD)/winnow $(DIFFERENTIAL_FLAGS)

check-porting: all $(PEERS) ## Port 2,000 random PyTorch programs in strict mode, heeding its errors
	$(PEERS_PYTHON) -B spec/peers/differential/porting.py --interpreter $(BUILD)/winnow

check-differential-cuda: all sim $(PEERS) ## The same on the CUDA simulator
	LD_LIBRARY_PATH=$(abspath $(BUILD))/sim $(differential) --device cuda $(DIFFERENTIAL_FLAGS)
