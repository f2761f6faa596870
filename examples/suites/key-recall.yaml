# Can a model still give a code that it was told many steps earlier?
#
#   lineval suite examples/suites/key-recall.yaml --model NAME --html report.html
#
# It makes 20 samples × 4 variants × 22 steps = 1,760 short calls; --limit takes fewer samples.
run:
  eval:
    model: {name: gpt-4o-mini}
  feedback:
    script: {outputs_var: messages}
  stop: {equals: END, in_feedback: true}
  limits: {max_steps: 20000}
  context: {token_budget: 600}
  answer_pattern: '(?s).*\b([A-Z]{2}-\d{4})\b' # The last code in the reply.
dataset:
  path: key-recall.jsonl # From: lineval generate key-recall
variants:
  # The baseline has no budget, so it shows the best that the model can do.
  - name: simple
    overrides: {context: {simple: {}}}
    clear: [context.token_budget]
  - name: window
    overrides: {context: {window: {}}}
  - name: mask
    overrides: {context: {mask: {}}}
  - name: distance
    overrides: {context: {distance: {}}}
scorers:
  - exact:
