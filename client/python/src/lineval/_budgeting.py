"""Fits texts and lists to budgets. The server does the work."""

from collections.abc import Iterable
from typing import Any

from ._connection import Connection
from ._decode import parse
from .v1.distill_pb2 import AppendCaptureRequest, DistillRequest, DistillResponse
from .v1.paging_pb2 import CountTokensRequest, CutPagesRequest, Page

# A request holds 64 MiB, so a larger text goes up in pieces.
_PIECE_BYTES = 32 << 20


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
