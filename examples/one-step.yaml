# y = f(x): one step applies the eval once.
input: "3"
eval:
  expression: int(previous) * 2 + 1
limits:
  max_steps: 1
