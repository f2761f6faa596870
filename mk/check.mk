.PHONY: check lint check-compat baseline race race-packages race-build check-generated

check: test lint check-generated ## The tests, the linters, and a check that generated code is current

lint: check-compat ## Lint the Go code and the protos, and compare the API with the last release
	$(GOLANGCI_LINT) run ./...
	$(BUF) lint
	$(BUF) format --diff --exit-code
	go mod tidy -diff

check-compat: ## Fail if a released proto field, Go name, command or flag is broken
	$(BUF) breaking --against compat/released/proto.binpb
	go run ./compat

baseline: check-compat ## At a release, make this checkout what check-compat compares with
	$(BUF) build --exclude-source-info -o compat/released/proto.binpb
	go run ./compat -write

check-generated: ## Fail if the generated Go code differs from what the protos give
	@out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && $(BUF) generate -o "$$out" && \
	for file in $$( (cd "$$out" && find . -type f; cd - >/dev/null; git ls-files '*.pb.go') | sed 's|^\./||' | sort -u); do \
		cmp -s "$$out/$$file" "$$file" || { echo "$$file is out of date: run make generate"; exit 1; }; \
	done

# SQLite's translated C has its own locks, and instrumenting it takes minutes.
UNINSTRUMENTED := '-gcflags=modernc.org/sqlite/lib=-race=false -d=checkptr=0 -l -dwarf=false'

# In GOFLAGS, these also reach the programs that tests build and start.
RACE_PROGRAMS = CGO_ENABLED=1 GORACE='halt_on_error=1 atexit_sleep_ms=0' GOFLAGS="$$(go env GOFLAGS) -race $(UNINSTRUMENTED)"

race: race-packages ## Run the concurrent packages, the command line and a cluster under the race detector
	$(RACE_PROGRAMS) go test -count=1 -run 'Command|Signal|Follow|Daemon' ./internal/frontend/cli
	$(RACE_PROGRAMS) .ci/cluster -parallel 4 -run 'StoppedWorker|SuiteOutlives|OneServerSees' ./internal/engine/cluster

CONCURRENT := ./e2e ./client/... ./internal/engine/texts/... ./internal/provider/model/... ./internal/store/... ./internal/engine/suites/...

# The tests of size take minutes there, and run nothing at once that the others don't.
race-packages:
	CGO_ENABLED=1 go test -race $(UNINSTRUMENTED) -exec 'env CGO_ENABLED=0' -count=1 -skip 'LongToolRun|TenMegabyte' $(CONCURRENT)

# Compiles those tests, and runs none.
race-build:
	CGO_ENABLED=1 go list -export -test -race $(UNINSTRUMENTED) $(CONCURRENT) >/dev/null
