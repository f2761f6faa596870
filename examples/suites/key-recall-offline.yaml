# key-recall.yaml with no model. An expression stands in for a perfect reader,
# so a score is the share of samples whose code was still in the last prompt.
#
#   lineval suite examples/suites/key-recall-offline.yaml --html report.html
run:
  eval:
    expression: |
      regex.extract(previous, r"^What is the code of locker (\w+)\?$")
        .optMap(locker, regex.extract(context, "locker " + locker + r" is ([A-Z]{2}-\d{4})").orValue("I don't know."))
        .orValue("Noted.")
  feedback:
    script: {outputs_var: messages}
  stop: {equals: END, in_feedback: true}
  limits: {max_steps: 20000}
  context: {token_budget: 600}
dataset:
  path: key-recall.jsonl # From: lineval generate key-recall
variants:
  # The baseline has no budget, so it shows the best that the reader can do.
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
