"""The blocking client."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import grpc

from . import _budgeting, _fit, _runs, _suites
from ._connection import Connection
from ._decode import parse
from ._fit import FitOptions, Fitted
from ._recorded import RecordedLoop, RecordOptions
from ._report import SuiteReport
from ._runs import Answer, Driver, Func, Spec
from ._server import Server, ServerOptions
from ._suites import DatasetSource, Scorer, SuiteOptions, SuiteSource
from ._tools import ToolFunc
from ._transport import Blocking
from ._transport import wait as _wait
from .v1.distill_pb2 import DistillResponse, PeekRequest
from .v1.eval_service_pb2_grpc import EvalServiceStub
from .v1.paging_pb2 import Page
from .v1.run_pb2 import Run, Step
from .v1.run_requests_pb2 import GetPromptResponse
from .v1.spec_pb2 import Limits, RunSpec
from .v1.suite_service_pb2 import CompareSuitesResponse
from .v1.suite_service_pb2_grpc import SuiteServiceStub
from .v1.view_service_pb2_grpc import ViewServiceStub

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


def _iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield _wait(anext(items))
    except StopAsyncIteration:
        return
    finally:
        _wait(items.aclose())


class Client:
    """A connection to lineval. Threads may share it."""

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        token: str | None = None,
        tls: bool | grpc.ChannelCredentials = False,
        patience: float = 30,
    ) -> None:
        """Connects at the first call.

        The token's default is LINEVAL_TOKEN. `patience` is how many seconds to wait for a
        server that has gone away. A server never reached is an error at once.
        """
        self.address = address
        self._transport = Blocking(address, token, tls)
        self._connection = Connection(self._transport, patience)
        self._server: Server | None = None
        self.service: EvalServiceStub = self._connection.stub
        """Every RPC of EvalService, with the token and typed errors."""
        self.suites: SuiteServiceStub = self._connection.suites
        """The same for SuiteService."""
        self.views: ViewServiceStub = self._connection.views
        """The same for ViewService."""

    @classmethod
    def start(cls, **options: Unpack[ServerOptions]) -> Client:
        """Starts a private server, which stops when the client is closed or this process ends."""
        server = Server(options)
        client = cls(server.address, token=server.token, patience=0)
        client._server = server
        return client

    def close(self) -> None:
        """Foreground runs that still go on are cancelled, and can be resumed."""
        self._transport.close()
        if self._server:
            self._server.stop()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        spec: Spec,
        *,
        input: str | None = None,
        eval: Func | None = None,
        feedback: Func | None = None,
        tools: Iterable[ToolFunc] = (),
        run_id: str | None = None,
        background: bool = False,
    ) -> Run:
        """Runs a spec until it ends, or waits for an answer that no local function gives.

        The same spec under the same `run_id` goes on where that run stopped. If a local
        function raises, so does this, and the run still waits. But the exception of one of
        `tools`, the functions that the eval may call, is a result that the model reads.
        """
        return _wait(Driver(self._connection, eval, feedback, tools).run(spec, input, run_id, background))

    def advance(self, run: Run, answer: str | Answer) -> Run:
        """Answers what a waiting run asks in `run.pending`."""
        return _wait(Driver(self._connection, None, None).advance(run, answer))

    def resume(
        self,
        run_id: str,
        *,
        limits: Limits | Mapping[str, Any] | None = None,
        eval: Func | None = None,
        feedback: Func | None = None,
        tools: Iterable[ToolFunc] = (),
        background: bool = False,
    ) -> Run:
        """Continues a run that waits, failed, was cancelled, or reached a limit now raised."""
        fields = {"run_id": run_id, "limits": limits, "background": background}
        return _wait(Driver(self._connection, eval, feedback, tools).resume(fields))

    def fork(
        self,
        run_id: str,
        after_step: int,
        overrides: RunSpec | Mapping[str, Any] | None = None,
        *,
        clear: Iterable[str] = (),
        new_run_id: str | None = None,
        eval: Func | None = None,
        feedback: Func | None = None,
        tools: Iterable[ToolFunc] = (),
        background: bool = False,
    ) -> Run:
        """Starts a new run from another's first steps. `clear` names paths of the spec to unset first."""
        fields = {"run_id": run_id, "after_step": after_step, "overrides": overrides, "clear": clear}
        fields |= {"new_run_id": new_run_id, "background": background}
        return _wait(Driver(self._connection, eval, feedback, tools).fork(fields))

    def get(self, run_id: str) -> Run:
        """Returns a run as it stands."""
        return _wait(_runs.get(self._connection, run_id))

    def spec(self, run_id: str) -> RunSpec:
        """Returns a run's spec, with every default filled in."""
        return _wait(_runs.spec(self._connection, run_id))

    def cancel(self, run_id: str) -> Run:
        """Stops a run and keeps its steps."""
        return _wait(_runs.cancel(self._connection, run_id))

    def delete(self, run_id: str) -> None:
        """Deletes a run that has ended."""
        _wait(_runs.delete(self._connection, run_id))

    def runs(
        self, *, state: int | str | None = None, labels: Mapping[str, str] | None = None
    ) -> Generator[Run, None, None]:
        """Yields the runs in this state that have all of these labels, newest first."""
        return _iterate(_runs.runs(self._connection, {"state": state, "labels": labels}))

    def steps(self, run_id: str, after_step: int = 0) -> Generator[Step, None, None]:
        """Yields a run's finished steps."""
        return _iterate(_runs.steps(self._connection, run_id, after_step))

    def watch(self, run_id: str, after_step: int = 0) -> Generator[Step | Run, None, None]:
        """Yields each Step once and in order, and the Run at each change of state, until it ends. It reconnects."""
        return _iterate(_runs.watch(self._connection, run_id, after_step))

    def prompt(self, run_id: str, step: int, role: int | str | None = None) -> GetPromptResponse:
        """Returns exactly what a step was shown, and the history behind it."""
        return _wait(_runs.prompt(self._connection, {"run_id": run_id, "step": step, "role": role}))

    def run_suite(
        self,
        suite: SuiteSource,
        *,
        dataset: DatasetSource | None = None,
        eval: Func | None = None,
        feedback: Func | None = None,
        tools: Iterable[ToolFunc] = (),
        scorers: Mapping[str, Scorer] | None = None,
        **options: Unpack[SuiteOptions],
    ) -> SuiteReport:
        """Runs a suite to its end, and returns its figures and its whole results.

        `dataset` replaces the suite's samples. Several runs call `eval` and `feedback` at once; if one
        raises, so does this, and the suite can be resumed. A scorer that raises leaves its run unscored.
        """
        driver = Driver(self._connection, eval, feedback, tools)
        return _wait(_suites.run(driver, suite, dataset, scorers or {}, options))

    def suite_report(self, suite_id: str) -> SuiteReport:
        """Returns a stored suite's figures and whole results, as far as it has come."""
        return _wait(_suites.report(self._connection, suite_id))

    def compare(
        self, baseline: str, suite_id: str, *, baseline_variant: str = "", variant: str = ""
    ) -> CompareSuitesResponse:
        """Returns the paired differences between two suites, or two variants, and the samples that flipped."""
        fields = {"baseline_suite_id": baseline, "baseline_variant": baseline_variant}
        return _wait(_suites.compare(self._connection, fields | {"suite_id": suite_id, "variant": variant}))

    def fit(self, messages: Iterable[Any], budget: int, **options: Unpack[FitOptions]) -> Fitted:
        """Fits messages in any format to a budget. Give the whole original list each time, and the last `state`."""
        return _wait(_fit.fit(self._connection, messages, budget, options))

    def answer_peek(self, fitted: Fitted, arguments: str | Mapping[str, Any]) -> str:
        """Returns the result for a call of `PEEK_TOOL`, by the model that was sent `fitted`."""
        return _wait(_fit.answer_peek(self._connection, fitted, arguments))

    def record(self, budget: int, **options: Unpack[RecordOptions]) -> RecordedLoop:
        """Starts a loop that you drive. Its run is made at the first call that needs the server."""
        return RecordedLoop(self._connection, budget, options)

    def distill(self, text: str | bytes, **fields: Any) -> DistillResponse:
        """Chooses the lines that matter. `fields` are DistillRequest's, such as `max_lines` and `question`."""
        return _wait(_budgeting.distill(self._connection, text, fields))

    def peek(self, handle: str, **fields: Any) -> str:
        """Returns all that is kept under a handle, or what PeekRequest's `fields`, such as `pattern`, select."""
        return _wait(self._connection.peek(parse(PeekRequest, {"handle": handle, **fields})))

    def cut_pages(self, items: Iterable[str] | Iterable[int], budget: int, **fields: Any) -> list[Page]:
        """Cuts texts, or their lengths, into pages. `fields` are `unit` and `tokenizer`."""
        return _wait(_budgeting.cut_pages(self._connection, items, {"budget": budget, **fields}))

    def count_tokens(self, texts: Iterable[str], tokenizer: str = "") -> list[int]:
        """Counts each text's tokens, by default as o200k_base does."""
        return _wait(_budgeting.count_tokens(self._connection, texts, tokenizer))
