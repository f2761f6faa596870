# Grade-school maths (Cobbe et al., 2021), from the data set's own test.jsonl:
#
#   lineval suite examples/suites/gsm8k.yaml --dataset test.jsonl --model NAME
run:
  eval:
    model:
      name: gpt-4o-mini
      system: Solve the problem step by step, and end with the final number.
  limits: {max_steps: 1}
dataset:
  input_field: question
  target_field: answer
  target_pattern: '#### (.+)'
scorers:
  - numeric:
