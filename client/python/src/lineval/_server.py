"""A `lineval serve` that belongs to this process."""

import atexit
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from .errors import UnavailableError, invalid


class ServerOptions(TypedDict, total=False):
    """How to start a private server. All are optional."""

    database: str | os.PathLike[str]
    """An SQLite file. Default: LINEVAL_DB, or the one that the command line uses."""
    config: str | os.PathLike[str]
    """A file that names providers."""
    allow_commands: Iterable[Sequence[str]]
    """The argvs that specs may run, each in whole."""
    allow_workspace: bool
    """Specs may have a workspace."""
    allow_env: Iterable[str]
    """The variables that specs may set for their commands."""
    env: Mapping[str, str]
    """Added to the server's environment, as for OPENAI_BASE_URL."""
    binary: str | os.PathLike[str]
    """Default: `lineval` on PATH."""


class Server:
    """Listens on a free loopback port, with a random token. It ends with this process, however that ends."""

    def __init__(self, options: ServerOptions) -> None:
        self.token = secrets.token_hex(16)
        self._owner = os.getpid()
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                _argv(options),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **options.get("env", {}), "LINEVAL_TOKEN": self.token},
                # Ctrl-C is this program's to handle, and it may still have calls to make.
                start_new_session=True,
            )
            assert self._process.stdout is not None
            line = self._process.stdout.readline().decode(errors="replace").strip()
            if not line.startswith("listening on "):
                self.stop()
                log.seek(0)
                said = " ".join(log.read(2000).decode(errors="replace").split())
                raise UnavailableError(f"`lineval serve` didn't start: {said or line}", "SERVER_NOT_STARTED")
        self.address = line.removeprefix("listening on ")
        atexit.register(self.stop)

    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        # A forked child has a copy of this, and mustn't stop its parent's server.
        if self._process.returncode is not None or os.getpid() != self._owner:
            return
        atexit.unregister(self.stop)
        try:
            if sys.platform != "win32":
                # Closing its input wouldn't do where a forked child has the pipe open too.
                self._process.terminate()
                self._process.wait(30)
            self._process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()


def _argv(options: ServerOptions) -> list[str]:
    if unknown := options.keys() - ServerOptions.__optional_keys__:
        raise invalid(min(unknown), f"unknown option; the options are {', '.join(ServerOptions.__annotations__)}")
    name = os.fspath(options.get("binary", "lineval"))
    binary = shutil.which(name)
    if binary is None:
        raise UnavailableError(
            f"can't find the program {name}; run `go install ./cmd/lineval` in a clone of lineval, and put it on PATH",
            "SERVER_NOT_STARTED",
        )
    argv = [binary, "serve", "--listen=127.0.0.1:0", "--exit-with-stdin", "--log-level=error"]
    if "database" in options:
        argv.append(f"--db={os.fspath(options['database'])}")
    if "config" in options:
        argv.append(f"--config={os.fspath(options['config'])}")
    for i, command in enumerate(options.get("allow_commands", ())):
        if isinstance(command, str):
            raise invalid(f"allow_commands[{i}]", 'expected an argv, such as ["pytest", "-q"]')
        argv.append(f"--allow-command={shlex.join(command)}")
    if isinstance(names := options.get("allow_env", ()), str):
        raise invalid("allow_env", 'expected a list, such as ["PYTHONPATH"]')
    argv += [f"--allow-env={name}" for name in names]
    if options.get("allow_workspace"):
        argv.append("--allow-workspace")
    return argv
