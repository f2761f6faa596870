.PHONY: bench-distill bench-distill-outputs bench-distill-speed train-distill

CILOGS ?= $(DATA)/cilogs.tar.xz

bench-distill: ## Measure offline Distill on labelled CI logs, beside tail (FLAGS=-styles for other CI systems)
	go run ./bench/cilogs -data $(CILOGS) $(FLAGS)

bench-distill-outputs: ## Measure offline Distill on diffs, searches, source, JSON and tables, beside head and tail
	go run ./bench/outputs -agents $(DATA)/agents.tar.xz $(FLAGS)

bench-distill-speed: ## Measure offline Distill's speed beside grep, and its memory on 100 MB
	go run ./bench/cilogs -data $(CILOGS) -speed
	go test -run '^$$' -bench Large -benchtime 1x ./strategies/distill

train-distill: ## Retrain the model that ranks log lines
	go run ./bench/cilogs -data $(CILOGS) -train internal/compress/distill/salience/weights.bin
