"""Fits chats, texts and lists to budgets. The server does the work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf import json_format

from ._connection import Connection
from ._decode import parse
from .errors import invalid
from .v1.compress_pb2 import CompressRequest, CompressResponse
from .v1.context_pb2 import ContextStrategy
from .v1.distill_pb2 import AppendCaptureRequest, DistillRequest, DistillResponse
from .v1.paging_pb2 import CountTokensRequest, CutPagesRequest, Page
from .v1.prompt_pb2 import ContextItem
from .v1.run_pb2 import Usage

# A request holds 64 MiB, so a larger text goes up in pieces.
_PIECE_BYTES = 32 << 20
# A marker has no original to take its order of keys from.
_MARKER_KEYS = dict.fromkeys(["role", "content"])


@dataclass(frozen=True)
class Fitted:
    """A chat within its budget."""

    messages: list[Any]
    """Ready to send. A message that is shown whole is the object that was given."""
    state: bytes
    """Pass it to the next call, with the same original messages and the new ones."""
    token_count: int
    compacted: bool
    """The layout was chosen afresh, so the prefix may have changed."""
    source_indexes: list[int]
    """For each message, the index of the one that it comes from, or -1 for a marker."""
    items: list[ContextItem]
    """Each text that isn't shown whole, with its handle for `peek`."""
    usage: Usage
    warnings: list[str]


async def fit(
    connection: Connection,
    messages: Iterable[Any],
    budget: int,
    state: bytes,
    reserved_tokens: int,
    context: ContextStrategy | Mapping[str, Any] | None,
) -> Fitted:
    given = list(messages)
    plain = [m.model_dump(mode="json", exclude_none=True) if hasattr(m, "model_dump") else m for m in given]
    request = parse(
        CompressRequest, {"messages": plain, "state": state, "reserved_tokens": reserved_tokens, "context": context}
    )
    request.context.token_budget = parse(ContextStrategy, {"token_budget": budget}, "context").token_budget
    if request.context.token_budget < 1:
        raise invalid("context.token_budget", "must be at least 1")
    reply: CompressResponse = await connection.call(connection.stub.Compress, request)
    fitted = [
        given[source]
        if source >= 0 and message == request.messages[source]
        else _restore(json_format.MessageToDict(message), plain[source] if source >= 0 else _MARKER_KEYS)
        for message, source in zip(reply.messages, reply.source_indexes, strict=True)
    ]
    return Fitted(
        messages=fitted,
        state=reply.state,
        token_count=reply.prompt.token_count,
        compacted=reply.compacted,
        source_indexes=list(reply.source_indexes),
        items=list(reply.items),
        usage=reply.usage,
        warnings=list(reply.warnings),
    )


def _restore(value: Any, original: Any) -> Any:
    """Brings back what a Struct loses: the order of keys, and integers."""
    if isinstance(value, dict) and isinstance(original, Mapping):
        return {key: _restore(value[key], original.get(key)) for key in {**original, **value} if key in value}
    if isinstance(value, list) and isinstance(original, (list, tuple)) and len(value) == len(original):
        return [_restore(*pair) for pair in zip(value, original, strict=True)]
    return original if isinstance(original, (int, float)) and float(original) == value else value


async def distill(connection: Connection, text: str | bytes, fields: dict[str, Any]) -> DistillResponse:
    request = parse(DistillRequest, {"data" if isinstance(text, bytes) else "text": text, **fields})
    data = request.data or request.text.encode()
    if len(data) > _PIECE_BYTES:
        handle = ""
        for offset in range(0, len(data), _PIECE_BYTES):
            piece = AppendCaptureRequest(handle=handle, offset=offset, data=data[offset : offset + _PIECE_BYTES])
            handle = (await connection.call(connection.stub.AppendCapture, piece)).handle
        request.handle = handle
    reply: DistillResponse = await connection.call(connection.stub.Distill, request)
    return reply


async def cut_pages(connection: Connection, items: Iterable[str] | Iterable[int], fields: dict[str, Any]) -> list[Page]:
    listed = items if isinstance(items, str) else list(items)
    name = "lengths" if all(isinstance(item, int) for item in listed) else "items"
    reply = await connection.call(connection.stub.CutPages, parse(CutPagesRequest, {name: listed, **fields}))
    return list(reply.pages)


async def count_tokens(connection: Connection, texts: Iterable[str], tokenizer: str) -> list[int]:
    request = parse(CountTokensRequest, {"texts": texts, "tokenizer": tokenizer})
    return list((await connection.call(connection.stub.CountTokens, request)).counts)
