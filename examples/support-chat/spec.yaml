# A support agent serves a simulated customer, with an MCP server that keeps the
# shop's orders. Run it from the top of the checkout. Scripts play both parts.
# With --model NAME a model does, and --var persona=TEXT changes the customer.
vars:
  persona: You are Ada. Your kettle, order 1042, came with a cracked lid. You want your money back, and to be sure that it is on its way.
messages:
  - role: system
    content: You work in a shop's support. Look an order up before you act on it, and refund only when the customer agrees.
mcp_servers:
  - name: orders
    argv: [go, run, ./examples/support-chat/orders]
    timeout: 3m
feedback:
  user:
    persona: "{{vars.persona}}"
    opens: true
    script:
      - My kettle came with a cracked lid.
      - It is order 1042.
      - Yes, please.
      - Has that gone through?
      - Thank you! [END]
limits: {max_steps: 30}
eval:
  script:
    replies:
      - text: I am sorry to hear that. What is the order's number?
      - tool_calls: [{name: get_order, arguments: {id: 1042}}]
      - text: That is a kettle for $39. Shall I refund it?
      - tool_calls: [{name: refund_order, arguments: {id: 1042}}]
      - text: I have refunded $39 to your card.
      - tool_calls: [{name: get_order, arguments: {id: 1042}}]
      - text: Yes, the order now shows as refunded.
