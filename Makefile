# Building and testing need only Go. The linters are taken from PATH if they are
# there, and are otherwise built at these versions, which CI installs too.
BUF_VERSION := 1.66.0
GOLANGCI_LINT_VERSION := 2.12.2
BUF ?= $(or $(shell command -v buf),go run github.com/bufbuild/buf/cmd/buf@v$(BUF_VERSION))
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION))
DATA ?= ../shared/data
# With one setting for all targets, the tests reuse what the build compiled.
export CGO_ENABLED = 0

.PHONY: build test generate help

build: ## Build bin/lineval
	go build -o bin/lineval ./cmd/lineval

test: ## Run the tests
	go test -count=1 $(TEST_FLAGS) ./...

generate: ## Regenerate the Go code from the protos
	$(BUF) format -w
	$(BUF) generate

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 25

include $(wildcard mk/*.mk)
