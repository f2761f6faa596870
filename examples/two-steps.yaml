# y = f(f(x)): the second step sees the first one's output as `previous`.
input: "3"
eval:
  expression: int(previous) * 2 + 1
limits:
  max_steps: 2
