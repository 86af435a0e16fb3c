# Clustering, checked and timed on all-MiniLM-L6-v2, SmolLM2 and distilgpt2.

.PHONY: check-minilm check-llama bench-cluster bench-llama

check-real: check-minilm check-llama
check-minilm: all $(PEERS)
	$(PEERS_PYTHON) scripts/dev/check/minilm.py $(BUILD)/winnow

check-llama: all $(PEERS)
	$(PEERS_PYTHON) scripts/dev/check/llama.py $(BUILD)/winnow $(BUILD)/llama $(ARGS)

$(TOOLS)/llama.cpp/installed:
	$(install_packages) python3-venv g++
	sh scripts/dev/make/llama_cpp.sh $(abspath $(@D))
	touch $@

bench-llama: all $(TOOLS)/llama.cpp/installed ## Compare SmolLM2 with llama.cpp, which it builds; needs check-llama first
	LLAMA_CPP_LIB_PATH=$(TOOLS)/llama.cpp/build/bin $(TOOLS)/llama.cpp/bin/python scripts/bench/llama_race.py \
	  $(BUILD)/winnow $(BUILD)/llama $(ARGS)

bench-cluster: all $(PEERS) ## Time wn.cluster beside scikit-learn, on the weights of a model that it downloads
	BUILD=$(BUILD) $(PEERS_PYTHON) scripts/bench/cluster.py
