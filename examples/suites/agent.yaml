# Which context strategy and budget is best for an unmodified agent, and what does it cost?
# The agent reads an inbox, and is then asked for a code from an early message. It needs
# `pip install openai`.
#
#   python3 examples/suites/offline.py lineval suite examples/suites/agent.yaml
#   lineval suite examples/suites/agent.yaml --model NAME
#
# It makes 4 samples × 6 variants × 22 steps = 528 short calls.
run:
  eval:
    agent: {argv: [python3, agent.py], stdin: Read your inbox. Answer with the code alone.}
  workspace:
    copy: [agent.py]
    files: {inbox.json: "{{vars.messages}}"}
  limits: {max_steps: 40}
dataset:
  path: agent.jsonl # From: lineval generate key-recall --samples 4
matrix:
  context: [window: , mask: , distance: ]
  context.token_budget: [600, 1000]
scorers:
  - includes:
  - {name: read_all, trajectory: {calls: [{name: next_message, at_least: 21}]}, gate: false}
