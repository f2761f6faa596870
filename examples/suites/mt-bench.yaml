# Two turns, each graded from 1 to 10, with results by category. The questions are made
# up, in the shape of MT-Bench's question.jsonl (Zheng et al., 2023).
#
#   python3 examples/suites/offline.py lineval suite examples/suites/mt-bench.yaml
#   lineval suite examples/suites/mt-bench.yaml --model NAME --judge-model NAME [--dataset question.jsonl]
run:
  eval:
    model: {name: gpt-4o-mini, temperature: 0.7}
  vars: {reference: none} # For the questions that have none.
dataset:
  path: mt-bench.jsonl
  id_field: question_id
  turns_field: turns
scorers:
  - name: grade
    pass_at: 7
    judge:
      model: {name: gpt-4o, temperature: 0}
      question: |
        How helpful, correct and thorough is the reply?
        Reference answers, one for each turn: {{vars.reference}}
      range: [1, 10]
      each_turn: true
group_by: [category]
