"""Offers plain functions as tools."""

import inspect
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeAlias, cast

from ._decode import parse, valid
from ._transport import Blocking, Transport
from .v1.call_pb2 import ToolCall, ToolResult
from .v1.spec_pb2 import RunSpec

ToolFunc: TypeAlias = Callable[..., Any]
"""Its name, docstring and annotations describe it to the model. It returns a str, a ToolResult or any JSON value."""

# The server would cut a result anyway, and refuses a very large request.
_MAX_CHARACTERS = 8 << 20


class Tool:
    def __init__(self, function: ToolFunc, transport: Transport) -> None:
        # Importing it takes longer than all the rest, so only a program with tools pays.
        import pydantic

        self.name: str = getattr(function, "func", function).__name__
        if inspect.iscoroutinefunction(function) and isinstance(transport, Blocking):
            raise TypeError(f"{self.name} is an async function, which needs lineval.AsyncClient")
        self._description = inspect.getdoc(getattr(function, "func", function)) or ""
        self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(cast(Any, function))
        self._transport = transport

    def declare(self, spec: RunSpec) -> None:
        """Adds the tool to a spec, unless that declares it itself."""
        from pydantic.json_schema import GenerateJsonSchema

        class Untitled(GenerateJsonSchema):
            def field_title_should_be_set(self, schema: object) -> bool:
                return False

        if not any(tool.name == self.name and tool.HasField("client") for tool in spec.tools):
            parameters = self._adapter.json_schema(schema_generator=Untitled)
            tool = {"name": self.name, "description": self._description, "parameters": parameters, "client": None}
            spec.MergeFrom(parse(RunSpec, {"tools": [tool]}, "spec"))

    async def answer(self, call: ToolCall) -> ToolResult:
        """An exception is a result too, which the model reads."""
        from pydantic_core import to_json

        began, result = time.monotonic(), ToolResult()
        try:
            # This converts the arguments to their annotated types, and calls the function.
            value = await self._transport.result(self._adapter.validate_json(call.arguments.strip() or "{}"))
            if isinstance(value, ToolResult):
                result.CopyFrom(value)
            else:
                text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
                result.text = valid(text[:_MAX_CHARACTERS])
        except Exception as error:
            result.text, result.is_error = valid(f"Error: {type(error).__name__}: {error}"[:_MAX_CHARACTERS]), True
        result.call_id = call.id
        result.duration.FromTimedelta(timedelta(seconds=time.monotonic() - began))
        return result
