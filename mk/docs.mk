.PHONY: api-docs cli-docs

generate: api-docs

api-docs: ## Regenerate docs/reference/api.md from the proto comments
	go run ./docs/generate

cli-docs: ## Regenerate docs/reference/cli.md from the commands' help
	go test ./internal/frontend/cli -count=1 -run TestTheReferencePageIsCurrent -update-reference
