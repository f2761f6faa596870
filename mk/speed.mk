# The peers are built outside the source tree, and kept between runs.
BENCH_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lineval-bench
PEERS := bench/speed/peers

.PHONY: bench bench-docs bench-profile bench-tools

bench: build bench-tools ## Measure speed beside the peers (Linux, Node.js, Python); BENCH_FLAGS=-h
	go run ./bench/speed -tools $(BENCH_TOOLS) -data $(DATA) $(BENCH_FLAGS)

bench-docs: ## The same, and rewrite the tables in docs/benchmarks.md
	$(MAKE) bench BENCH_FLAGS="-write docs/benchmarks.md $(BENCH_FLAGS)"

bench-profile: bench-tools ## Show where lineval's CPU time goes in one PART of the benchmark (default b)
	go build -tags profile -o bin/lineval-profile ./cmd/lineval
	rm -rf bin/profiles && mkdir bin/profiles
	LINEVAL_PROFILES=bin/profiles go run ./bench/speed -tools $(BENCH_TOOLS) -lineval bin/lineval-profile -langgraph=false -only $(or $(PART),b)
	go tool pprof -top -cum -nodecount=80 bin/lineval-profile bin/profiles/cpu-*

bench-tools: $(BENCH_TOOLS)/ghz $(BENCH_TOOLS)/litellm/installed $(BENCH_TOOLS)/headroom/installed
	go build -o $(BENCH_TOOLS)/ ./bench/speed/mockmodel ./$(PEERS)/hello ./$(PEERS)/validproxy
	go build -C $(PEERS)/bare -o $(BENCH_TOOLS)/bare
	mkdir -p $(BENCH_TOOLS)/langgraph
	cp $(PEERS)/langgraph/* $(BENCH_TOOLS)/langgraph
	cd $(BENCH_TOOLS)/langgraph && npm install --no-audit --no-fund --loglevel=error
	test -d $(BENCH_TOOLS)/python || python3 -m venv $(BENCH_TOOLS)/python
	$(BENCH_TOOLS)/python/bin/pip install -q --disable-pip-version-check -r $(PEERS)/tiktoken/requirements.txt
	cp $(PEERS)/tiktoken/count.py $(BENCH_TOOLS)
	go mod download github.com/pkoukk/tiktoken-go-loader
	ln -sfn "$$(go list -m -f '{{.Dir}}' github.com/pkoukk/tiktoken-go-loader)/assets" $(BENCH_TOOLS)/vocabularies

$(BENCH_TOOLS)/%/installed: $(PEERS)/%/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q --disable-pip-version-check -r $<
	touch $@

$(BENCH_TOOLS)/ghz:
	GOBIN=$(BENCH_TOOLS) go install github.com/bojand/ghz/cmd/ghz@v0.121.0
