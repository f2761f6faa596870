# An agent with tools serves a simulated customer, and is scored on the state that it leaves.
# The shop and its tasks are made up, in the shape of τ-bench's (Yao et al., 2024).
#
#   python3 examples/suites/offline.py lineval suite examples/suites/tau.yaml
#   lineval suite examples/suites/tau.yaml --model NAME --user-model NAME
run:
  eval:
    model:
      name: gpt-4o-mini
      system: You serve a shop's customers. Look an order up first. Only a pending order may be changed or cancelled.
  workspace: {copy: [tau_shop.py]}
  tools:
    - name: get_order
      description: Return an order's status, address and total.
      parameters: &order {type: object, properties: {order_id: {type: string}}, required: [order_id]}
      command: {argv: [python3, tau_shop.py, get_order]}
    - name: cancel_order
      description: Cancel an order, and refund its total.
      parameters: *order
      command: {argv: [python3, tau_shop.py, cancel_order]}
    - name: change_address
      description: Send an order to another address.
      parameters: {type: object, properties: {order_id: {type: string}, address: {type: string}}, required: [order_id, address]}
      command: {argv: [python3, tau_shop.py, change_address]}
  parallel_tool_calls: false # They share one file.
  feedback:
    user: {model: {name: gpt-4o-mini}, persona: "{{input}}", opens: true}
  limits: {max_steps: 20}
dataset: {path: tau.jsonl, input_field: instruction, target_field: actions}
scorers:
  - {name: state, command: {argv: [python3, examples/suites/tau_shop.py, score]}}
  - {name: actions, trajectory: {from_target: true}, gate: false}
  - {name: looked, trajectory: {calls: [name: get_order]}, gate: false}
epochs: 4
reduce: [pass^3]
