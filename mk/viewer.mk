.PHONY: test-browser lint-viewer screenshot bench-viewer

BROWSER_TEST = go test -tags browser -count 1 ./internal/frontend/viewer

test-browser: ## Test the viewer and the HTML report in headless Chromium; SCREENSHOTS=folder keeps pictures
	$(BROWSER_TEST) -v -screenshots '$(if $(SCREENSHOTS),$(abspath $(SCREENSHOTS)))'

screenshot: ## Take the README's picture of the viewer again
	$(BROWSER_TEST) -run TestTheReadmesPicture -readme-picture $(abspath docs/viewer.png)

bench-viewer: ## Time the viewer on a 30,000-step run and a 20,000-run suite, and the report on long runs
	$(BROWSER_TEST) -run '^$$' -bench . -benchtime 5x -timeout 30m

lint-typescript: lint-viewer

lint-viewer: client/typescript/node_modules/installed ## Run tsc and eslint on the viewer's scripts
	cd internal/frontend/viewer/page && PATH="$(CURDIR)/client/typescript/node_modules/.bin:$$PATH" && tsc && eslint .
