"""Runs real Inspect evals, on its mock model."""

import asyncio
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageUser,
    ContentReasoning,
    ContentText,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.solver import system_message
from inspect_ai.tool import tool

import lineval
from lineval.inspect import CompactionDistance, run_spec


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Inspect's own counter downloads a vocabulary. This one counts far more than lineval does."""

    async def count(_, text):
        return len(text) // 2

    monkeypatch.setattr("inspect_ai.model.ModelAPI.count_text_tokens", count)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("INSPECT_LOG_DIR", str(tmp_path))


def evaluate(reply, samples, solver, **options):
    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    task = inspect_ai.Task(dataset=samples, solver=solver)
    return inspect_ai.eval(task, model=model, display="none", **options)[0]


def test_the_solver_asks_inspects_model_within_the_budget():
    calls = []

    def reply(messages, tools, choice, config):
        calls.append((messages, config))
        output = ModelOutput.from_content(
            "m", [ContentReasoning(reasoning="hm"), ContentText(text=f"try {len(calls)}")]
        )
        output.usage = ModelUsage(input_tokens=3, input_tokens_cache_read=4, output_tokens=1)
        return output

    spec = {
        "eval": {"model": {"name": "ignored", "system": "Seek {{vars.what}}.", "temperature": 0}},
        "feedback": {"expression": "'nothing was found at step ' + string(step)"},
        "stop": {"equals": "try 20"},
        "context": {"distance": None, "token_budget": 300, "tokenizer": "chars"},
    }
    sample = Sample(input="Go {{step}}", metadata={"what": "gold", "odd": "{{x"})
    log = evaluate(reply, [sample], [system_message("Mind {odd}"), run_spec(spec)])
    assert log.status == "success", log.error
    assert [m.text for m in calls[0][0]] == ["Mind {{x\n\nSeek gold.", "Go {{step}}"]
    assert all(sum(len(m.text) for m in messages) <= 300 and config.temperature == 0 for messages, config in calls)
    assert log.samples[0].output.completion == "try 20"
    assert [m.role for m in log.samples[0].messages] == ["system", *["user", "assistant"] * 20]
    with lineval.Client.start() as client:
        run = client.get(log.samples[0].store["lineval"]["run_id"])
        assert (run.usage.input_tokens, run.usage.cached_input_tokens, run.usage.model_calls) == (140, 80, 20)
        assert next(client.steps(run.id)).reasoning == "hm"


def test_a_limit_of_inspects_cancels_the_run_and_a_failure_fails_the_sample():
    def reply(*_):
        return ModelOutput.from_content("m", "again")

    log = evaluate(reply, [Sample(id="limited", input="Go")], run_spec({}), message_limit=3)
    assert log.samples[0].limit.type == "message"
    with lineval.Client.start() as client:
        assert next(client.runs(labels={"inspect.sample": "limited"})).state == lineval.RunState.RUN_STATE_CANCELLED
    log = evaluate(reply, [Sample(input="Go")], run_spec({"feedback": {"expression": "int(output)"}}))
    assert "didn't finish" in log.error.message
    with pytest.raises(lineval.InvalidArgumentError, match=r"spec\.eval"):
        run_spec(Path(__file__).parents[3] / "examples" / "many-steps.yaml")


def room(house, number):
    return "\n".join(f"{house} room {number} shelf {shelf} holds item_{number}_{shelf}" for shelf in range(12))


@tool
def look():
    async def execute(house: str, number: int):
        """Looks into a room.

        Args:
            house: The house.
            number: The room.
        """
        return room(house, number)

    return execute


@pytest.mark.parametrize("threshold", [2000, 2000 / 128_000])
def test_compaction_starts_from_each_samples_raw_messages(monkeypatch, threshold):
    inputs, compressed = {"oak": [], "elm": []}, []
    fit = lineval.AsyncClient.fit

    def spy(self, messages, *args, **options):
        compressed.append(messages)
        return fit(self, messages, *args, **options)

    def reply(messages, *_):
        house = messages[1].text[:3]
        inputs[house].append(messages)
        if len(inputs[house]) > 25:
            return ModelOutput.for_tool_call("m", "submit", {"answer": "done"})
        return ModelOutput.for_tool_call("m", "look", {"house": house, "number": len(inputs[house])})

    monkeypatch.setattr(lineval.AsyncClient, "fit", spy)
    agent = react(prompt="Search.", tools=[look()], compaction=CompactionDistance(threshold=threshold))
    log = evaluate(reply, [Sample(input=house) for house in inputs], agent)
    assert log.status == "success", log.error

    for sample in log.samples:
        compactions = [event for event in sample.events if event.event == "compaction"]
        assert 3 <= len(compactions) < 20
        assert all(event.tokens_after <= 2000 for event in compactions)
        last = inputs[sample.input][-1]
        assert [m.role for m in last].count("user") == 1
        assert last[-1].text == room(sample.input, 25)
        assert any("[…" in m.text for m in last)
    for chat in compressed:
        results = [m["content"] for m in chat if m["role"] == "tool"]
        assert results == [room(chat[1]["content"], number + 1) for number in range(len(results))]


def test_a_shortened_part_keeps_its_other_fields():
    page = ContentText(text="\n".join(room("oak", number) for number in range(40)), internal={"phase": "final"})
    messages = [
        ChatMessageUser(content="Go."),
        ChatMessageAssistant(content="Paste it."),
        ChatMessageUser(content=[page]),
    ]
    shown, _ = asyncio.run(CompactionDistance(threshold=2000).compact(get_model("mockllm/model"), messages, []))
    assert len(shown[-1].text) < len(page.text) / 2
    assert shown[-1].content[0].internal == {"phase": "final"}
