"""A solver that runs a spec, with Inspect's model as the eval."""

import contextlib
import json
import secrets

import anyio
from google.protobuf.json_format import MessageToDict
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    ModelUsage,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver

from .._decode import parse
from .._runs import Answer, Spec, read_spec
from .._server import ServerOptions
from ..errors import LinevalError, invalid
from ..v1.eval_pb2 import ClientEval
from ..v1.prompt_pb2 import Prompt
from ..v1.run_pb2 import RUN_STATE_FINISHED, Run, StopReason, Usage
from ..v1.spec_pb2 import RunSpec
from ._connect import connect


@solver
def run_spec(spec: Spec, server: str | ServerOptions | None = None) -> Solver:
    """Runs a lineval spec on each sample, with the model under test as its eval.

    Args:
        spec: A dict shaped like the YAML, or a spec file's path. The sample gives `input`, and its metadata `vars`.
        server: The address of a server, whose token is in LINEVAL_TOKEN, or the options of a private one.
    """
    shared = read_spec(spec)
    config = _take_model(shared)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        sample_spec, run_id = _for_sample(shared, state), secrets.token_hex(8)

        async def answer(prompt: Prompt) -> Answer:
            if prompt.step > 1 and sample_spec.HasField("feedback"):
                state.messages.append(ChatMessageUser(content=prompt.previous))
            return await _ask_model(state, prompt, config)

        async with connect(server) as client:
            try:
                run = await client.run(sample_spec, eval=answer, run_id=run_id)
            except BaseException:
                # A limit or a cancelled sample would leave the run waiting for ever.
                with anyio.move_on_after(5, shield=True), contextlib.suppress(LinevalError):
                    await client.cancel(run_id)
                raise
        _record(run, state)
        return state

    return solve


def _take_model(spec: RunSpec) -> GenerateConfig:
    """Makes the eval `client`. A model's templates and settings stay, and its name and provider go."""
    if spec.eval.WhichOneof("kind") not in (None, "client", "model"):
        raise invalid("spec.eval", "must be `model`, `client` or unset, since Inspect's model answers")
    if spec.feedback.HasField("client"):
        raise invalid("spec.feedback", "can't be `client` in Inspect, where nothing would answer")
    if not spec.eval.HasField("model"):
        return GenerateConfig()
    model = spec.eval.model
    config = GenerateConfig(
        temperature=model.temperature if model.HasField("temperature") else None,
        seed=model.seed if model.HasField("seed") else None,
        max_tokens=model.max_output_tokens or None,
        extra_body=MessageToDict(model.extra_body) or None,
    )
    spec.eval.client.CopyFrom(ClientEval(system=model.system, prompt=model.prompt))
    return config


def _for_sample(shared: RunSpec, state: TaskState) -> RunSpec:
    for message in state.messages:
        if not isinstance(message.content, str) and any(part.type != "text" for part in message.content):
            raise invalid("input", "a run takes only text, and this sample has other content")
    system = "\n\n".join(m.text for m in state.messages if m.role == "system")
    chat = [m for m in state.messages if m.role != "system"]
    variables = {k: v if isinstance(v, str) else json.dumps(v, default=str) for k, v in state.metadata.items()}
    sample = {
        "input": chat[0].text if len(chat) == 1 else "\n\n".join(f"{m.role}: {m.text}" for m in chat),
        "vars": {**variables, "inspect_system": system} if system else variables,
        "labels": {"inspect.sample": state.sample_id, "inspect.epoch": state.epoch},
    }
    spec = parse(RunSpec, shared)
    spec.MergeFrom(parse(RunSpec, sample))
    if system:
        # As a var it stays text, whatever braces it holds.
        spec.eval.client.system = "\n\n".join(filter(None, ["{{vars.inspect_system}}", spec.eval.client.system]))
    return spec


async def _ask_model(state: TaskState, prompt: Prompt, config: GenerateConfig) -> Answer:
    output = await get_model().generate([_message(m.role, m.content) for m in prompt.messages], config=config)
    if output.stop_reason == "model_length":
        raise RuntimeError(f"the model can't take {prompt.token_count} tokens; lower context.token_budget in the spec")
    state.output = output
    state.messages.append(output.message)
    parts = [] if isinstance(output.message.content, str) else output.message.content
    thoughts = [part.reasoning for part in parts if isinstance(part, ContentReasoning) and not part.redacted]
    return Answer(output.completion, usage=_usage(output.usage or ModelUsage()), reasoning="\n".join(thoughts))


def _message(role: str, content: str) -> ChatMessage:
    if role == "system":
        return ChatMessageSystem(content=content)
    return ChatMessageAssistant(content=content) if role == "assistant" else ChatMessageUser(content=content)


def _usage(usage: ModelUsage) -> Usage:
    # Inspect's input_tokens leaves out what a cache served or stored, and lineval's includes it.
    cached = usage.input_tokens_cache_read or 0
    return Usage(
        input_tokens=usage.input_tokens + cached + (usage.input_tokens_cache_write or 0),
        cached_input_tokens=cached,
        output_tokens=usage.output_tokens,
        model_calls=1,
        cost_usd=usage.total_cost,
    )


def _record(run: Run, state: TaskState) -> None:
    stop_reason = StopReason.Name(run.stop_reason)
    state.store.set("lineval", {"run_id": run.id, "steps": run.step_count, "stop_reason": stop_reason})
    if run.state != RUN_STATE_FINISHED:
        raise RuntimeError(f"lineval run {run.id} didn't finish: {run.error or 'it was cancelled'}")
    state.output.completion = run.output
