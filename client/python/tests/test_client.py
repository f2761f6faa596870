import asyncio
import secrets
from datetime import timedelta

import pytest

import lineval
from lineval import Answer, RunState, StopReason
from lineval.v1.suite_service_pb2 import CreateSuiteRequest, StartSuiteRequest, WatchSuiteRequest

COUNT = {"input": 0, "eval": {"expression": "int(previous) + 1"}}


def test_local_feedback_can_stop_and_report_usage(client):
    def feedback(prompt):
        return Answer(prompt.output, stop=prompt.output == "2", usage={"input_tokens": 5}, exit_code=0)

    run = client.run({**COUNT, "limits": {"timeout": timedelta(minutes=5)}}, feedback=feedback)
    assert (run.step_count, run.stop_reason, run.usage.input_tokens) == (2, StopReason.STOP_REASON_CLIENT, 10)
    assert all(step.HasField("exit_code") for step in client.steps(run.id))
    assert client.spec(run.id).limits.timeout.seconds == 300


def test_a_function_that_raises_leaves_the_run_to_resume(client):
    run_id = secrets.token_hex(4)
    with pytest.raises(ZeroDivisionError) as raised:
        client.run({"limits": {"max_steps": 3}}, eval=lambda p: str(1 / (2 - p.step)), run_id=run_id)
    assert run_id in raised.value.__notes__[0]
    with pytest.raises(TypeError, match="not NoneType"):
        client.resume(run_id, eval=lambda _: None)
    assert client.advance(client.get(run_id), "half \ud83d").pending.step == 3
    client.resume(run_id, eval=lambda _: "end")
    assert [step.output for step in client.steps(run_id)] == ["1.0", "half \ufffd", "end"]


def test_resume_fork_cancel_and_delete(client):
    run = client.run({**COUNT, "limits": {"max_steps": 2}}, input="10")
    assert client.resume(run.id, limits={"max_steps": 4}).output == "14"
    fork = client.fork(run.id, 1, {"eval": {"client": None}})
    assert fork.pending.previous == "11"
    assert client.cancel(fork.id).state == RunState.RUN_STATE_CANCELLED
    client.delete(fork.id)
    with pytest.raises(lineval.NotFoundError) as missing:
        client.get(fork.id)
    assert missing.value.reason == "RUN_NOT_FOUND"


def test_lists_page_by_themselves(client):
    run = client.run({**COUNT, "limits": {"max_steps": 1100}})
    assert [step.number for step in client.steps(run.id, 2)] == list(range(3, 1101))
    labels = {"batch": secrets.token_hex(4)}
    ids = [client.run({**COUNT, "labels": labels, "limits": {"max_steps": 1}}).id for _ in range(105)]
    assert [each.id for each in client.runs(labels=labels, state="RUN_STATE_FINISHED")] == ids[::-1]


def test_cut_text_is_fetched_whole(client):
    large, seen = "é a line\n" * 550_000, []
    spec = {"context": {"tokenizer": "chars"}, "limits": {"max_steps": 2}}
    run = client.run(spec, input=large, eval=lambda prompt: seen.append(prompt.previous) or large)
    shown = client.prompt(run.id, 2)
    watched = [event.output for event in client.watch(run.id, 1)]
    texts = [*seen, *watched, run.output, shown.prompt.previous, shown.items[0].data, client.spec(run.id).input]
    texts += [step.output for step in client.steps(run.id, 1)]
    assert [text == large for text in texts] == [True] * 9


def test_a_refused_field_is_named(client):
    for spec, options, field in [
        ({"eval": {"expression": "1 +"}}, {}, "spec.eval.expression"),
        ({"limits": {"max_step": 1}}, {}, "spec.limits.max_step"),
        (COUNT, {"eval": str}, "spec.eval"),
    ]:
        with pytest.raises(lineval.InvalidArgumentError) as refused:
            client.run(spec, **options)
        assert refused.value.field == field
    with pytest.raises(lineval.PermissionDeniedError):
        client.run({"eval": {"command": {"argv": ["true"]}}})


def test_a_text_too_large_for_a_request_goes_up_in_pieces(client, monkeypatch):
    monkeypatch.setattr("lineval._budgeting._PIECE_BYTES", 7)
    reply = client.distill("日本語\n".encode() * 5 + b"\xff")
    assert reply.view == client.peek(reply.handle) == "日本語\n" * 5 + "\ufffd"


def test_the_raw_stubs_carry_the_token(client):
    spec = {
        "run": {"eval": {"expression": "input"}, "limits": {"max_steps": 1}},
        "dataset": {"samples": [{"input": "a", "target": "a"}]},
        "scorers": [{"exact": None}],
    }
    suite = client.suites.CreateSuite(lineval.parse(CreateSuiteRequest, {"spec": spec})).suite
    client.suites.StartSuite(StartSuiteRequest(suite_id=suite.id), timeout=60)
    assert list(client.suites.WatchSuite(WatchSuiteRequest(suite_id=suite.id)))[-1].suite.sample_count == 1


def test_async_functions_run_together():
    async def main():
        both = asyncio.Event()
        arrived = []

        async def meet(prompt):
            arrived.append(prompt)
            if len(arrived) == 2:
                both.set()
            await both.wait()
            return prompt.previous

        async with lineval.AsyncClient.start() as client:
            runs = [client.run({"limits": {"max_steps": 1}}, input=text, eval=meet) for text in "ab"]
            assert [run.output for run in await asyncio.wait_for(asyncio.gather(*runs), 60)] == ["a", "b"]
        # As in a notebook, where a loop is always running.
        with lineval.Client.start() as client:
            assert next(client.runs()).output in "ab"
            with pytest.raises(TypeError, match="AsyncClient"):
                client.run({}, eval=meet)

    asyncio.run(main())
