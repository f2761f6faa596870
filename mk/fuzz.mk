.PHONY: fuzz

FUZZ_TIME ?= 10s
FUZZ ?= .

# Go fuzzes one target at a time. An input that fails is kept in the package's testdata, where `make test` runs it.
fuzz: ## Run each fuzz target for FUZZ_TIME; FUZZ=PATTERN chooses them by file or name
	@failed=; for target in $$(git grep -oE '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | sed 's/:func /:/' | grep -E '$(FUZZ)'); do \
		echo "== $$target"; \
		go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 100x "./$$(dirname "$$target")" || failed="$$failed $$target"; \
	done; [ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }
