# A model fixes code until its tests pass. Run it from the top of the checkout.
# The tests run what the model wrote, with your rights: use a sandbox for
# anything that you don't trust.
input: |
  This function has bugs. Reply with the whole corrected file in one ```go fence.

  ```go
  package stats

  // Median returns the middle value, or the mean of the two middle ones, and 0
  // for no values. It leaves its argument as it was.
  func Median(values []float64) float64 {
  	return values[len(values)/2]
  }
  ```
eval:
  model:
    name: gpt-4o-mini
answer_pattern: '(?s)```(?:go)?\n(.*?)```'
feedback:
  command:
    argv: [go, run, ./examples/fix-code/check]
    timeout: 2m
stop:
  expression: exit_code == 0
context:
  distance:
  token_budget: 4000
limits:
  max_steps: 8
