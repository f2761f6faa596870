"""An agent's loop as each SDK's guide writes it. Usage: chat|responses|anthropic whole|streamed REQUEST."""

import json
import sys
from pathlib import Path
from typing import Any

API, WAY, REQUEST = sys.argv[1:]
SYSTEM = "You are a careful agent."
SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}},
    "required": ["path"],
    "additionalProperties": False,
}


def read(name: str, arguments: dict[str, Any]) -> str:
    if name != "read":
        raise ValueError(f"there is no tool {name}")
    return Path(arguments["path"]).read_text()


def chat() -> str:
    from openai import OpenAI

    client: Any = OpenAI(max_retries=0)
    messages: list[Any] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": REQUEST}]
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA, "strict": True}}]
    while True:
        if WAY == "streamed":
            with client.chat.completions.stream(model="m", messages=messages, tools=tools) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return str(reply.content)
        messages.append(reply)
        for call in reply.tool_calls:
            result = read(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses() -> str:
    from openai import OpenAI

    client: Any = OpenAI(max_retries=0)
    items: list[Any] = [{"role": "user", "content": REQUEST}]
    request = {
        "model": "m",
        "instructions": SYSTEM,
        "input": items,
        "tools": [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": True}],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    while True:
        if WAY == "streamed":
            with client.responses.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = client.responses.create(**request)
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return str(reply.output_text)
        items += reply.output
        for call in calls:
            result = read(call.name, json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def anthropic() -> str:
    from anthropic import Anthropic

    client: Any = Anthropic(max_retries=0)
    messages: list[Any] = [{"role": "user", "content": REQUEST}]
    request = {
        "model": "m",
        "max_tokens": 1000,
        "system": SYSTEM,
        "messages": messages,
        "tools": [{"name": "read", "input_schema": SCHEMA}],
        "cache_control": {"type": "ephemeral"},
    }
    while True:
        if WAY == "streamed":
            with client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**request)
        if reply.stop_reason != "tool_use":
            return "".join(block.text for block in reply.content if block.type == "text")
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": read(block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


print({"chat": chat, "responses": responses, "anthropic": anthropic}[API]())
