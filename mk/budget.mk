.PHONY: bench-large-texts

bench-large-texts: ## Measure `lineval distill` and Peek on texts of up to 100 MB (Linux)
	go test -run '^$$' -bench 'DistillProcess|PeekEveryPage' -benchtime 1x -p 1 ./internal/frontend/cli ./internal/engine/texts
