# You are the eval: the run waits at each step for `lineval advance`, or for the
# Advance RPC from your own code.
input: Guess my number, from 1 to 100.
vars:
  secret: "37"
eval:
  client:
answer_pattern: '(\d{1,9})'
feedback:
  expression: >
    !answer.matches('^[0-9]{1,9}$') ? 'Give a number.' :
    int(answer) < int(vars.secret) ? 'Higher.' :
    int(answer) > int(vars.secret) ? 'Lower.' : 'Right!'
stop:
  equals: Right!
  in_feedback: true
context:
  simple:
