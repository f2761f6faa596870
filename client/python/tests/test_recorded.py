import asyncio
import json

import pytest
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletionMessage

import lineval

TOOLS = [{"type": "function", "function": {"name": "read"}}]
REQUEST = {"role": "user", "content": "Read every file."}


def step(n):
    call = {"id": f"c{n}", "type": "function", "function": {"name": "read", "arguments": json.dumps({"n": n})}}
    text = "\n".join(f"file {n}, line {line}: key_{n}_{line}" for line in range(30))
    reply = ChatCompletionMessage.model_validate({"role": "assistant", "tool_calls": [call]})
    return reply, {"role": "tool", "tool_call_id": f"c{n}", "content": text}


def test_a_loop_is_fitted_and_recorded_and_sends_each_message_once(monkeypatch):
    with lineval.Client.start() as client:
        with client.record(2000, tools=TOOLS, labels={"team": "a"}) as loop:
            sizes, call = [], loop._connection.call

            def measured(method, request, *args, **options):
                sizes.append(request.ByteSize())
                return call(method, request, *args, **options)

            monkeypatch.setattr(loop._connection, "call", measured)
            loop.add(REQUEST)
            before, compactions = loop.fit().messages, 0
            for n in range(20):
                reply, result = step(n)
                loop.add(reply, result, usage=CompletionUsage(prompt_tokens=9, completion_tokens=2, total_tokens=11))
                fitted = loop.fit()
                assert fitted.token_count <= 2000
                assert fitted.messages[-2] is reply
                assert fitted.compacted or fitted.messages[: len(before)] == before
                before, compactions = fitted.messages, compactions + fitted.compacted
            assert 0 < compactions < 10
            assert max(sizes) < 1.2 * sizes[1]
            assert [tool["function"]["name"] for tool in fitted.tools] == ["read", lineval.PEEK_TOOL]
            assert "key_1_17" in loop.peek({"query": "key_1_17"})
        (run,) = client.runs(labels={"team": "a"})
        assert (run.id, run.step_count, run.usage.input_tokens) == (loop.run_id, 20, 180)
        assert run.stop_reason == lineval.StopReason.STOP_REASON_CLIENT


def test_the_same_with_asyncio():
    async def main():
        async with lineval.AsyncClient.start() as client, client.record(1000, tools=TOOLS) as loop:
            loop.add(REQUEST, *(message for n in range(10) for message in step(n)))
            assert (await loop.fit()).compacted
            assert "key_1_17" in await loop.peek('{"query": "key_1_17"}')
            assert (await loop.finish()).step_count == 10

    asyncio.run(main())


def test_what_is_wrong_is_named():
    with lineval.Client.start() as client:
        with pytest.raises(lineval.LinevalError, match="token_budget"):
            client.record(0)
        with pytest.raises(lineval.LinevalError, match=r"messages\[1\]"):
            client.record(100).add(REQUEST, {"role": "user", "content": object()})
