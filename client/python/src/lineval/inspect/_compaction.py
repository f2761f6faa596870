"""Distance compression as a compaction strategy."""

import hashlib
import logging
import secrets
from collections.abc import Mapping
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageUser, CompactionStrategy, ContentReasoning, ContentText, Model
from inspect_ai.model._model_info import get_model_input_tokens
from inspect_ai.tool import ToolInfo

from .._decode import parse
from .._fit import Fitted
from .._server import ServerOptions
from ..errors import InvalidArgumentError
from ..v1.context_pb2 import ContextStrategy
from ._connect import connect

_TAG = "lineval_compaction"
# What Inspect assumes of a model that it doesn't know.
_DEFAULT_WINDOW = 128_000
_TRIES = 5

logger = logging.getLogger(__name__)


class _Origin(str):
    """What one compaction was made from.

    Inspect hands a strategy its own earlier output, and compressing that again would wear
    it away. So each message of the output carries this in its metadata. The raw messages
    then live as long as their conversation, samples and subagents can't mix, and a log shows only an id.
    """

    raw: list[ChatMessage]
    state: bytes

    def __deepcopy__(self, _: object) -> "_Origin":
        return self


class CompactionDistance(CompactionStrategy):
    """Shortens older messages more than newer ones, to verbatim pieces of their raw text."""

    def __init__(
        self,
        *,
        threshold: int | float = 0.9,
        memory: bool = True,
        distance: Mapping[str, Any] | None = None,
        server: str | ServerOptions | None = None,
    ) -> None:
        """
        Args:
            threshold: The tokens, or the share of the context window, at which to compact.
            memory: Warn the model beforehand, if it has the memory tool.
            distance: As `context.distance` in a spec, such as `{"keep": "TODO"}`.
            server: The address of a server, whose token is in LINEVAL_TOKEN, or the options of a private one.
        """
        super().__init__(type="edit", threshold=threshold, memory=memory)
        self._distance = distance
        self._context = parse(ContextStrategy, {"distance": distance})
        self._server = server

    def _repr_params_(self) -> dict[str, Any]:
        return {**super()._repr_params_(), "distance": self._distance}

    @property
    def preserve_prefix(self) -> bool:
        """The input is always kept. With a marker joined to it, Inspect would take it for lost and add it again."""
        return False

    async def compact(
        self, model: Model, messages: list[ChatMessage], tools: list[ToolInfo]
    ) -> tuple[list[ChatMessage], ChatMessageUser | None]:
        raw, state = _recall(messages)
        chat = [_as_openai(message) for message in raw]
        budget = room = self._limit(model) - await model.count_tool_tokens(tools)
        fitting = None
        async with connect(self._server) as client:
            # Inspect counts in the model's own way, so the budget is scaled until its count fits.
            for _ in range(_TRIES):
                try:
                    fitted = await client.fit(chat, budget, state=state, context=self._context)
                except InvalidArgumentError:
                    if fitting is None:
                        raise
                    break
                shown = _as_inspect(fitted, raw)
                count = await model.count_tokens(shown)
                if count <= room:
                    fitting = shown
                    if fitted.compacted:
                        break
                budget = min(fitted.token_count - 1, fitted.token_count * room // max(count, 1))
        for warning in fitted.warnings:
            logger.warning("lineval: %s", warning)
        return fitting or shown, None

    def _limit(self, model: Model) -> int:
        if isinstance(self.threshold, int) or self.threshold > 1:
            return int(self.threshold)
        return int(self.threshold * (get_model_input_tokens(model) or _DEFAULT_WINDOW))


def _recall(messages: list[ChatMessage]) -> tuple[list[ChatMessage], bytes]:
    """Puts the raw messages back in place of an earlier compaction's."""
    tags = [(message.metadata or {}).get(_TAG) for message in messages]
    origin = next((tag for tag in reversed(tags) if isinstance(tag, _Origin)), None)
    if origin is None:
        return list(messages), b""
    known = {message.id for message in origin.raw}
    new = [m for m, tag in zip(messages, tags, strict=True) if tag != origin and m.id not in known]
    return origin.raw + new, origin.state


def _as_openai(message: ChatMessage) -> dict[str, Any]:
    chat: dict[str, Any] = {"role": message.role, "content": message.content}
    if not isinstance(message.content, str):
        chat["content"] = [_part(part, i) for i, part in enumerate(message.content)]
    if message.role == "assistant" and message.tool_calls:
        chat["tool_calls"] = [
            {"id": call.id, "function": {"name": call.function, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.role == "tool":
        chat |= {"tool_call_id": message.tool_call_id, "error": message.error and message.error.message}
    return chat


def _part(part: Any, index: int) -> dict[str, Any]:
    """Only text can be shortened. Any other part is sent as its place, and what it costs."""
    if isinstance(part, ContentText):
        return {"type": "text", "text": part.text, "index": index}
    thought = part.reasoning if isinstance(part, ContentReasoning) and not part.redacted else ""
    return {"type": part.type, "index": index, "reasoning": thought}


def _as_inspect(fitted: Fitted, raw: list[ChatMessage]) -> list[ChatMessage]:
    origin = _Origin(secrets.token_hex(8))
    origin.raw, origin.state = raw, fitted.state
    shown = []
    for chat, index in zip(fitted.messages, fitted.source_indexes, strict=True):
        source = raw[index] if index >= 0 else ChatMessageUser(content="")
        changes: dict[str, Any] = {"metadata": {**(source.metadata or {}), _TAG: origin}}
        if index < 0 or chat != _as_openai(source):
            # In Inspect an id names one content.
            changes["id"] = hashlib.sha256(repr((source.id, chat)).encode()).hexdigest()[:22]
            changes["content"] = _content(chat["content"], source)
        shown.append(source.model_copy(update=changes))
    return shown


def _content(content: Any, source: ChatMessage) -> Any:
    if not isinstance(content, list):
        return content or ""
    return [_restored(part, source) for part in content]


def _restored(part: dict[str, Any], source: ChatMessage) -> Any:
    """A shortened text keeps its other fields, such as its citations. A part that lineval added has no index."""
    if "index" not in part:
        return ContentText(text=part["text"])
    original: Any = source.content[part["index"]]
    return original.model_copy(update={"text": part["text"]}) if "text" in part else original
