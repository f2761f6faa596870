"""Runs a command against a stand-in for a model, which knows only the examples in this folder.

    python3 examples/suites/offline.py lineval suite examples/suites/tau.yaml

It makes mistakes on a fixed schedule, so that the figures have something to show. They say
nothing about any real model.
"""

import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Message = dict[str, Any]

asked: Counter[str] = Counter()
asked_lock = threading.Lock()


def times_asked(messages: list[Message]) -> int:
    """Tells a sample's epochs apart, since their requests are the same."""
    with asked_lock:
        asked[json.dumps(messages)] += 1
        return asked[json.dumps(messages)]


def text(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def say(content: str) -> Message:
    return {"role": "assistant", "content": content}


def call(name: str, step: int, **arguments: object) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {**say(""), "tool_calls": [{"id": f"call_{step}", "type": "function", "function": function}]}


def judge(question: str) -> Message:
    return say("It is brief. [[7]]" if question.count("each turn: none") else "It misses the reference. [[3]]")


def programmer(messages: list[Message]) -> Message:
    """Its first try at the Nth problem is wrong in 2N epochs, and it never solves the last."""
    problems = [json.loads(line) for line in Path(__file__).with_name("humaneval.jsonl").read_text().splitlines()]
    for number, problem in enumerate(problems[:-1]):
        if problem["prompt"] == text(messages[1]) and (len(messages) > 2 or times_asked(messages) > 2 * number):
            return say(f"```python\n{problem['prompt']}{problem['canonical_solution']}```")
    return say(f"```python\n{text(messages[1])}    return None\n```")


def customer(messages: list[Message]) -> Message:
    wish = re.search(r"You are (?:Mia|Omar|Lena)\. (.*?)\.( |$)", text(messages[0]), re.MULTILINE)
    has_spoken = any(message["role"] == "assistant" for message in messages)
    return say(f"{wish[1]}." if wish and not has_spoken else "Thank you. [END]")


def clerk(messages: list[Message]) -> Message:
    """One time in four it cancels an order that the policy says it may not."""
    wish, results = text(messages[1]), [json.loads(text(m)) for m in messages if m["role"] == "tool"]
    order = "".join(re.findall(r"W\d", wish))
    if not results:
        return call("get_order", len(results), order_id=order)
    if len(results) > 1:
        return say(f"That is done. The order's total was ${results[0]['total']}.")
    if results[0]["status"] != "pending" and times_asked(messages[:2]) % 4:
        return say("I am sorry, but that order has been delivered.")
    if "sent to " in wish:
        return call("change_address", len(results), order_id=order, address=wish.split("sent to ")[1].rstrip("."))
    return call("cancel_order", len(results), order_id=order)


def reader(messages: list[Message]) -> Message:
    """It recalls whatever its prompt still shows, and nothing else."""
    question = re.findall(r"What is the code of locker (\w+)\?", text(messages[-1]))
    if not question:
        last = re.findall(r"Report (\d+)", text(messages[-1]))
        return call("next_message", int(last[0]) if last else 0)
    code = re.search(rf"locker {question[-1]} is ([A-Z]{{2}}-\d{{4}})", "\n".join(map(text, messages)))
    return say(code[1] if code else "I don't know.")


def reply(request: dict[str, Any]) -> Message:
    messages, tools = request["messages"], json.dumps(request.get("tools"))
    if "next_message" in tools:
        return reader(messages)
    if "get_order" in tools:
        return clerk(messages)
    if "[END]" in text(messages[0]):
        return customer(messages)
    if "Python function" in text(messages[0]):
        return programmer(messages)
    if "[[N]]" in text(messages[-1]):
        return judge(text(messages[-1]))
    return say("That depends.")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        message = reply(json.loads(request))
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = json.dumps({"id": "offline", "object": "chat.completion", "model": "offline", "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if len(sys.argv) < 2:
    sys.exit(__doc__)
with Server(("127.0.0.1", 0), Handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    own = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "offline"}
    # A config file could name a real provider, which would then be paid.
    others = {name: value for name, value in os.environ.items() if name not in ("LINEVAL_CONFIG", "LINEVAL_SERVER")}
    sys.exit(subprocess.call(sys.argv[1:], env=others | own))
