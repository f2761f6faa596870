"""Stores, runs, scores and reads suites."""

from __future__ import annotations

import json
import math
import os
import secrets
import sys
import warnings
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, SupportsFloat, TypeAlias, TypedDict

from . import _runs
from ._connection import Connection
from ._decode import parse, valid
from ._report import SuiteReport
from ._runs import Driver
from ._specfile import load_suite
from ._transport import Task
from ._workspace import copy_files, run_specs
from .errors import FailedPreconditionError, LinevalError, UnavailableError, invalid
from .v1 import suite_service_pb2 as rpc
from .v1.run_pb2 import RUN_STATE_WAITING
from .v1.suite_pb2 import Dataset, SampleResult, SampleScore, SuiteSpec

SuiteSource: TypeAlias = SuiteSpec | Mapping[str, Any] | str | os.PathLike[str]
"""A dict shaped like the YAML, a SuiteSpec, or the path of a suite file."""
DatasetSource: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
"""A file's path, rows as dicts, or a pandas DataFrame."""
Score: TypeAlias = SupportsFloat | tuple[SupportsFloat, str]
"""A number or a bool, alone or with its reasons."""
Scorer: TypeAlias = Callable[[SampleResult], Score]
AsyncScorer: TypeAlias = Callable[[SampleResult], Score | Awaitable[Score]]

_POLL_SECONDS = 0.05


class SuiteOptions(TypedDict, total=False):
    suite_id: str
    """The same suite under the same id goes on where it stopped. Default: a new id."""
    labels: Mapping[str, str]
    concurrency: int
    """The most runs at a time. Default: 16."""
    retry_failed: bool
    """Also try again what failed or got no score."""
    rescore: bool
    """Score the stored runs of `suite_id` again, as the suite now says, and run nothing."""
    progress: bool | Callable[[rpc.SuiteProgress], object]
    """A function that is told of each change. Default: True, which keeps a line on standard error."""


async def run(
    driver: Driver,
    source: SuiteSource,
    dataset: DatasetSource | None,
    scorers: Mapping[str, AsyncScorer],
    options: SuiteOptions,
) -> SuiteReport:
    if unknown := options.keys() - SuiteOptions.__annotations__.keys():
        raise TypeError(f"run_suite() got an unexpected keyword argument {min(unknown)!r}")
    connection, stub = driver.connection, driver.connection.suites
    spec = load_suite(source) if isinstance(source, (str, os.PathLike)) else parse(SuiteSpec, source, "spec")
    driver.take_parts(spec.run)
    for each in run_specs(spec):
        copy_files(each)
    _take_scorers(spec, scorers)
    suite_id = options.get("suite_id") or f"suite-{secrets.token_hex(6)}"
    if options.get("rescore"):
        if not options.get("suite_id"):
            raise invalid("suite_id", "name the suite to score again")
        spec.ClearField("dataset")
        work = connection.call(stub.ScoreSuite, rpc.ScoreSuiteRequest(suite_id=suite_id, scoring=spec))
    else:
        _read_dataset(spec.dataset, dataset)
        await _store(connection, {"spec": spec, "suite_id": suite_id, "labels": options.get("labels")})
        fields = {name: options.get(name) for name in ("concurrency", "retry_failed")}
        work = connection.call(stub.StartSuite, parse(rpc.StartSuiteRequest, {"suite_id": suite_id, **fields}))
    try:
        await _attend(driver, suite_id, connection.transport.spawn(work), options.get("progress", True))
        await _give_scores(connection, suite_id, scorers)
    except BaseException as error:
        vars(error).setdefault("__notes__", []).append(f"run_suite(..., suite_id={suite_id!r}) goes on from here")
        raise
    return await report(connection, suite_id)


def _take_scorers(spec: SuiteSpec, scorers: Mapping[str, AsyncScorer]) -> None:
    declared = {scorer.name or "client" for scorer in spec.scorers if scorer.HasField("client")}
    for name in scorers:
        if name not in declared:
            spec.scorers.add(name=name).client.SetInParent()


def _read_dataset(into: Dataset, source: Any) -> None:
    """Gives the server the bytes, so that it alone has the rules for reading them."""
    if source is not None:
        del into.samples[:]
        into.path, into.content = "dataset.jsonl", b""
    if isinstance(source, (str, os.PathLike)):
        into.path = os.fspath(source)
    elif source is not None:
        rows = source.to_dict("records") if hasattr(source, "iloc") else source
        into.content = "".join(json.dumps(row, default=_plain) + "\n" for row in rows).encode()
        if not into.content:
            raise invalid("dataset", "there are no rows")
    if into.path and not into.content:
        into.content = Path(into.path).read_bytes()
        if not into.content:
            raise invalid("dataset.path", f"{into.path} is empty")


def _plain(value: Any) -> Any:
    """Turns what NumPy and pandas keep in a cell into JSON."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


async def _store(connection: Connection, fields: dict[str, Any]) -> None:
    await connection.call(connection.suites.CreateSuite, parse(rpc.CreateSuiteRequest, fields))
    checked = await connection.call(connection.suites.CheckSuite, rpc.CheckSuiteRequest(suite_id=fields["suite_id"]))
    for warning in checked.warnings:
        warnings.warn(f"lineval: {warning.field}: {warning.message}", stacklevel=2)


async def _attend(
    driver: Driver, suite_id: str, running: Task, progress: bool | Callable[[rpc.SuiteProgress], object]
) -> None:
    """Answers a suite's runs and reports its progress, until `running` has ended."""
    connection = driver.connection
    show = _show_progress if progress is True else progress
    answering: dict[str, Task] = {}
    shown = None
    try:
        while True:
            ended = running.done()
            if show and (now := await _progress(connection, suite_id)) and now != shown:
                show(shown := now)
            if ended:
                break
            await _answer_waiting(driver, suite_id, answering)
            await connection.transport.sleep(_POLL_SECONDS)
    except BaseException:
        # A thread's call can't be cancelled from here. The suite may also not have started yet.
        with suppress(LinevalError):
            while not running.done():
                await connection.once(connection.suites.CancelSuite, rpc.CancelSuiteRequest(suite_id=suite_id))
                await connection.transport.sleep(_POLL_SECONDS)
        raise
    finally:
        for task in answering.values():
            task.cancel()
        if shown and progress is True:
            print(file=sys.stderr)
    suite = running.result().suite
    if suite.state != rpc.SUITE_STATE_FINISHED:
        raise FailedPreconditionError(f"suite {suite_id}: {suite.error or 'it was cancelled'}", "SUITE_NOT_FINISHED")


async def _answer_waiting(driver: Driver, suite_id: str, answering: dict[str, Task]) -> None:
    if not driver.has_parts:
        return
    for run_id in [run_id for run_id, task in answering.items() if task.done()]:
        answering.pop(run_id).result()
    waiting = {"state": RUN_STATE_WAITING, "labels": {"lineval.suite": suite_id}}
    async for each in _runs.runs(driver.connection, waiting):
        # A fork keeps its parent's labels.
        if each.id not in answering and not each.parent_run_id:
            answering[each.id] = driver.connection.transport.spawn(driver.answer(each.id))


async def _progress(connection: Connection, suite_id: str) -> rpc.SuiteProgress | None:
    """Takes the first report of a watch, since GetSuite would work out every figure."""
    stream = connection.suites.WatchSuite(rpc.WatchSuiteRequest(suite_id=suite_id))
    try:
        first: rpc.WatchSuiteResponse = await connection.transport.receive(stream)
        return first.suite.progress
    except UnavailableError:
        return None  # The call that runs the suite decides how long to wait for the server.
    finally:
        await connection.transport.hang_up(stream)


def _show_progress(progress: rpc.SuiteProgress) -> None:
    cost = f", ${progress.usage.cost_usd:.2f}" if progress.usage.HasField("cost_usd") else ""
    line = f"\r{progress.done} of {progress.total} runs done, {progress.failed} failed{cost}"
    print(line, end="", file=sys.stderr, flush=True)


async def _give_scores(connection: Connection, suite_id: str, scorers: Mapping[str, AsyncScorer]) -> None:
    if not scorers:
        return
    async with aclosing(_export(connection, rpc.ExportSuiteRequest(suite_id=suite_id, awaiting_client=True))) as runs:
        async for result in runs:
            request = rpc.SetScoresRequest(suite_id=suite_id, run_id=result.run_id)
            for score in result.scores:
                if score.error_reason == "AWAITING_CLIENT" and score.scorer in scorers:
                    request.scores.append(await _score(connection, score.scorer, scorers[score.scorer], result))
            await connection.call(connection.suites.SetScores, request)


async def _score(connection: Connection, name: str, scorer: AsyncScorer, result: SampleResult) -> SampleScore:
    try:
        given = await connection.transport.result(scorer(parse(SampleResult, result)))
        value, detail = given if isinstance(given, tuple) else (given, "")
        # float() would also take a text such as "1".
        if isinstance(value, str) or not isinstance(value, SupportsFloat) or not math.isfinite(value):
            raise TypeError(f"a score is a finite number or a bool, not {value!r:.100}")
        return SampleScore(scorer=name, value=float(value), detail=valid(str(detail)))
    except Exception as error:
        return SampleScore(scorer=name, error=valid(f"{type(error).__name__}: {error}"))


async def _export(connection: Connection, request: rpc.ExportSuiteRequest) -> AsyncGenerator[SampleResult, None]:
    stream, pieces = connection.suites.ExportSuite(request), []
    try:
        while (reply := await connection.transport.receive(stream)) is not None:
            pieces.append(reply.piece)
            if reply.last:
                yield SampleResult.FromString(b"".join(pieces))
                pieces = []
    finally:
        await connection.transport.hang_up(stream)


async def report(connection: Connection, suite_id: str) -> SuiteReport:
    reply = await connection.call(connection.suites.GetSuite, rpc.GetSuiteRequest(suite_id=suite_id))
    runs = [result async for result in _export(connection, rpc.ExportSuiteRequest(suite_id=suite_id))]
    return SuiteReport(reply.suite, reply.spec, reply.result, runs)


async def compare(connection: Connection, fields: Mapping[str, Any]) -> rpc.CompareSuitesResponse:
    request = parse(rpc.CompareSuitesRequest, fields)
    reply: rpc.CompareSuitesResponse = await connection.call(connection.suites.CompareSuites, request)
    return reply
