.PHONY: check-suites test-browser lint-report

check-suites: ## Kill, resume and replay GSM8K, and read csv-spectrum (needs DATA)
	go test -tags data -count 1 -v -run 'GSM8K|CSVSpectrum' ./e2e/suites -data $(abspath $(DATA))

test-browser: ## Test the HTML report in headless Chromium; SCREENSHOTS=folder keeps pictures
	go test -tags browser -count 1 -v ./internal/frontend/report -screenshots '$(if $(SCREENSHOTS),$(abspath $(SCREENSHOTS)))'

lint-typescript: lint-report

lint-report: client/typescript/node_modules/installed ## Run tsc and eslint on the HTML report's scripts
	cd internal/frontend/report/page && PATH="$(CURDIR)/client/typescript/node_modules/.bin:$$PATH" && tsc && eslint .
