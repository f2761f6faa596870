"""Reads the local files that a workspace copies."""

import os
from collections.abc import Iterator
from pathlib import Path

from .errors import invalid
from .v1.spec_pb2 import RunSpec
from .v1.suite_pb2 import SuiteSpec
from .v1.tool_pb2 import WorkspaceFile

_MAX_BYTES, _MAX_FILES = 32 << 20, 10_000


def run_specs(message: object) -> list[RunSpec]:
    """Returns a spec itself, or those of a suite."""
    if isinstance(message, SuiteSpec):
        return [message.run, *(variant.overrides for variant in message.variants)]
    return [message] if isinstance(message, RunSpec) else []


def copy_files(spec: RunSpec, folder: str | os.PathLike[str] = ".") -> None:
    """Reads what `workspace.copy` names, relative to a folder, into `workspace.contents`."""
    files: list[WorkspaceFile] = []
    size = 0
    for i, name in enumerate(spec.workspace.copy):
        try:
            below = Path(os.path.normpath(name))
            if not name or below.anchor or ".." in below.parts:
                raise ValueError("must be a path below the spec's folder, since the copy keeps it")
            for path in _walk(Path(folder, below)):
                status, inside = path.stat(), path.relative_to(folder).as_posix()
                if not path.is_file():
                    raise ValueError(f"{inside} is no file, nor a link to one")
                size += status.st_size
                if size > _MAX_BYTES or len(files) == _MAX_FILES:
                    raise ValueError("a spec may put 32 MiB in 10,000 files in its workspace")
                executable = bool(status.st_mode & 0o100)
                files.append(WorkspaceFile(path=inside, data=path.read_bytes(), executable=executable))
        except (OSError, ValueError) as error:
            raise invalid(f"workspace.copy[{i}]", str(error)) from None
    if spec.workspace.copy:
        files += spec.workspace.contents
        del spec.workspace.copy[:], spec.workspace.contents[:]
        spec.workspace.contents.extend(files)


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        yield from [entry] if entry.is_symlink() else _walk(entry)
