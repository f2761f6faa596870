import math
import secrets
import threading

import pandas
import pytest

import lineval

ONCE = {"limits": {"max_steps": 1}}
ROWS = [{"input": word, "target": word.upper(), "size": len(word)} for word in ("a", "bb", "cc", "ddd")]
SHOUT = {"run": {"eval": {"expression": "input.upperAscii()"}, **ONCE}, "scorers": [{"exact": None}]}


def test_a_function_is_the_eval_and_results_become_tables(client, capsys):
    suite = {"run": ONCE, "scorers": [{"exact": None}], "group_by": ["size"], "epochs": 2, "reduce": ["pass^2"]}
    report = client.run_suite(
        suite,
        dataset=pandas.DataFrame(ROWS),
        eval=lambda prompt: prompt.previous.upper().replace("B", "?"),
        scorers={"length": lambda run: (len(run.answer), f"in {len(run.messages)} messages")},
        labels={"commit": "abc"},
    )
    assert "8 of 8 runs done, 0 failed\n" in capsys.readouterr().err
    assert report.suite.labels["commit"] == "abc"
    runs = report.to_pandas()
    assert runs.groupby("vars.size")["score.exact"].mean().to_dict() == {"1": 1, "2": 0.5, "3": 1}
    assert (runs["score.length"].sum(), runs["detail.length"][0]) == (16, "in 2 messages")
    assert runs["messages"][0] == [{"role": "user", "content": "a"}, {"role": "assistant", "content": "A"}]
    figures = report.figures().set_index(["scorer", "reduce", "group"])
    assert list(figures.loc[("exact", "pass^2", "2"), ["value", "value_count"]]) == [0.5, 2]
    assert math.isnan(figures.loc[("exact", "mean", ""), "difference"])


def test_runs_call_the_eval_at_once():
    together = threading.Barrier(len(ROWS), timeout=30)
    with lineval.Client.start() as client:
        report = client.run_suite({"run": ONCE}, dataset=ROWS, eval=lambda _: str(together.wait()), progress=False)
    assert sorted(run.answer for run in report.runs) == ["0", "1", "2", "3"]


def test_a_scorer_that_crashes_or_gives_nonsense_leaves_its_run_unscored(client):
    given = {"A": lambda: 1 / 0, "BB": lambda: "1", "CC": lambda: math.nan, "DDD": lambda: None}
    options = {"dataset": ROWS, "suite_id": secrets.token_hex(4), "progress": False}
    runs = client.run_suite(SHOUT, scorers={"mine": lambda run: given[run.answer]()}, **options).to_pandas()
    assert runs["score.mine"].isna().all()
    assert [error.split(":")[0] for error in runs["error.mine"]] == ["ZeroDivisionError"] + ["TypeError"] * 3

    retried = client.run_suite(SHOUT, scorers={"mine": lambda _: True}, retry_failed=True, **options)
    assert retried.result.variants[0].scores[1].value.mean == 1
    rescored = client.run_suite(SHOUT, scorers={"other": lambda _: 0.25}, rescore=True, **options)
    assert repr(rescored).endswith("4 runs, default.exact=1, default.other=0.25>")


def test_a_suite_goes_on_after_its_eval_raised(client):
    suite, seen = {"run": ONCE, "scorers": [{"exact": None}]}, []
    options = {"dataset": ROWS, "suite_id": secrets.token_hex(4), "progress": seen.append}
    with pytest.raises(ZeroDivisionError) as raised:
        client.run_suite(suite, eval=lambda _: 1 / 0, **options)
    assert options["suite_id"] in raised.value.__notes__[-1]
    assert client.suite_report(options["suite_id"]).runs == []
    report = client.run_suite(suite, eval=lambda prompt: prompt.previous.upper(), **options)
    assert (report.result.variants[0].scores[0].value.mean, seen[-1].done) == (1, 4)


def test_a_file_finds_its_data_and_long_texts_come_back_whole(client, tmp_path):
    long = "é " * 1_500_000
    (tmp_path / "data.csv").write_text(f"input,target,note\na,A,{long}\nb,b,\n", encoding="utf-8")
    (tmp_path / "suite.yaml").write_text("""
run: {eval: {expression: input}, limits: {max_steps: 1}, input: unused}
dataset: {path: data.csv}
matrix: {eval.expression: [input, input.upperAscii()]}
scorers: [exact: ]
""")
    with pytest.warns(UserWarning, match="run.input: is not used"):
        report = client.run_suite(tmp_path / "suite.yaml", progress=False)
    assert report.runs[0].vars["note"] == long
    first, second = (variant.name for variant in report.result.variants)
    compared = client.compare(report.id, report.id, baseline_variant=first, variant=second)
    assert [(flip.sample_id, flip.fixed) for flip in compared.flips] == [("1", True), ("2", False)]

    with pytest.raises(lineval.InvalidArgumentError, match='line 2: no value for the field "target"'):
        client.run_suite(SHOUT, dataset=[ROWS[0], {"input": "b", "target": pandas.NA}])
