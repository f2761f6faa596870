"""gRPC channels, blocking and asyncio, that add the token and raise typed errors.

Each stands in for a channel under the generated stubs.
"""

import asyncio
import contextlib
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast

import grpc

from .errors import LinevalError, invalid, typed

_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Otherwise a new client inherits an old one's failure to connect.
    ("grpc.use_local_subchannel_pool", 1),
    # Looking for a service config in DNS can stall the first call for seconds.
    ("grpc.service_config_disable_resolution", 1),
]

T = TypeVar("T")
Task: TypeAlias = "Future[Any] | asyncio.Task[Any]"


def wait(work: Awaitable[T]) -> T:
    """Runs a coroutine on the blocking transport, where it ends without suspending."""
    try:
        next(work.__await__())
    except StopIteration as end:
        return cast(T, end.value)
    raise RuntimeError("a blocking call was suspended")


class Transport:
    def __init__(self, address: str, token: str | None, tls: bool | grpc.ChannelCredentials) -> None:
        token = (os.environ.get("LINEVAL_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise invalid("token", "a token is one line of printable ASCII")
        self.address = address
        self.closed = False
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._credentials = grpc.ssl_channel_credentials() if tls is True else tls

    def _open(self, api: Any) -> Any:
        # Left to itself, gRPC sends even loopback through http_proxy.
        local = re.match(r"localhost\b|127\.|\[::1\]", self.address)
        options = [*_OPTIONS, ("grpc.enable_http_proxy", 0 if local else 1)]
        if self._credentials:
            return api.secure_channel(self.address, self._credentials, options)
        return api.insecure_channel(self.address, options)

    def _options(self, given: dict[str, Any]) -> dict[str, Any]:
        if self.closed:
            raise LinevalError("the client is closed", "CLIENT_CLOSED")
        return {**given, "metadata": (*self._metadata, *(given.get("metadata") or ()))}

    @contextlib.contextmanager
    def _typed_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            raise typed(failure, self.address) from None

    def unary_unary(self, method: str, **coding: Any) -> Callable[..., Any]:
        raise NotImplementedError

    async def result(self, returned: Any) -> Any:
        """Returns the value of a call to a stub or to a user's function."""
        raise NotImplementedError

    async def receive(self, stream: Any) -> Any:
        """Returns a stream's next message, or None at its end."""
        raise NotImplementedError

    async def hang_up(self, stream: Any) -> None:
        raise NotImplementedError

    async def sleep(self, seconds: float) -> None:
        raise NotImplementedError

    def spawn(self, work: Coroutine[Any, Any, Any]) -> Task:
        """Starts work that goes on beside the caller's."""
        raise NotImplementedError

    async def together(self, works: list[Coroutine[Any, Any, Any]]) -> None:
        """Returns when all have ended."""
        raise NotImplementedError


class Blocking(Transport):
    """Its coroutines block and never suspend, so they need no event loop."""

    @cached_property
    def _channel(self) -> Any:
        return self._open(grpc)

    def unary_unary(self, method: str, **coding: Any) -> Callable[..., Any]:
        rpc = self._channel.unary_unary(method, **coding)

        def call(request: Any, **options: Any) -> Any:
            with self._typed_errors():
                return rpc(request, **self._options(options))

        return call

    def unary_stream(self, method: str, **coding: Any) -> Callable[..., Any]:
        rpc = self._channel.unary_stream(method, **coding)

        def call(request: Any, **options: Any) -> Iterator[Any]:
            stream = rpc(request, **self._options(options))
            try:
                with self._typed_errors():
                    yield from stream
            finally:
                stream.cancel()

        return call

    async def result(self, returned: Any) -> Any:
        if asyncio.iscoroutine(returned):
            returned.close()
            raise TypeError("an async function needs lineval.AsyncClient")
        return returned

    async def receive(self, stream: Any) -> Any:
        return next(stream, None)

    async def hang_up(self, stream: Any) -> None:
        stream.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> Task:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def finish() -> None:
            try:
                future.set_result(wait(work))
            except BaseException as error:
                future.set_exception(error)

        # A pool's threads would keep the process alive after Ctrl-C.
        threading.Thread(target=finish, daemon=True).start()
        return future

    async def together(self, works: list[Coroutine[Any, Any, Any]]) -> None:
        for future in [self.spawn(work) for work in works]:
            future.result()

    def close(self) -> None:
        self.closed = True
        self._channel.close()


class Asyncio(Transport):
    """It opens at the first call, since a channel belongs to the loop that makes it."""

    @cached_property
    def _channel(self) -> Any:
        return self._open(grpc.aio)

    def unary_unary(self, method: str, **coding: Any) -> Callable[..., Any]:
        async def call(request: Any, **options: Any) -> Any:
            options = self._options(options)
            with self._typed_errors():
                return await self._channel.unary_unary(method, **coding)(request, **options)

        return call

    def unary_stream(self, method: str, **coding: Any) -> Callable[..., Any]:
        async def call(request: Any, **options: Any) -> AsyncIterator[Any]:
            options = self._options(options)
            stream = self._channel.unary_stream(method, **coding)(request, **options)
            try:
                with self._typed_errors():
                    async for message in stream:
                        yield message
            finally:
                stream.cancel()

        return call

    async def result(self, returned: Any) -> Any:
        return await returned if hasattr(returned, "__await__") else returned

    async def receive(self, stream: Any) -> Any:
        return await anext(stream, None)

    async def hang_up(self, stream: Any) -> None:
        await stream.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> Task:
        return asyncio.create_task(work)

    async def together(self, works: list[Coroutine[Any, Any, Any]]) -> None:
        await asyncio.gather(*works)

    async def close(self) -> None:
        self.closed = True
        if "_channel" in vars(self):
            await self._channel.close()
