"""The tests need lineval on PATH. Each that takes `client` or `connect` runs blocking, and with asyncio."""

import asyncio
import inspect
import os
import subprocess
import threading

import pytest

import lineval


@pytest.fixture(autouse=True, scope="session")
def own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("LINEVAL_", "OPENAI_", "OTEL_")):
                patch.delenv(name)
        patch.setenv("LINEVAL_DB", str(tmp_path_factory.mktemp("shared") / "lineval.db"))
        yield


class Awaited:
    """Gives an AsyncClient the blocking one's interface, so that one test serves both."""

    def __init__(self, target, loop):
        self.target, self.loop = target, loop

    def wait(self, awaitable):
        async def work():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(work(), self.loop).result(60)

    def iterate(self, items):
        try:
            while (item := self.wait(anext(items, None))) is not None:
                yield item
        finally:
            self.wait(items.aclose())

    def __getattr__(self, name):
        found = getattr(self.target, name)
        if name in ("service", "suites"):
            return Awaited(found, self.loop)

        def call(*args, **options):
            result = found(*args, **options)
            return self.iterate(result) if inspect.isasyncgen(result) else self.wait(result)

        return call if callable(found) else found


@pytest.fixture(scope="session", params=["blocking", "asyncio"])
def flavour(request):
    """The class of client, and what makes one block."""
    if request.param == "blocking":
        yield lineval.Client, lambda client: client
        return
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield lineval.AsyncClient, lambda client: Awaited(client, loop)
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(scope="session")
def client(flavour, tmp_path_factory):
    kind, blocking = flavour
    started = blocking(kind.start(database=tmp_path_factory.mktemp("db") / "lineval.db"))
    yield started
    started.close()


@pytest.fixture
def connect(flavour):
    kind, blocking = flavour
    clients = []

    def connect(address, **options):
        clients.append(blocking(kind(address, **options)))
        return clients[-1]

    yield connect
    for each in clients:
        each.close()


class Served:
    def __init__(self, database):
        self.database, self.address = database, "127.0.0.1:0"
        self.start()

    def start(self):
        argv = ["lineval", "serve", "--listen", self.address, "--db", self.database, "--log-level", "error"]
        self.process = subprocess.Popen(
            argv, stdout=subprocess.PIPE, text=True, env={**os.environ, "LINEVAL_TOKEN": "t"}
        )
        self.address = self.process.stdout.readline().split()[-1]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def restart(self):
        self.kill()
        self.start()


@pytest.fixture
def served(tmp_path):
    """A server that can be killed, whose token is "t"."""
    server = Served(tmp_path / "lineval.db")
    yield server
    server.process.kill()
