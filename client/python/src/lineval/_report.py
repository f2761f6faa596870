"""A suite's results, as messages and as tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from google.protobuf.json_format import MessageToDict

from .v1.run_pb2 import RunState, StopReason, Usage
from .v1.suite_pb2 import Estimate, Figure, SampleResult, SuiteResult, SuiteSpec
from .v1.suite_service_pb2 import Suite

if TYPE_CHECKING:
    import pandas

_PLAIN_FIELDS = ("sample_id", "variant", "epoch", "run_id", "input", "target", "answer", "output", "no_answer")
_LATER_FIELDS = ("error", "error_reason", "steps", "seconds", "prompt_tokens", "workspace")


@dataclass(frozen=True, repr=False)
class SuiteReport:
    """A suite as it stood when it was read."""

    suite: Suite
    spec: SuiteSpec
    result: SuiteResult
    """The figures, by variant."""
    runs: list[SampleResult]
    """The runs that are done, whole, by sample, variant and epoch."""

    @property
    def id(self) -> str:
        return self.suite.id

    def __repr__(self) -> str:
        means = [
            f"{variant.name}.{score.scorer}={score.value.mean:.3g}"
            for variant in self.result.variants
            for score in variant.scores
            if score.HasField("value")
        ]
        return f"<SuiteReport {', '.join([f'{self.id}: {len(self.runs)} runs', *means])}>"

    def to_pandas(self) -> pandas.DataFrame:
        """Returns a row for each run. A score that is missing is NaN, and `error.NAME` says why."""
        import pandas

        return pandas.DataFrame([_run_row(run, self.spec) for run in self.runs])

    def figures(self) -> pandas.DataFrame:
        """Returns a row for each variant, scorer, reduction and group, with its 95% interval."""
        import pandas

        return pandas.DataFrame(_figure_rows(self.result))


def _run_row(run: SampleResult, spec: SuiteSpec) -> dict[str, Any]:
    row = {name: getattr(run, name) for name in _PLAIN_FIELDS}
    given = {score.scorer: score for score in run.scores}
    for scorer in spec.scorers:
        score = given.get(scorer.name)
        scored = score is not None and score.HasField("value")
        row[f"score.{scorer.name}"] = score.value if score and scored else float("nan")
        row[f"passed.{scorer.name}"] = score.passed if score and scored else None
        row[f"detail.{scorer.name}"] = score.detail if score else ""
        row[f"error.{scorer.name}"] = score.error if score else run.error
        if scorer.judge.each_turn:
            row[f"turns.{scorer.name}"] = list(score.turn_values) if score else []
    row["state"] = RunState.Name(run.state).removeprefix("RUN_STATE_")
    row["stop_reason"] = StopReason.Name(run.stop_reason).removeprefix("STOP_REASON_") if run.stop_reason else ""
    row |= {name: getattr(run, name) for name in _LATER_FIELDS}
    row |= _usage_cells("", run.usage) | _usage_cells("scoring_", run.scoring_usage)
    row |= {"targets": list(run.targets), "warnings": list(run.warnings)}
    row["messages"] = [MessageToDict(message) for message in run.messages]
    row["tool_calls"] = [MessageToDict(call, preserving_proto_field_name=True) for call in run.tool_calls]
    return row | {f"vars.{name}": value for name, value in sorted(run.vars.items())}


def _usage_cells(prefix: str, usage: Usage) -> dict[str, Any]:
    cells = {prefix + field.name: getattr(usage, field.name) for field in usage.DESCRIPTOR.fields}
    return cells if usage.HasField("cost_usd") else cells | {f"{prefix}cost_usd": float("nan")}


def _figure_rows(result: SuiteResult) -> Iterator[dict[str, Any]]:
    for variant in result.variants:
        for score in variant.scores:
            for figure in (Figure(reduce="mean", value=score.value, difference=score.difference), *score.figures):
                row = {"variant": variant.name, "scorer": score.scorer}
                row |= {"reduce": figure.reduce, "group_by": figure.group_by, "group": figure.group}
                yield row | _estimate_cells("value", figure.value) | _estimate_cells("difference", figure.difference)


def _estimate_cells(name: str, estimate: Estimate) -> dict[str, Any]:
    ends = {name: estimate.mean, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return (ends if estimate.count else dict.fromkeys(ends, float("nan"))) | {f"{name}_count": estimate.count}
