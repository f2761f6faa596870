# The model writes a function, and repairs it from the test's complaint. The problems are made
# up, in the shape of HumanEval.jsonl.gz (Chen et al., 2021). Published scores allow no repair:
# for those, set max_steps to 1. The model's code runs with your rights, so use a container.
#
#   python3 examples/suites/offline.py lineval suite examples/suites/humaneval.yaml
#   lineval suite examples/suites/humaneval.yaml --model NAME [--dataset HumanEval.jsonl.gz]
run:
  eval:
    model:
      name: gpt-4o-mini
      system: Complete the Python function. Reply with all of it, in one code block.
      temperature: 0.8
  answer_pattern: '(?s)```(?:python|py)?\n(.*?)```'
  answer_match: last
  workspace:
    copy: [humaneval_check.py]
    files:
      prompt.py: "{{input}}"
      test.py: "{{vars.test}}\ncheck({{vars.entry_point}})\n"
  feedback:
    command: {argv: [python3, humaneval_check.py], timeout: 20s}
  stop: {expression: exit_code == 0}
  context: {simple: }
  limits: {max_steps: 3}
dataset:
  path: humaneval.jsonl
  id_field: task_id
  input_field: prompt
  target_field: canonical_solution # Which keeps it from the run.
scorers:
  - {name: repaired, expression: exit_code == 0}
  - {name: at_once, expression: exit_code == 0 && step == 1, gate: false}
epochs: 5
reduce: [pass@1, pass@5]
