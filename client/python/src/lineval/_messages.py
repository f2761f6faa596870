"""Sends message lists as JSON, for `fit` and for recorded loops."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ._decode import parse
from .errors import invalid
from .v1.compress_pb2 import MediaRef
from .v1.context_pb2 import ContextStrategy

PEEK_TOOL = "lineval_peek"
"""The name of the tool by which a model reads what its prompt hides."""


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} can't be written as JSON")


def encode(field: str, value: Any) -> bytes:
    """Writes JSON, of an SDK's objects too, at any depth. An error names the field."""
    try:
        return json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(field, str(error)) from None


def encode_each(messages: Iterable[Any], first: int = 0) -> list[bytes]:
    return [encode(f"messages[{i}]", message) for i, message in enumerate(messages, first)]


def as_list(encoded: Iterable[bytes]) -> bytes:
    return b"[%s]" % b",".join(encoded)


def arguments_json(arguments: str | Mapping[str, Any]) -> str:
    """OpenAI gives a call's arguments as JSON, and Anthropic as an object."""
    return arguments if isinstance(arguments, str) else encode("arguments", arguments).decode()


def set_budget(strategy: ContextStrategy, budget: int) -> None:
    strategy.token_budget = parse(ContextStrategy, {"token_budget": budget}, "context").token_budget
    if strategy.token_budget < 1:
        raise invalid("context.token_budget", "must be at least 1")


def restore_media(messages: Sequence[Any], refs: Iterable[MediaRef], original_of: Callable[[int], bytes]) -> None:
    """Copies back the data that the server left out of its reply."""
    for ref in refs:
        into, original = messages[ref.message], json.loads(original_of(ref.message))
        for key in ref.path[:-1]:
            step = int(key) if isinstance(into, list) else key
            into, original = into[step], original[step]
        into[ref.path[-1]] = original[ref.path[-1]]


def with_peek_tool(tools: Iterable[Any], definition: bytes) -> list[Any]:
    return [*tools, json.loads(definition)] if definition else list(tools)
