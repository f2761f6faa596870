# A writer and a critic take turns, until a judge agrees. It needs a model:
# set OPENAI_API_KEY, or OPENAI_BASE_URL and --model for a local one.
input: Explain what a hash table is to a ten-year-old, in at most three sentences.
eval:
  model:
    name: gpt-4o-mini
    system: Do the task. When you get criticism, reply with a better version and nothing else.
feedback:
  model:
    name: gpt-4o-mini
    system: Name the one change that would most improve this answer to the task.
stop:
  judge:
    model:
      name: gpt-4o-mini
      temperature: 0
    question: Is the output correct, free of jargon, and at most three sentences long?
context:
  distance:
  token_budget: 2000
limits:
  max_steps: 6
