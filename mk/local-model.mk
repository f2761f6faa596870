# A small real model on loopback, for the checks that a fake server can't make.
# It needs python3 and llama.cpp's server, and stays out of CI.
LLAMA_SERVER ?= llama-server
LOCAL_MODEL ?= HuggingFaceTB/SmolLM2-360M-Instruct
LOCAL_MODEL_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lineval
LOCAL_MODEL_FILE ?= $(LOCAL_MODEL_DIR)/$(notdir $(LOCAL_MODEL)).gguf
LOCAL_MODEL_PORT ?= 8089
LOCAL_MODEL_THREADS ?= 1
# The checks overrun this window on purpose. The model itself takes up to 8,192.
LOCAL_MODEL_WINDOW ?= 1024
LOCAL_MODEL_URL = http://127.0.0.1:$(LOCAL_MODEL_PORT)/v1
LOCAL_MODEL_TEST = LINEVAL_LOCAL_MODEL_URL=$(LOCAL_MODEL_URL) go test ./e2e/localmodel -count=1 -v -timeout 1h

.PHONY: local-model local-model-check local-model-recall llama-server-installed

local-model: llama-server-installed $(LOCAL_MODEL_FILE) ## Serve a small real model on loopback, until interrupted
	@echo "export OPENAI_BASE_URL=$(LOCAL_MODEL_URL)   # and name the model \"local\""
	exec $(LLAMA_SERVER) --model $(LOCAL_MODEL_FILE) --alias local --host 127.0.0.1 --port $(LOCAL_MODEL_PORT) \
		--ctx-size $(LOCAL_MODEL_WINDOW) --threads $(LOCAL_MODEL_THREADS) --parallel 1

local-model-check: ## Run evals, a judge, the compressors and Distill on that model
	$(LOCAL_MODEL_TEST) -skip KeyRecall $(TEST_FLAGS)

local-model-recall: ## Compare the context strategies on that model
	$(LOCAL_MODEL_TEST) -run KeyRecall $(TEST_FLAGS)

llama-server-installed:
	@command -v $(LLAMA_SERVER) >/dev/null || { echo "Install llama.cpp (conda-forge and Homebrew have it), or set LLAMA_SERVER." >&2; exit 1; }

$(LOCAL_MODEL_FILE):
	python3 -m venv $(LOCAL_MODEL_DIR)/venv
	$(LOCAL_MODEL_DIR)/venv/bin/pip install --quiet -r e2e/localmodel/requirements.txt
	$(LOCAL_MODEL_DIR)/venv/bin/python e2e/localmodel/convert.py $(LOCAL_MODEL) $@
