description: Can the model find a number from hints?
prompts:
  - Guess my number, from 1 to 100.
providers:
  - id: package:lineval/promptfoo:Provider
    label: lineval
    config:
      spec: guess.yaml
defaultTest:
  assert:
    - type: contains
      value: "{{secret}}"
tests:
  - vars: { secret: 7 }
  - vars: { secret: 37 }
