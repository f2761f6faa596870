"""Reads spec files as the command line does."""

import codecs
import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from ._decode import M, Unquoted, parse
from ._workspace import copy_files, run_specs
from .errors import InvalidArgumentError
from .v1.spec_pb2 import RunSpec
from .v1.suite_pb2 import SuiteSpec

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NUMBER = r"[-+]?([0-9][0-9_]*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
# Aliases can make a small file expand without end.
_MAX_NODES = 1_000_000


def load_spec(path: str | os.PathLike[str]) -> RunSpec:
    """Reads a spec in YAML or JSON, and the files that its workspace copies. An error names the line or the field."""
    return _load(RunSpec, path)


def load_suite(path: str | os.PathLike[str]) -> SuiteSpec:
    """Reads a suite file. Its data set's path is made relative to the working directory."""
    suite = _load(SuiteSpec, path)
    if suite.dataset.path:
        suite.dataset.path = os.fspath(Path(path).parent / suite.dataset.path)
    return suite


def _load(kind: type[M], path: str | os.PathLike[str]) -> M:
    data = Path(path).read_bytes()
    try:
        text = data.decode(next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig"))
        message = parse(kind, _read(text))
        for spec in run_specs(message):
            copy_files(spec, Path(path).parent)
        return message
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem, field = f"line {line}: this isn't {error.encoding.upper()}", ""
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        problem, field = (
            " ".join(str(error).replace('in "<unicode string>", ', "at ").split()),
            getattr(error, "field", ""),
        )
    raise InvalidArgumentError(f"{os.fspath(path)}: {problem}", "INVALID_FILE", field)


def _read(text: str) -> Any:
    try:
        # YAML parsers refuse some valid JSON, such as tabs for indentation.
        return json.loads(text, parse_int=_unquoted, parse_float=_unquoted, object_pairs_hook=_unique)
    except json.JSONDecodeError:
        documents = [node for node in yaml.compose_all(text, yaml.SafeLoader) if not node.tag.endswith(":null")]
    if not documents:
        raise ValueError("the file is empty")
    if len(documents) > 1:
        raise _at(documents[1], "a second document starts here, and a file holds one")
    return _Tree().value(documents[0])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"{name} is set twice")
        fields[name] = value
    return fields


def _at(node: Any, problem: str) -> ValueError:
    return ValueError(f"line {node.start_mark.line + 1}: {problem}")


def _unquoted(text: str) -> str:
    scalar = Unquoted(text)
    if text.lower() in ("true", "false"):
        scalar.value = text.lower() == "true"
    elif re.fullmatch(_NUMBER, text):
        scalar.value = float(text.replace("_", ""))
    else:
        return text
    return scalar


class _Tree:
    """PyYAML's own constructors follow YAML 1.1, where `no` is false and 010 is 8."""

    def __init__(self) -> None:
        self.nodes = 0

    def value(self, node: yaml.Node) -> Any:
        self.nodes += 1
        if self.nodes > _MAX_NODES:
            raise _at(node, "the aliases expand too far")
        if node.tag.startswith("!"):
            raise _at(node, f"YAML reads {node.tag} as a tag; quote a text that starts with !")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value if node.style else _unquoted(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(element) for element in node.value]
        return self.mapping(node)

    def mapping(self, node: yaml.Node) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _at(key, "expected a name; quote a text that starts with { or [")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise _at(source, "expected fields to merge")
                    inherited = self.value(source) | inherited
            elif key.value in fields:
                raise _at(key, f"{key.value} is set twice")
            else:
                fields[key.value] = self.value(value)
        return inherited | fields
