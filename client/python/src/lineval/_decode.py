"""Turns dicts that are shaped like a spec file into messages."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct, Value

from .errors import InvalidArgumentError, invalid

M = TypeVar("M", bound=Message)

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_DURATION_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)"
_MAX_DEPTH = 200


class Unquoted(str):
    """A number or boolean in a file. As text it stays as written, so 007 keeps its digits."""

    value: bool | float


def parse(kind: type[M], fields: M | Mapping[str, Any] | None, path: str = "") -> M:
    """Makes a message of a dict that is shaped like the YAML. An error names the field, below `path`."""
    message = kind()
    _message(message, fields, path, 0)
    return message


def valid(text: str) -> str:
    """Replaces lone surrogates, which UTF-8 can't carry, by U+FFFD."""
    return str(text) if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _wrong(path: str, wanted: str, found: object) -> InvalidArgumentError:
    shown = "fields" if isinstance(found, Mapping) else "a list" if isinstance(found, list) else repr(found)[:40]
    return invalid(path or "request", f"expected {wanted}, found {shown}")


def _join(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)


def _entries(fields: object, path: str, depth: int) -> Iterable[tuple[Any, Any]]:
    if depth > _MAX_DEPTH:
        raise invalid(path[:60], "this nests too deep")
    if fields is None:
        return ()
    if not isinstance(fields, Mapping):
        raise _wrong(path, "fields", fields)
    return fields.items()


def _message(into: Message, fields: object, path: str, depth: int) -> None:
    into.SetInParent()
    if isinstance(fields, type(into)):
        into.CopyFrom(fields)
    elif isinstance(into, Duration):
        into.FromNanoseconds(_nanoseconds(fields, path))
    elif isinstance(into, Struct):
        into.update({valid(str(k)): _json(v, _join(path, k), depth) for k, v in _entries(fields, path, depth)})
    elif isinstance(into, Value):
        holder = Struct()
        holder["value"] = _json(fields, path, depth)
        into.CopyFrom(holder.fields["value"])
    else:
        seen: set[str] = set()
        for name, value in _entries(fields, path, depth):
            field = _field_named(into, name, path)
            below = _join(path, field.name)
            if field.name in seen:
                raise invalid(below, "is set twice")
            seen.add(field.name)
            if field.containing_oneof and (rival := into.WhichOneof(field.containing_oneof.name)):
                raise invalid(below, f"can't be set together with {rival}")
            _field(into, field, value, below, depth + 1)


def _field_named(message: Message, name: object, path: str) -> Any:
    fields = message.DESCRIPTOR.fields
    for field in fields:
        if name in (field.name, field.json_name):
            return field
    known = f"the fields here are {', '.join(f.name for f in fields)}" if fields else "nothing can be set here"
    raise invalid(_join(path, name), f"unknown field; {known}")


def _field(into: Message, field: Any, value: object, path: str, depth: int) -> None:
    target = getattr(into, field.name)
    if isinstance(target, Message):
        _message(target, value, path, depth)
    elif value is None:
        return
    elif isinstance(target, Mapping):
        for key, entry in _entries(value, path, depth):
            getattr(into, field.name)[_text(key, path)] = _text(entry, _join(path, key))
    elif hasattr(target, "append"):
        if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
            raise _wrong(path, "a list", value)
        for i, element in enumerate(value):
            if field.message_type:
                _message(target.add(), element, f"{path}[{i}]", depth)
            else:
                target.append(_scalar(field, element, f"{path}[{i}]"))
    else:
        setattr(into, field.name, _scalar(field, value, path))


def _scalar(field: Any, value: object, path: str) -> object:
    match field.type:
        case FieldDescriptor.TYPE_STRING:
            return _text(value, path)
        case FieldDescriptor.TYPE_BOOL:
            truth = value.value if isinstance(value, Unquoted) else value
            if not isinstance(truth, bool):
                raise _wrong(path, "true or false", value)
            return truth
        case FieldDescriptor.TYPE_DOUBLE:
            return float(_number(value, path, "a number"))
        case FieldDescriptor.TYPE_BYTES:
            if not isinstance(value, (bytes, bytearray)):
                raise _wrong(path, "bytes", value)
            return bytes(value)
        case FieldDescriptor.TYPE_ENUM:
            for choice in field.enum_type.values:
                if value in (choice.name, choice.number):
                    return choice.number
            raise _wrong(path, f"one of {', '.join(v.name for v in field.enum_type.values)}", value)
    number = _number(value, path, "a whole number")
    if abs(number) >= 2 ** (31 if field.type == FieldDescriptor.TYPE_INT32 else 63):
        raise invalid(path, f"{str(value)[:40]} is too large")
    if number != int(number):
        raise _wrong(path, "a whole number", value)
    return int(number)


def _text(value: object, path: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return valid(value)
    if isinstance(value, (int, float, Decimal, os.PathLike)):
        return valid(str(value))
    if value is None:
        return ""
    raise _wrong(path, "text", value)


def _number(value: object, path: str, wanted: str) -> Decimal:
    try:
        number = Decimal(str(value))
        if math.isfinite(number):
            return number
    except (ArithmeticError, ValueError):
        pass
    raise _wrong(path, wanted, value)


def _nanoseconds(value: object, path: str) -> int:
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1) * 1000
    if value is None or value in (0, "0"):
        return 0
    if isinstance(value, str) and re.fullmatch(f"[-+]?(?:{_DURATION_PART})+", value):
        total = int(sum(Decimal(n) * _NANOSECONDS[unit] for n, unit in re.findall(_DURATION_PART, value)))
        if total < 2**63:
            return -total if value.startswith("-") else total
    raise _wrong(path, "a duration with its unit, such as 30s or 5m", value)


def _json(value: object, path: str, depth: int) -> Any:
    if isinstance(value, Unquoted):
        value = value.value
    if isinstance(value, str):
        return valid(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return float(_number(value, path, "a number"))
    if isinstance(value, (list, tuple)) and depth <= _MAX_DEPTH:
        return [_json(element, f"{path}[{i}]", depth + 1) for i, element in enumerate(value)]
    if isinstance(value, (Mapping, list, tuple)):
        return {valid(str(k)): _json(v, _join(path, k), depth + 1) for k, v in _entries(value, path, depth)}
    raise _wrong(path, "a JSON value", value)
