import asyncio
import enum
import json
import threading
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from pydantic import Field

import lineval


class Size(enum.Enum):
    SMALL = "small"


@dataclass
class Item:
    name: str
    size: Size


def calling(*calls):
    tool_calls = [{"name": name, "arguments": arguments} for name, arguments in calls]
    return {"eval": {"script": {"replies": [{"tool_calls": tool_calls}, {"text": "done"}]}}}


def results(client, run):
    return [(call.result.text, call.result.is_error) for step in client.steps(run.id) for call in step.tool_calls]


def test_functions_are_tools_with_schemas_from_their_types(client):
    def order(item: Item, count: Annotated[int, Field(description="How many")] = 1, by: Literal["air"] | None = None):
        """Orders an item."""
        return {"é": item.size is Size.SMALL, "each": 12 // count}

    def picture():
        return lineval.ToolResult(text="here", media=[lineval.Media(mime_type="image/png", data=b"png")])

    item = {"name": "hat", "size": "small"}
    spec = calling(("order", {"item": item}), ("order", {"item": item, "count": 0}), ("order", {}), ("picture", None))
    run = client.run(spec, tools=[order, picture])
    assert run.stop_reason == lineval.StopReason.STOP_REASON_ANSWERED
    good, raised, missing, _ = results(client, run)
    assert good == ('{"é":true,"each":12}', False)
    assert raised[0].startswith("Error: ZeroDivisionError") and raised[1]
    assert "missing property 'item'" in missing[0]
    prompt = client.prompt(run.id, 2).prompt
    assert prompt.messages[-1].media[0].data == b"png"
    schema = json.loads(prompt.tools[0].parameters)
    assert (prompt.tools[0].description, schema["required"]) == ("Orders an item.", ["item"])
    assert schema["properties"]["count"] == {"type": "integer", "default": 1, "description": "How many"}


def test_a_steps_calls_run_together(client):
    barrier = threading.Barrier(2, timeout=30)

    def blocking():
        return barrier.wait()

    async def waiting():
        return await asyncio.to_thread(barrier.wait)

    if isinstance(client, lineval.Client):
        with pytest.raises(TypeError, match="AsyncClient"):
            client.run(calling(), tools=[waiting])
    tool = blocking if isinstance(client, lineval.Client) else waiting
    run = client.run(calling((tool.__name__, {}), (tool.__name__, {})), tools=[tool])
    assert sorted(results(client, run)) == [("0", False), ("1", False)]


def test_a_local_eval_calls_tools_and_a_long_result_comes_back_whole(client):
    def flood():
        return "line\n" * 838_000

    def agent(prompt):
        return lineval.Answer(tool_calls=[{"name": "flood"}, {"name": "ask"}]) if prompt.step == 1 else "done"

    spec = {"tools": [{"name": "ask", "client": None}], "context": {"window": None, "token_budget": 500}}
    run = client.run(spec, eval=agent, tools=[flood])
    (call,) = run.pending.tool_calls
    client.advance(run, lineval.Answer(tool_results=[{"call_id": call.id, "text": "yes"}]))
    assert client.resume(run.id, eval=agent).output == "done"
    assert results(client, run) == [(flood(), False), ("yes", False)]


def test_a_spec_file_brings_the_files_that_it_copies(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "a.txt").write_text("from a file")
    (tmp_path / "tool").write_text("#!/bin/sh\ncat data/a.txt; echo $MORE")
    (tmp_path / "tool").chmod(0o700)
    spec = tmp_path / "spec.yaml"
    spec.write_text("workspace: {copy: [tool, data/], env: {MORE: .}}\neval: {command: {argv: [./tool]}}\nturns: [a]")
    with lineval.Client.start(allow_commands=[["./tool"]], allow_workspace=True, allow_env=["MORE"]) as client:
        assert client.run(spec).output == "from a file.\n"
        for name in ("../tool", "/etc/hosts", "missing"):
            with pytest.raises(lineval.InvalidArgumentError, match=r"workspace\.copy\[0\]"):
                client.run({"workspace": {"copy": [name]}})
