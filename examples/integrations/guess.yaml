# A model guesses a number. Inspect AI and promptfoo both run this spec, and
# each gives it an `input` and the var `secret`.
input: Guess my number, from 1 to 100.
vars:
  secret: 37
eval:
  model:
    name: gpt-4o-mini
    system: Reply with one number and nothing else.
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
  distance:
  token_budget: 300
limits:
  max_steps: 40
