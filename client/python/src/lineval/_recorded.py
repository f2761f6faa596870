"""A loop that its caller drives, fitted and recorded by the server."""

from __future__ import annotations

import contextlib
import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from ._connection import Connection
from ._decode import parse
from ._messages import arguments_json, as_list, encode, encode_each, restore_media, set_budget, with_peek_tool
from ._transport import wait
from .errors import LinevalError
from .v1.context_pb2 import ContextStrategy
from .v1.record_pb2 import RecordRequest, RecordResponse
from .v1.run_pb2 import Run


class RecordOptions(TypedDict, total=False):
    tools: Iterable[Any]
    """Their definitions, in the messages' format."""
    system: Any
    """Anthropic's `system` or Responses' `instructions`. It is counted and recorded."""
    format: str
    """`openai`, `responses` or `anthropic`. Default: the one that the tools or first messages show, else `openai`."""
    context: ContextStrategy | Mapping[str, Any]
    """Default: distance with recall, and with peek if there are tools."""
    model: str
    """For the price of each reply, in the server's configuration."""
    labels: Mapping[str, str]
    run_id: str
    """Default: a new one. With the id of an earlier loop, add its messages again to go on with it."""
    drop_reasoning: bool


@dataclass(frozen=True)
class FittedRequest:
    """What to send to the model."""

    messages: list[Any]
    """A message that is shown whole is the object that was added."""
    tools: list[Any]
    """Those that were given, and the peek tool."""
    token_count: int
    compacted: bool
    """The prefix has changed since the last request."""
    warnings: list[str]


def _optional(field: str, value: Any) -> bytes:
    return b"" if value is None else encode(field, value)


class _Loop:
    def __init__(self, connection: Connection, budget: int, options: RecordOptions) -> None:
        fields: dict[str, Any] = dict(options)
        self._connection = connection
        self._tools = list(fields.pop("tools", None) or ())
        self._messages: list[Any] = []
        self._encoded: list[bytes] = []
        system = _optional("system", fields.pop("system", None))
        # What the server doesn't have yet, but for the messages.
        self._next = parse(RecordRequest, fields)
        self._next.system_json, self._next.tools_json = system, encode("tools", self._tools)
        strategy = self._next.context
        set_budget(strategy, budget)
        if not strategy.WhichOneof("kind"):
            strategy.distance.recall, strategy.distance.allow_peek = True, bool(self._tools)
        self.run_id = self._next.run_id = self._next.run_id or secrets.token_hex(8)

    def add(self, *messages: Any, usage: Any = None) -> None:
        """Appends messages, as dicts or an SDK's objects. With the model's reply, give its `usage`."""
        encoded = encode_each(messages, len(self._messages))
        self._next.usage_json = self._next.usage_json or _optional("usage", usage)
        self._messages += messages
        self._encoded += encoded

    async def _send(self, **action: Any) -> RecordResponse:
        request = RecordRequest(messages_json=as_list(self._encoded[self._next.after :]), **action)
        request.MergeFrom(self._next)
        sent = len(self._encoded)
        reply: RecordResponse = await self._connection.call(self._connection.stub.Record, request)
        self._next = RecordRequest(
            run_id=self.run_id, after=sent, model=request.model, drop_reasoning=request.drop_reasoning
        )
        return reply

    async def _fit(self) -> FittedRequest:
        reply = await self._send(fit=True)
        messages = [json.loads(each.json) if each.json else self._messages[each.source] for each in reply.messages]
        restore_media(messages, reply.media_refs, lambda i: self._encoded[reply.messages[i].source])
        tools = with_peek_tool(self._tools, reply.peek_tool_json)
        return FittedRequest(messages, tools, reply.token_count, reply.compacted, list(reply.warnings))

    async def _peek(self, arguments: str | Mapping[str, Any]) -> str:
        return (await self._send(peek=arguments_json(arguments))).peek.text

    async def _finish(self) -> Run:
        return (await self._send(finish=True)).run

    async def _exit(self, failed: bool) -> None:
        # The caller's own exception says more than a failure to store what led to it.
        with contextlib.suppress(LinevalError) if failed else contextlib.nullcontext():
            if self._messages:
                await self._finish()


class RecordedLoop(_Loop):
    """Fits the messages of your own loop, answers its model's peeks, and records it. It sends each message once."""

    def fit(self) -> FittedRequest:
        """Returns the next request, within the budget."""
        return wait(self._fit())

    def peek(self, arguments: str | Mapping[str, Any]) -> str:
        """Returns the result for a call of `PEEK_TOOL`."""
        return wait(self._peek(arguments))

    def finish(self) -> Run:
        """Stores the last messages, and returns the run without its output. Leaving a `with` block does so too."""
        return wait(self._finish())

    def __enter__(self) -> RecordedLoop:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        wait(self._exit(failure is not None))


class AsyncRecordedLoop(_Loop):
    """RecordedLoop for asyncio. Await each call before the next."""

    async def fit(self) -> FittedRequest:
        """Returns the next request, within the budget."""
        return await self._fit()

    async def peek(self, arguments: str | Mapping[str, Any]) -> str:
        """Returns the result for a call of `PEEK_TOOL`."""
        return await self._peek(arguments)

    async def finish(self) -> Run:
        """Stores the last messages, and returns the run without its output. Leaving a `with` block does so too."""
        return await self._finish()

    async def __aenter__(self) -> AsyncRecordedLoop:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        await self._exit(failure is not None)
