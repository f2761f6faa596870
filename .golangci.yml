version: "2"
run:
  allow-parallel-runners: true
  build-tags: [browser, clients, cluster, data]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Imports run one way: server → runner → loop → strategies → proto.
    depguard:
      rules:
        pure:
          files:
            - "**/strategies/**"
            - "**/internal/{loop,predicate,history,view,units,salience,paging}/**"
            - "!$test"
          deny:
            - { pkg: "os$", desc: "no I/O here" }
            - { pkg: os/exec, desc: "no I/O here" }
            - { pkg: "net$", desc: "no I/O here" }
            - { pkg: net/http, desc: "no I/O here" }
            - { pkg: database/sql, desc: "no I/O here" }
            - { pkg: google.golang.org/grpc, desc: "no I/O here" }
            - { pkg: github.com/lineval/lineval/internal/store, desc: "say what is needed, and let the runner get it" }
            - { pkg: github.com/lineval/lineval/internal/model, desc: "say what is needed, and let the runner get it" }
            - { pkg: github.com/lineval/lineval/internal/budget, desc: "say what is needed, and let the runner get it" }
            - { pkg: github.com/lineval/lineval/internal/runner, desc: "the runner imports the loop" }
        strategies:
          files: ["**/strategies/**", "!$test"]
          deny:
            - { pkg: github.com/lineval/lineval/internal/loop, desc: "the loop imports the strategies" }
        below-server:
          files: ["**/strategies/**", "**/internal/loop/**", "**/internal/runner/**", "**/internal/budget/**", "**/internal/store/**", "**/internal/model/**", "!$test"]
          deny:
            - { pkg: github.com/lineval/lineval/server, desc: "the server imports this" }
            - { pkg: github.com/lineval/lineval/internal/cli, desc: "the CLI imports this" }
        client:
          files: ["**/client/*.go", "!$test"]
          deny:
            - { pkg: github.com/lineval/lineval/server, desc: "the client only dials" }
            - { pkg: github.com/lineval/lineval/internal/runner, desc: "the client only dials" }
            - { pkg: github.com/lineval/lineval/internal/store, desc: "the client only dials" }
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
