# The version is that of the clients, which a test keeps equal.
VERSION ?= $(shell sed -n 's/^version = "\(.*\)"/\1/p' client/python/pyproject.toml)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: release wheel tarball check-packages

release: ## Cross-compile lineval into dist/, with checksums
	scripts/release $(VERSION) $(PLATFORMS)

wheel: $(VENV)/installed ## Build the Python client into dist/
	$(VENV)/bin/uv build -q --wheel --python $(VENV) --out-dir dist client/python

tarball: $(NODE_MODULES)/installed ## Pack the TypeScript client into dist/
	mkdir -p dist
	cd client/typescript && npm pack --loglevel=error --pack-destination ../../dist

check-packages: wheel tarball ## Install the program and each client afresh, from a package and a git URL, and run an eval
	PYTHON=$(PYTHON) scripts/check-packages $(VERSION)
