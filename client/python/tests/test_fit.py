import base64
import json
import random

import pytest
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem

import lineval

SCHEMA = {"type": "object", "properties": {"room": {"type": "integer"}}}


def test_fit_keeps_a_chat_within_its_budget(client):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Find the key.", "n": 2**60 + 1}]
    before, state, compactions = [], b"", 0
    for step in range(20):
        call = {"id": f"c{step}", "index": 0, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        chat.append({"role": "assistant", "content": None, "tool_calls": [call]})
        chat.append({"role": "tool", "tool_call_id": call["id"], "content": f"room {step} is empty\n" * 10})
        fitted = client.fit(chat, 700, state=state)
        assert fitted.token_count <= 700
        assert fitted.messages[-1] is chat[-1]
        assert all(next(iter(message)) == "role" for message in fitted.messages)
        assert fitted.compacted or json.dumps(fitted.messages[: len(before)]) == json.dumps(before)
        before, state, compactions = fitted.messages, fitted.state, compactions + fitted.compacted
    assert 0 < compactions < 10
    assert "[…" in before[1]["content"]
    assert list(before[1].items())[2] == ("n", 2**60 + 1)
    assert client.peek(fitted.items[0].handle, last_line=1) == "room 0 is empty\n"
    assert client.fit([], 700).messages == []
    with pytest.raises(lineval.InvalidArgumentError, match="token_budget"):
        client.fit(chat, 0)


def shelves(room):
    return "".join(f"room {room} shelf {shelf} holds item_{room}_{shelf}\n" for shelf in range(30))


def chat_step(room):
    call = {"id": f"c{room}", "type": "function", "function": {"name": "look", "arguments": f'{{"room": {room}}}'}}
    return [
        ChatCompletionMessage(role="assistant", tool_calls=[call]),
        {"role": "tool", "tool_call_id": f"c{room}", "content": shelves(room)},
    ]


def responses_step(room):
    arguments = f'{{"room": {room}}}'
    return [
        ResponseReasoningItem(type="reasoning", id=f"rs_{room}", summary=[], encrypted_content="sealed"),
        ResponseFunctionToolCall(type="function_call", call_id=f"c{room}", name="look", arguments=arguments),
        {"type": "function_call_output", "call_id": f"c{room}", "output": shelves(room)},
    ]


def anthropic_step(room):
    blocks = [
        ThinkingBlock(type="thinking", thinking="Which room?", signature="sealed"),
        TextBlock(type="text", text="Looking."),
        ToolUseBlock(type="tool_use", id=f"c{room}", name="look", input={"room": room}),
    ]
    result = {"type": "tool_result", "tool_use_id": f"c{room}", "content": shelves(room)}
    return [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize(
    ("step", "tool"),
    [
        (chat_step, {"type": "function", "function": {"name": "look", "parameters": SCHEMA}}),
        (responses_step, {"type": "function", "name": "look", "parameters": SCHEMA}),
        (anthropic_step, {"name": "look", "input_schema": SCHEMA}),
    ],
)
def test_fit_takes_an_sdks_objects_and_answers_peeks(client, step, tool):
    chat, state = [{"role": "user", "content": "Find the key."}], b""
    options = {"tools": [tool], "system": [{"type": "text", "text": "Be brief."}]}
    for room in range(12):
        newest = step(room)
        chat += newest
        fitted = client.fit(chat, 2000, state=state, context={"distance": {"allow_peek": True}}, **options)
        state = fitted.state
        assert fitted.token_count <= 2000
        assert all(a is b for a, b in zip(fitted.messages[-len(newest) :], newest, strict=True))
    given, peek = fitted.tools
    assert given is tool
    assert set(tool) <= set(peek)
    assert peek.get("function", peek)["name"] == lineval.PEEK_TOOL
    hidden = next(line for line in shelves(0).splitlines() if line not in str(fitted.messages))
    assert hidden in client.answer_peek(fitted, {"query": hidden.split()[-1]})
    assert client.fit(chat[:1], 2000, **options).token_count > client.fit(chat[:1], 2000).token_count + 10


def test_images_dont_fill_the_reply(client):
    def image(n):
        data = base64.b64encode(random.Random(n).randbytes(300_000)).decode()
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}

    chat = []
    for turn in range(14):
        chat += [{"role": "user", "content": [image(turn)]}, {"role": "assistant", "content": "Seen."}]
    assert all(a is b for a, b in zip(client.fit(chat, 32_000).messages, chat, strict=True))
    first = client.fit(chat, 8000).messages[0]["content"]
    assert first[0] == image(0)
    assert "[…" in first[1]["text"]


def test_how_json_is_escaped_changes_no_count(client):
    def counted(text):
        call = {"type": "tool_use", "id": "c", "name": "say", "input": {"text": text}}
        result = {"type": "tool_result", "tool_use_id": "c", "content": "ok"}
        chat = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": [call]}]
        return client.fit([*chat, {"role": "user", "content": [result]}], 9000).token_count

    text = "日本語の文章です。" * 20
    assert abs(counted(text) - counted("") - client.count_tokens([text])[0]) <= 3


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ({"role": "user", "content": {1}}, "messages[1]"),
        ("hello", "messages[1]"),
        ({"role": "tool", "tool_call_id": "none", "content": "x"}, "messages[1]"),
    ],
)
def test_an_invalid_message_is_named(client, message, field):
    with pytest.raises(lineval.InvalidArgumentError) as refused:
        client.fit([{"role": "user", "content": "Go."}, message], 700)
    assert refused.value.field.startswith(field)
