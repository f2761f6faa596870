"""The vectors that every client passes."""

import json
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict

import lineval

VECTORS = json.loads((Path(__file__).parents[2] / "testdata" / "vectors.json").read_text("utf-8"))


def each(section):
    assert VECTORS[section]
    return pytest.mark.parametrize("v", VECTORS[section], ids=lambda v: v["name"])


@each("paging")
def test_paging(client, v):
    request = v["request"]
    pages = client.cut_pages(request.get("items") or request["lengths"], request["budget"], unit=request.get("unit"))
    assert [{"start": p.start, "count": p.count, "length": p.length} for p in pages] == v["pages"]


@each("tokens")
def test_tokens(client, v):
    assert client.count_tokens(v["texts"], v["name"]) == v["counts"]


@each("distill")
def test_distill(client, v):
    reply = client.distill(v["text"], **v["options"])
    assert reply.view == v["view"]
    assert client.peek(reply.handle) == v["text"]


@each("runs")
def test_runs(client, v):
    prompts = []

    def answer(prompt):
        prompts.append(prompt)
        return v["answers"][prompt.step - 1]

    run = client.run(v["spec"], eval=answer)
    steps = list(client.steps(run.id))
    assert (run.output, lineval.StopReason.Name(run.stop_reason)) == (v["output"], v["stop_reason"])
    assert [s.feedback for s in steps] == v["feedback"]
    assert [s.output for s in steps] == v["answers"][: len(steps)]
    assert [s.prompt_tokens for s in steps][: len(v["prompt_tokens"])] == v["prompt_tokens"]
    assert any(s.compacted for s in steps) == v["compacts"]
    if budget := v["spec"]["context"].get("token_budget"):
        assert max(s.prompt_tokens for s in steps) <= budget
    if "last_messages" in v:
        assert MessageToDict(prompts[-1])["messages"] == v["last_messages"]


@each("specs")
def test_specs(v, tmp_path):
    def read():
        if "given" in v:
            return lineval.parse(lineval.RunSpec, v["given"])
        (tmp_path / "spec").write_bytes(v["file"].encode())
        return lineval.load_spec(tmp_path / "spec")

    if "spec" in v:
        assert MessageToDict(read()) == v["spec"]
        return
    with pytest.raises(lineval.InvalidArgumentError) as refused:
        read()
    assert all(words in str(refused.value).replace(str(tmp_path), "") for words in v["refused"]), refused.value
