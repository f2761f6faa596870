# The Python and TypeScript clients. Only these targets need Python and Node.
PYTHON ?= python3
VENV := client/python/.venv
NODE_MODULES := client/typescript/node_modules
PROMPTFOO := client/typescript/test/promptfoo
PYTHON_SCRIPTS := $(shell git ls-files '*.py' ':!client' 2>/dev/null)
# The clients' tests take lineval from PATH.
WITH_LINEVAL := PATH="$(CURDIR)/bin:$$PATH"

.PHONY: client-tools generate-clients generate-python generate-typescript check-generated-clients vectors \
	build-typescript lint-python lint-typescript test-clients test-python test-typescript test-integrations

$(VENV)/installed: client/python/pyproject.toml client/python/requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q uv
	$(VENV)/bin/uv pip install -q -p $(VENV) -r client/python/requirements-dev.txt -e client/python
	touch $@

# The client's own script compiles it, which must wait until its stubs are current.
$(NODE_MODULES)/installed: NPM_FLAGS := --ignore-scripts

%/node_modules/installed: %/package-lock.json
	cd $* && npm ci $(NPM_FLAGS) --no-audit --no-fund --loglevel=error
	touch $@

client-tools: $(VENV)/installed $(NODE_MODULES)/installed $(PROMPTFOO)/node_modules/installed

generate-clients: generate-python generate-typescript ## Regenerate the Python and TypeScript stubs

generate-python: $(VENV)/installed
	rm -rf client/python/src/lineval/v1
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" python -m grpc_tools.protoc -I proto proto/lineval/v1/*.proto \
		--python_out=client/python/src --mypy_out=quiet:client/python/src
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" python -m grpc_tools.protoc -I proto proto/lineval/v1/*_service.proto \
		--grpc_python_out=client/python/src --mypy_grpc_out=quiet:client/python/src
	touch client/python/src/lineval/v1/__init__.py

generate-typescript: $(NODE_MODULES)/installed
	$(BUF) generate --template client/typescript/buf.gen.yaml --path proto/lineval/v1

check-generated-clients: ## Fail if those stubs were out of date
	@stubs() { find client/python/src/lineval/v1 client/typescript/src/gen -type f ! -name '*.pyc' | sort | xargs cksum; }; \
	before=$$(stubs) && $(MAKE) -s generate-clients && \
	{ [ "$$before" = "$$(stubs)" ] || { echo "The clients' stubs were out of date, and have been regenerated." >&2; exit 1; }; }

vectors: ## Rewrite the shared test vectors that record the server's own choices
	go test ./client -count=1 -run TestVectors -update

build-typescript: $(NODE_MODULES)/installed
	cd client/typescript && npm run -s build

lint-python: $(VENV)/installed ## Run ruff and mypy
	cd client/python && .venv/bin/ruff check . && .venv/bin/ruff format --check . && .venv/bin/mypy
	$(VENV)/bin/ruff check --config client/python/pyproject.toml $(PYTHON_SCRIPTS)
	$(VENV)/bin/ruff format --config client/python/pyproject.toml --check $(PYTHON_SCRIPTS)
	$(VENV)/bin/mypy --strict --ignore-missing-imports --cache-dir client/python/.mypy_cache $(PYTHON_SCRIPTS)

lint-typescript: build-typescript ## Run tsc, eslint and prettier
	cd client/typescript && npm run -s lint
	$(NODE_MODULES)/.bin/eslint --config client/typescript/eslint.config.js --global console bench/speed/peers/langgraph

test-clients: test-python test-typescript test-integrations ## Test the Python and TypeScript clients and the integrations

test-python: build $(VENV)/installed
	cd client/python && $(WITH_LINEVAL) .venv/bin/pytest -q

test-typescript: build build-typescript
	cd client/typescript && $(WITH_LINEVAL) npm test -s

# The docs' Python and TypeScript samples, the real `inspect eval` and `promptfoo eval`, the real MCP filesystem server,
# and the providers' and MCP's own SDKs.
test-integrations: $(VENV)/installed build-typescript $(PROMPTFOO)/node_modules/installed
	go test ./docs -count=1 -tags clients -run 'TestClientSamples|TestInspect|TestPromptfoo'
	go test ./e2e/cli -count=1 -tags clients -run TestTheExampleAgentFixesItsTest
	go test ./e2e/agents -count=1 -tags clients
