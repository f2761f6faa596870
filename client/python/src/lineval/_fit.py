"""Fits a list of messages to a budget. The server does the work."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ._connection import Connection
from ._decode import parse
from ._messages import arguments_json, as_list, encode, encode_each, restore_media, set_budget, with_peek_tool
from .v1.compress_pb2 import AnswerPeekRequest, AnswerPeekResponse, CompressRequest, CompressResponse
from .v1.context_pb2 import ContextStrategy
from .v1.prompt_pb2 import ContextItem
from .v1.run_pb2 import Usage


class FitOptions(TypedDict, total=False):
    state: bytes
    """The last call's `state`. It keeps the prefix stable, so that providers' caches hit."""
    reserved_tokens: int
    """Taken off the budget, as for the reply."""
    context: ContextStrategy | Mapping[str, Any] | None
    """The strategy and the tokenizer. Default: distance and o200k_base."""
    tools: Iterable[Any]
    """Their definitions, in the messages' format. They are counted."""
    system: Any
    """Anthropic's `system` or Responses' `instructions`. It is counted."""
    format: str
    """`openai`, `responses` or `anthropic`. Default: the one that the messages or tools show, else `openai`."""
    drop_reasoning: bool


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
    """For each message, the index of the one that it comes from, or -1 for a digest of its own."""
    items: list[ContextItem]
    """Each text that isn't shown whole, with its handle for `peek`."""
    usage: Usage
    warnings: list[str]
    tools: list[Any] = field(default_factory=list)
    """Those that were given, and with `allow_peek` the peek tool."""
    history: CompressRequest = field(default_factory=CompressRequest, repr=False, compare=False)
    """What `answer_peek` reads from."""


async def fit(connection: Connection, messages: Iterable[Any], budget: int, options: FitOptions) -> Fitted:
    given, tools = list(messages), list(options.get("tools") or ())
    encoded = encode_each(given)
    fields = {"tools": json.loads(encode("tools", tools)), "system": _text_of(options.get("system"))}
    request = parse(CompressRequest, {**options, **fields})
    request.messages_json, request.media_refs = as_list(encoded), True
    set_budget(request.context, budget)
    reply: CompressResponse = await connection.call(connection.stub.Compress, request)
    shown, sources = json.loads(reply.messages_json), list(reply.source_indexes)
    restore_media(shown, reply.media_refs, lambda i: encoded[sources[i]])
    request.state = reply.state
    return Fitted(
        messages=[
            given[source] if source >= 0 and message == json.loads(encoded[source]) else message
            for message, source in zip(shown, sources, strict=True)
        ],
        state=reply.state,
        token_count=reply.prompt.token_count,
        compacted=reply.compacted,
        source_indexes=sources,
        items=list(reply.items),
        usage=reply.usage,
        warnings=list(reply.warnings),
        tools=with_peek_tool(tools, reply.peek_tool_json),
        history=request,
    )


def _text_of(system: Any) -> Any:
    """Anthropic's `system` may be a list of text blocks."""
    return "\n\n".join(block["text"] for block in system) if isinstance(system, (list, tuple)) else system


async def answer_peek(connection: Connection, fitted: Fitted, arguments: str | Mapping[str, Any]) -> str:
    request = AnswerPeekRequest(history=fitted.history, arguments=arguments_json(arguments))
    reply: AnswerPeekResponse = await connection.call(connection.stub.AnswerPeek, request)
    return reply.text
