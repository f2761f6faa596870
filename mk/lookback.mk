.PHONY: bench-lookback train-lookback

bench-lookback: ## Measure what prompts still show of agents' transcripts, beside window and mask
	go run ./bench/lookback -data $(DATA)/transcripts.tar.xz

# A name's features include its lines' chances, so the second pass uses the first one's weights.
train-lookback: ## Fit the extract compressor's weights to the Django transcripts
	for pass in 1 2; do go run ./bench/lookback -data $(DATA)/transcripts.tar.xz -only django -train internal/compress/history/extract/weights.go || exit 1; done
