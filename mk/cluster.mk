.PHONY: build-cluster cluster cluster-stop cluster-test cluster-chaos cluster-bench

build-cluster: ## Build bin/lineval-cluster
	go build -o bin/lineval-cluster ./cmd/lineval-cluster

cluster: build-cluster ## Run PostgreSQL, Temporal, two API servers and two workers, until Ctrl-C
	@scripts/cluster up $(CLUSTER_FLAGS)

cluster-stop: ## Stop what make cluster started
	@scripts/cluster down

cluster-test: ## Run the tests that need PostgreSQL and Temporal
	.ci/cluster

cluster-chaos: ## Kill every part of a cluster under 200 runs
	.ci/cluster -timeout 30m -v -run '^TestCluster' ./e2e/soak -runs 200 -steps 20 -kills 20

cluster-bench: ## Measure how workers scale, and what a step costs each part
	.ci/cluster -timeout 30m -run '^$$' -bench . -benchtime 1x ./internal/engine/cluster
