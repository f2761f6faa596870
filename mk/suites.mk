.PHONY: check-suites test-browser

check-suites: ## Kill, resume and replay GSM8K, and read csv-spectrum (needs DATA)
	go test -tags data -count 1 -v -run 'GSM8K|CSVSpectrum' ./e2e/suites -data $(abspath $(DATA))

test-browser: ## Test the HTML report in headless Chromium; SCREENSHOTS=folder keeps pictures
	go test -tags browser -count 1 -v ./internal/report -screenshots '$(if $(SCREENSHOTS),$(abspath $(SCREENSHOTS)))'
