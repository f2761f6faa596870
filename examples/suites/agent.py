"""An ordinary agent on the openai SDK. It knows nothing of lineval, and sends its whole history every time."""

import json
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI

TOOLS: list[Any] = [
    {
        "type": "function",
        "function": {
            "name": "next_message",
            "description": "Return the next message in the inbox.",
            "parameters": {"type": "object", "properties": {}},
        },
    }
]

inbox = iter(json.loads(Path("inbox.json").read_text(encoding="utf-8")))
messages: list[Any] = [
    {"role": "system", "content": "Call next_message until a message asks a question, and then answer it."},
    {"role": "user", "content": sys.stdin.read()},
]
client = OpenAI()
while True:
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS).choices[0].message
    if not reply.tool_calls:
        print(reply.content)
        break
    messages.append(reply)
    for call in reply.tool_calls:
        messages.append({"role": "tool", "tool_call_id": call.id, "content": next(inbox, "The inbox is empty.")})
