.PHONY: demo soak check-transcripts

demo: build ## Offline: an agent with tools stays in its budget, and what that saved
	@rm -f bin/demo.db bin/demo.db-wal bin/demo.db-shm
	bin/lineval run examples/docs-agent.yaml --db bin/demo.db --id demo --quiet
	bin/lineval show demo --db bin/demo.db
	bin/lineval export demo --db bin/demo.db >bin/demo.json
	bin/lineval estimate bin/demo.json --budget 6000
	@printf '\nSee what each step saw, in a browser, with: bin/lineval view --db bin/demo.db\n'

soak: ## kill -9 runs, a suite and a proxy 1,000 times, with 30% of the provider's replies bad; SEED=N
	go test -count=1 -v -timeout 1h -parallel 3 ./e2e/soak -kills 1000 -runs 20 -steps 40 -seed $(or $(SEED),1)

check-transcripts: ## Check every prompt of the real transcripts in DATA against the invariants
	go run ./bench/transcripts -data $(DATA)
