# Reads Go's own documentation, one `go doc` a step. That is several times what
# the budget holds, so older pages move down the tiers and then fold.
input: How do I stop an http.Server gracefully on SIGTERM, with a deadline?
eval:
  script:
    outputs:
      - net/http.Server
      - net/http.Server.ListenAndServe
      - net/http.Server.Shutdown
      - net/http.Server.Close
      - net/http.ErrServerClosed
      - os/signal.NotifyContext
      - os/signal.Notify
      - context.Context
      - context.WithTimeout
      - context.AfterFunc
      - net.Listener
      - sync.WaitGroup
      - net/http.Server.RegisterOnShutdown
      - errors.Is
feedback:
  command:
    argv: [xargs, go, doc]
context:
  distance:
  token_budget: 1500
limits:
  max_steps: 14
