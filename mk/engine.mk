.PHONY: demo soak check-transcripts

demo: build ## Run an offline example, and show how its history was compressed
	@rm -f bin/demo.db bin/demo.db-wal bin/demo.db-shm
	bin/lineval run examples/read-docs.yaml --db bin/demo.db --id demo >/dev/null
	bin/lineval show demo --db bin/demo.db

soak: ## kill -9 runs, a suite and a proxy 1,000 times, with 30% of the provider's replies bad; SEED=N
	go test -count=1 -v -timeout 30m ./e2e/soak -kills 1000 -runs 50 -steps 40 -seed $(or $(SEED),1)

check-transcripts: ## Check every prompt of the real transcripts in DATA against the invariants
	go run ./bench/transcripts -data $(DATA)
