# As many steps as it takes: Newton's method for the input's square root.
input: "2"
eval:
  expression: (double(previous) + double(input) / double(previous)) / 2.0
stop:
  converged:
    tolerance: 1e-12
