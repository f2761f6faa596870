.PHONY: check-suites

check-suites: ## Kill, resume and replay GSM8K, and read csv-spectrum (needs DATA)
	go test -tags data -count 1 -v -run 'GSM8K|CSVSpectrum' ./e2e/suites -data $(abspath $(DATA))
