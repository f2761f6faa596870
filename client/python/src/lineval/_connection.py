"""Calls that wait out a restart of the server, and texts fetched whole.

This and the modules on top of it are written once, as coroutines, for both clients.
"""

import time
from collections.abc import AsyncGenerator, Callable
from typing import Any, TypeVar, cast

import grpc
from google.protobuf import json_format
from google.protobuf.message import Message

from ._transport import Transport
from .errors import LinevalError, UnavailableError, unreachable
from .v1.distill_pb2 import PeekRequest
from .v1.eval_service_pb2_grpc import EvalServiceStub
from .v1.prompt_pb2 import TIER_RAW, ContextItem, Prompt
from .v1.run_pb2 import Run, Step
from .v1.suite_service_pb2_grpc import SuiteServiceStub
from .v1.view_service_pb2_grpc import ViewServiceStub

M = TypeVar("M", bound=Message)

_LARGEST_PAGE = 1_000_000
_CONNECT_SECONDS = 10


class Outage:
    """A time during which the server is away."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._since: float | None = None

    def end(self) -> None:
        self._since = None

    async def wait_out(self, error: UnavailableError) -> None:
        """Pauses before the next try, or raises the error once patience has run out."""
        self._since = self._since or time.monotonic()
        if time.monotonic() - self._since >= self._connection.patience:
            raise error
        await self._connection.transport.sleep(0.1)


class Connection:
    def __init__(self, transport: Transport, patience: float) -> None:
        self.transport = transport
        self.patience = patience
        self.stub: Any = EvalServiceStub(cast(grpc.Channel, transport))
        self.suites: Any = SuiteServiceStub(cast(grpc.Channel, transport))
        self.views: Any = ViewServiceStub(cast(grpc.Channel, transport))
        self._reached = False

    async def reach(self) -> None:
        """Tells a server that was never there, which is an error at once, from one that goes away."""
        if self._reached:
            return
        check = self.transport.unary_unary("/grpc.health.v1.Health/Check")
        try:
            await self.transport.result(check(b"", timeout=_CONNECT_SECONDS))
        except LinevalError as error:
            if error.code == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise unreachable(self.transport.address, "no answer") from None
            if error.code == grpc.StatusCode.UNAVAILABLE:
                raise
        self._reached = True

    async def once(self, rpc: Callable[[Any], Any], request: Message) -> Any:
        await self.reach()
        return await self.transport.result(rpc(request))

    async def call(self, rpc: Callable[[Any], Any], request: Message) -> Any:
        """Makes a call that is safe to repeat, across a restart of the server."""
        await self.reach()
        outage = Outage(self)
        while True:
            began = time.monotonic()
            try:
                return await self.transport.result(rpc(request))
            except UnavailableError as error:
                # A call that lasted longer than connecting can was served, so this outage is a new one.
                if time.monotonic() - began > 2.5 * _CONNECT_SECONDS:
                    outage.end()
                await outage.wait_out(error)

    async def pages(self, rpc: Callable[[Any], Any], request: Any) -> AsyncGenerator[Any, None]:
        while True:
            page = await self.call(rpc, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def peek(self, request: PeekRequest) -> str:
        request.page_size = _LARGEST_PAGE
        return "".join([page.text async for page in self.pages(self.stub.Peek, request)])

    async def text(self, handle: str) -> str:
        return await self.peek(PeekRequest(handle=handle))

    async def message(self, handle: str, into: M) -> M:
        text = await self.text(handle)
        into.Clear()
        return json_format.Parse(text, into, ignore_unknown_fields=True)

    async def fill_prompt(self, prompt: Prompt) -> None:
        if prompt.truncated:
            await self.message(prompt.handle, prompt)

    async def fill_run(self, run: Run) -> Run:
        await self.fill_prompt(run.pending)
        if run.truncated:
            run.output, run.truncated = await self.text(run.output_handle), False
        return run

    async def fill_step(self, step: Step) -> Step:
        if step.truncated:
            for name in ("output", "feedback", "reasoning"):
                if handle := getattr(step, f"{name}_handle"):
                    setattr(step, name, await self.text(handle))
            for call in step.tool_calls:
                if call.arguments_handle:
                    call.arguments = await self.text(call.arguments_handle)
                if call.result.text_handle:
                    call.result.text = await self.text(call.result.text_handle)
            step.truncated = False
        return step

    async def fill_item(self, item: ContextItem) -> None:
        if item.truncated:
            item.raw_data = await self.text(item.handle)
            if item.tier == TIER_RAW:
                item.data, item.truncated = item.raw_data, False
