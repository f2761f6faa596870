# An agent reads Go's own documentation with a tool. That is many times what its
# budget holds, so older pages shrink to excerpts, which it can search with
# lineval_peek. A script plays the agent; with --model NAME a model does.
input: How do I stop an http.Server gracefully on SIGTERM, with a deadline, and release all that it uses?
tools:
  - name: go_doc
    description: Show the documentation of a Go package or symbol, such as net/http.Server.
    parameters:
      type: object
      properties: {name: {type: string, pattern: '^\w[\w./]*$'}}
      required: [name]
      additionalProperties: false
    command: {argv: [sh, -c, 'go doc "$(tr -d "\n" | cut -d\" -f4)"']}
context:
  distance: {allow_peek: true}
  token_budget: 6000
eval:
  script:
    replies:
      - tool_calls: [{name: go_doc, arguments: {name: net/http}}]
      - tool_calls: [{name: go_doc, arguments: {name: net/http.Server}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: net/http.Server.ListenAndServe}}
          - {name: go_doc, arguments: {name: net/http.Server.Serve}}
      - tool_calls:
          - {name: go_doc, arguments: {name: net/http.Server.Shutdown}}
          - {name: go_doc, arguments: {name: net/http.Server.Close}}
      - tool_calls: [{name: go_doc, arguments: {name: net/http.Server.Stop}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: net/http.ErrServerClosed}}
          - {name: go_doc, arguments: {name: net/http.Server.RegisterOnShutdown}}
      - tool_calls: [{name: go_doc, arguments: {name: os/signal}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: os/signal.NotifyContext}}
          - {name: go_doc, arguments: {name: os/signal.Notify}}
          - {name: go_doc, arguments: {name: os/signal.Stop}}
      - tool_calls: [{name: go_doc, arguments: {name: context}}]
      - tool_calls: [{name: go_doc, arguments: {name: context.Context}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: context.WithTimeout}}
          - {name: go_doc, arguments: {name: context.WithoutCancel}}
          - {name: go_doc, arguments: {name: context.AfterFunc}}
      - tool_calls: [{name: go_doc, arguments: {name: net}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: net.Listener}}
          - {name: go_doc, arguments: {name: net.Conn}}
      - tool_calls:
          - {name: go_doc, arguments: {name: net.ListenConfig}}
          - {name: go_doc, arguments: {name: net/http.ConnState}}
      - tool_calls: [{name: go_doc, arguments: {name: net/http.Request}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: net/http.ResponseWriter}}
          - {name: go_doc, arguments: {name: net/http.Handler}}
      - tool_calls:
          - {name: go_doc, arguments: {name: net/http.ResponseController}}
          - {name: go_doc, arguments: {name: net/http.Hijacker}}
      - tool_calls:
          - {name: go_doc, arguments: {name: net/http.TimeoutHandler}}
          - {name: go_doc, arguments: {name: net/http.ServeMux}}
      - tool_calls: [{name: go_doc, arguments: {name: sync}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: sync.WaitGroup}}
          - {name: go_doc, arguments: {name: sync.WaitGroup.Go}}
      - tool_calls: [{name: go_doc, arguments: {name: errors}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: errors.Is}}
          - {name: go_doc, arguments: {name: errors.Join}}
      - tool_calls:
          - {name: go_doc, arguments: {name: time.Duration}}
          - {name: go_doc, arguments: {name: time.Timer}}
          - {name: go_doc, arguments: {name: time.AfterFunc}}
      - tool_calls: [{name: go_doc, arguments: {name: os}}]
      - tool_calls:
          - {name: go_doc, arguments: {name: os.Exit}}
          - {name: go_doc, arguments: {name: os.Signal}}
          - {name: go_doc, arguments: {name: os.Interrupt}}
      - tool_calls: [{name: go_doc, arguments: {name: log/slog}}]
      - tool_calls: [{name: go_doc, arguments: {name: net/http/httptest.Server}}]
      - tool_calls: [{name: go_doc, arguments: {name: net/http.Transport}}]
      - tool_calls: [{name: go_doc, arguments: {name: net/http.Client}}]
      - tool_calls: [{name: go_doc, arguments: {name: database/sql}}]
      - tool_calls: [{name: go_doc, arguments: {name: database/sql.DB}}]
      - tool_calls: [{name: go_doc, arguments: {name: database/sql.DB.Close}}]
      - tool_calls: [{name: go_doc, arguments: {name: database/sql.Tx}}]
      - tool_calls: [{name: go_doc, arguments: {name: database/sql.Conn}}]
      - tool_calls: [{name: go_doc, arguments: {name: database/sql.Rows}}]
      - tool_calls: [{name: go_doc, arguments: {name: log/slog.Logger}}]
      - tool_calls: [{name: go_doc, arguments: {name: log/slog.Handler}}]
      - tool_calls: [{name: go_doc, arguments: {name: bufio.Writer}}]
      - tool_calls: [{name: go_doc, arguments: {name: bufio.Writer.Flush}}]
      - tool_calls: [{name: go_doc, arguments: {name: os.File}}]
      - tool_calls: [{name: go_doc, arguments: {name: os.File.Sync}}]
      - tool_calls: [{name: go_doc, arguments: {name: os/exec.Cmd}}]
      - tool_calls: [{name: go_doc, arguments: {name: os.Process}}]
      - tool_calls: [{name: go_doc, arguments: {name: crypto/tls.Conn}}]
      - tool_calls: [{name: go_doc, arguments: {name: crypto/tls.Conn.Close}}]
      - tool_calls: [{name: go_doc, arguments: {name: net.TCPConn}}]
      - tool_calls: [{name: go_doc, arguments: {name: net.TCPListener}}]
      - tool_calls: [{name: go_doc, arguments: {name: net/http/httputil.ReverseProxy}}]
      - tool_calls: [{name: go_doc, arguments: {name: net/http.Flusher}}]
      - tool_calls: [{name: go_doc, arguments: {name: io.Closer}}]
      - tool_calls: [{name: go_doc, arguments: {name: io.Pipe}}]
      - tool_calls: [{name: go_doc, arguments: {name: sync.Once}}]
      - tool_calls: [{name: go_doc, arguments: {name: sync/atomic.Bool}}]
      - tool_calls: [{name: go_doc, arguments: {name: time.Ticker}}]
      - tool_calls: [{name: go_doc, arguments: {name: context.WithCancelCause}}]
      - tool_calls: [{name: go_doc, arguments: {name: context.Cause}}]
      - tool_calls: [{name: go_doc, arguments: {name: runtime.Goexit}}]
      - tool_calls: [{name: go_doc, arguments: {name: testing/synctest}}]
      - tool_calls: [{name: lineval_peek, arguments: {query: Shutdown hijacked connections}}]
      - text: >-
          Wait on signal.NotifyContext, and then call Shutdown with a context.WithTimeout. If that times out, call Close.
          ListenAndServe returns ErrServerClosed at once, so wait for Shutdown, and close hijacked connections yourself.
