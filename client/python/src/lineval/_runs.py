"""Starts, drives, reads and watches runs."""

import os
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._connection import Connection, Outage
from ._decode import parse
from ._specfile import load_spec
from ._tools import Tool, ToolFunc
from ._workspace import copy_files
from .errors import UnavailableError, invalid
from .v1 import run_requests_pb2 as rpc
from .v1.call_pb2 import ToolCall, ToolResult
from .v1.prompt_pb2 import ROLE_FEEDBACK, ROLE_OUTPUT, ROLE_TOOL, Prompt
from .v1.run_pb2 import RUN_STATE_WAITING, Run, Step, Usage
from .v1.spec_pb2 import RunSpec

Spec: TypeAlias = RunSpec | Mapping[str, Any] | str | os.PathLike[str]
"""A dict shaped like the YAML, a RunSpec, or the path of a spec file."""


@dataclass(frozen=True)
class Answer:
    """What a local function returns where text alone isn't enough."""

    text: str = ""
    stop: bool = False
    """Finish the run after this step."""
    usage: Usage | Mapping[str, float] | None = None
    """What was spent, counted toward the limits."""
    exit_code: int | None = None
    """What predicates see as `exit_code`."""
    reasoning: str = ""
    """Stored with the step, and never shown to an eval."""
    tool_calls: Sequence[ToolCall | Mapping[str, Any]] = ()
    """The calls that an output makes, each with `name` and its `arguments` as JSON."""
    tool_results: Sequence[ToolResult | Mapping[str, Any]] = ()
    """For `advance`: results of the pending calls, each with `call_id` and `text`."""


Func: TypeAlias = Callable[[Prompt], str | Answer]
AsyncFunc: TypeAlias = Callable[[Prompt], str | Answer | Awaitable[str | Answer]]


def read_spec(spec: Spec, path: str = "spec") -> RunSpec:
    return load_spec(spec) if isinstance(spec, (str, os.PathLike)) else parse(RunSpec, spec, path)


def _use_local(spec: RunSpec, name: str) -> None:
    if getattr(spec, name).WhichOneof("kind") not in (None, "client"):
        raise invalid(f"spec.{name}", "must be `client` or unset, since a local function is given")
    getattr(spec, name).client.SetInParent()


class Driver:
    """Takes a run as far as the local functions can."""

    def __init__(
        self, connection: Connection, eval: AsyncFunc | None, feedback: AsyncFunc | None, tools: Iterable[ToolFunc] = ()
    ) -> None:
        self.connection, self.eval, self.feedback = connection, eval, feedback
        self.tools: dict[str, Tool] = {}
        for tool in (Tool(function, connection.transport) for function in tools):
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise invalid("tools", f"two functions are named {tool.name}")

    @property
    def has_parts(self) -> bool:
        return bool(self.eval or self.feedback or self.tools)

    def take_parts(self, spec: RunSpec) -> None:
        """Puts `client` in a spec wherever there is a local function."""
        if self.eval:
            _use_local(spec, "eval")
        if self.feedback:
            _use_local(spec, "feedback")
        for tool in self.tools.values():
            tool.declare(spec)

    async def answer(self, run_id: str) -> Run:
        """Answers a run for as long as it waits, without resuming one that has stopped."""
        return await self._drive(self.connection.stub.GetRun, rpc.GetRunRequest(run_id=run_id))

    async def run(self, spec: Spec, input: str | None, run_id: str | None, background: bool) -> Run:
        merged = read_spec(spec)
        merged.MergeFrom(parse(RunSpec, {"input": input}))
        self.take_parts(merged)
        copy_files(merged)
        fields = {"spec": merged, "run_id": run_id or secrets.token_hex(8), "background": background}
        return await self._drive(self.connection.stub.Evaluate, parse(rpc.EvaluateRequest, fields))

    async def resume(self, fields: dict[str, Any]) -> Run:
        return await self._drive(self.connection.stub.ResumeRun, parse(rpc.ResumeRunRequest, fields))

    async def fork(self, fields: dict[str, Any]) -> Run:
        fields["new_run_id"] = fields["new_run_id"] or secrets.token_hex(8)
        request = parse(rpc.ForkRunRequest, fields)
        copy_files(request.overrides)
        return await self._drive(self.connection.stub.ForkRun, request)

    async def advance(self, run: Run, answer: str | Answer) -> Run:
        if run.state != RUN_STATE_WAITING:
            raise invalid("run", f"run {run.id} isn't waiting for an answer")
        return await self._drive(self.connection.stub.Advance, _advance_request(run, answer))

    async def _drive(self, method: Any, request: Any) -> Run:
        while True:
            run: Run = (await self.connection.call(method, request)).run
            if any(call.name in self.tools for call in run.pending.tool_calls):
                method, request = await self._answer_calls(run)
                continue
            local = {ROLE_OUTPUT: self.eval, ROLE_FEEDBACK: self.feedback}.get(run.pending.role)
            if run.state != RUN_STATE_WAITING or local is None:
                return await self.connection.fill_run(run)
            await self.connection.fill_prompt(run.pending)
            try:
                answer = await self.connection.transport.result(local(run.pending))
                method, request = self.connection.stub.Advance, _advance_request(run, answer)
            except Exception as error:
                note = f"lineval run {run.id} still waits at step {run.pending.step}; resume() goes on from there"
                vars(error).setdefault("__notes__", []).append(note)
                raise

    async def _answer_calls(self, run: Run) -> tuple[Any, Any]:
        """Runs the pending calls together, sends each result as it comes, and returns the request to go on with."""
        await self.connection.fill_prompt(run.pending)
        stub, calls = self.connection.stub, [call for call in run.pending.tool_calls if call.name in self.tools]

        async def answer(call: ToolCall) -> rpc.AdvanceRequest:
            result = await self.tools[call.name].answer(call)
            return rpc.AdvanceRequest(run_id=run.id, step=run.pending.step, role=ROLE_TOOL, tool_results=[result])

        async def send(call: ToolCall) -> None:
            await self.connection.call(stub.Advance, await answer(call))

        if len(calls) == 1:
            return stub.Advance, await answer(calls[0])
        await self.connection.transport.together([send(call) for call in calls])
        return stub.GetRun, rpc.GetRunRequest(run_id=run.id)


def _advance_request(run: Run, answer: object) -> rpc.AdvanceRequest:
    if isinstance(answer, str):
        answer = Answer(answer)
    if not isinstance(answer, Answer):
        raise TypeError(f"an answer is a str or a lineval.Answer, not {type(answer).__name__}")
    given = {name: value for name, value in vars(answer).items() if value is not None}
    return parse(rpc.AdvanceRequest, {"run_id": run.id, "step": run.pending.step, "role": run.pending.role, **given})


async def get(connection: Connection, run_id: str) -> Run:
    reply = await connection.call(connection.stub.GetRun, rpc.GetRunRequest(run_id=run_id))
    return await connection.fill_run(reply.run)


async def spec(connection: Connection, run_id: str) -> RunSpec:
    reply: rpc.GetRunResponse = await connection.call(connection.stub.GetRun, rpc.GetRunRequest(run_id=run_id))
    return await connection.message(reply.spec_handle, RunSpec()) if reply.spec_handle else reply.spec


async def cancel(connection: Connection, run_id: str) -> Run:
    reply = await connection.call(connection.stub.CancelRun, rpc.CancelRunRequest(run_id=run_id))
    return await connection.fill_run(reply.run)


async def delete(connection: Connection, run_id: str) -> None:
    await connection.once(connection.stub.DeleteRun, rpc.DeleteRunRequest(run_id=run_id))


async def runs(connection: Connection, fields: dict[str, Any]) -> AsyncGenerator[Run, None]:
    async for page in connection.pages(connection.stub.ListRuns, parse(rpc.ListRunsRequest, fields)):
        for run in page.runs:
            yield await connection.fill_run(run)


async def steps(connection: Connection, run_id: str, after_step: int) -> AsyncGenerator[Step, None]:
    request = rpc.ListStepsRequest(run_id=run_id, after_step=after_step)
    async for page in connection.pages(connection.stub.ListSteps, request):
        for step in page.steps:
            yield await connection.fill_step(step)


async def prompt(connection: Connection, fields: dict[str, Any]) -> rpc.GetPromptResponse:
    whole = rpc.GetPromptResponse()
    async for page in connection.pages(connection.stub.GetPrompt, parse(rpc.GetPromptRequest, fields)):
        whole.prompt.CopyFrom(page.prompt)
        whole.items.extend(page.items)
    await connection.fill_prompt(whole.prompt)
    for item in whole.items:
        await connection.fill_item(item)
    return whole


async def watch(connection: Connection, run_id: str, after_step: int) -> AsyncGenerator[Step | Run, None]:
    await connection.reach()
    outage = Outage(connection)
    # The last state yielded, which a new stream would tell again.
    told = None
    while True:
        stream = connection.stub.WatchRun(rpc.WatchRunRequest(run_id=run_id, after_step=after_step))
        try:
            while (event := await connection.transport.receive(stream)) is not None:
                outage.end()
                pending = event.run.pending
                standing = (event.run.state, pending.step, pending.role, [call.id for call in pending.tool_calls])
                if event.HasField("step"):
                    number = event.step.number
                    yield await connection.fill_step(event.step)
                    after_step = number
                elif event.HasField("run") and standing != told:
                    yield await connection.fill_run(event.run)
                    told = standing
            return
        except UnavailableError as error:
            await outage.wait_out(error)
        finally:
            await connection.transport.hang_up(stream)
