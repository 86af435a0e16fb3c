# Clustering, checked and timed on all-MiniLM-L6-v2.

.PHONY: check-minilm bench-cluster

check-real: check-minilm
check-minilm: all $(PEERS)
	$(PEERS_PYTHON) scripts/dev/check/minilm.py $(BUILD)/winnow

bench-cluster: all $(PEERS) ## Time wn.cluster beside scikit-learn, on the weights of a model that it downloads
	BUILD=$(BUILD) $(PEERS_PYTHON) scripts/bench/cluster.py
