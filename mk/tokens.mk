.PHONY: vocabularies

vocabularies: ## Rebuild the tokenizers' embedded tables
	go test ./internal/text/tokens/vocabulary -count=1 -update
