"""Runs the example suites as their headers say. The figures follow from the stand-in's schedule of mistakes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def run_example(name, *flags):
    """Returns each figure by its variant, scorer, reduction and group."""
    path = f"examples/suites/{name}.yaml"
    assert len((ROOT / path).read_text(encoding="utf-8").splitlines()) < 40
    # The examples call python3, which must be the one that has the openai package.
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    argv = [sys.executable, "examples/suites/offline.py", "lineval", "suite", path, "--json", "--max-failed=0", *flags]
    ran = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)
    assert ran.returncode == 0 and "warning" not in ran.stderr, ran.stderr
    return {
        (variant["name"], score["scorer"], figure.get("reduce", "mean"), figure.get("group", "")): figure["value"].get(
            "mean", 0
        )
        for variant in json.loads(ran.stdout)["variants"]
        for score in variant["scores"]
        for figure in (score, *score.get("figures", []))
    }


def test_mt_bench_grades_by_category_with_the_models_that_are_named(tmp_path):
    calls = tmp_path / "calls.jsonl"
    figures = run_example("mt-bench", "--model=writer", "--judge-model=critic", f"--record={calls}")
    assert [figures["default", "grade", "mean", group] for group in ("writing", "math", "reasoning")] == [7, 3, 3]
    recorded = calls.read_text(encoding="utf-8")
    assert '"writer"' in recorded and '"critic"' in recorded and "gpt-4o" not in recorded


def test_humaneval_gives_pass_at_k_with_and_without_repair():
    figures = run_example("humaneval")
    # Of five first tries at the four problems, 5, 3, 1 and 0 are right. All but the last are then repaired.
    assert figures["default", "at_once", "pass@1", ""] == pytest.approx(9 / 20)
    assert figures["default", "at_once", "pass@5", ""] == figures["default", "repaired", "pass@1", ""] == 0.75


def test_tau_checks_the_final_state():
    figures = run_example("tau", "--user-model=customer")
    # One task is right in three tries of four, so in one of the four ways to choose three.
    assert figures["default", "state", "pass^3", ""] == pytest.approx((1 + 1 + 1 / 4) / 3)
    assert figures["default", "actions", "mean", ""] == 1


def test_an_agent_on_the_openai_sdk_runs_under_each_strategy_and_budget():
    figures = run_example("agent", "--model=reader", "--limit=1")
    for strategy in ("window", "mask", "distance"):
        for budget in (600, 1000):
            assert figures[f"{strategy},token_budget={budget}", "read_all", "mean", ""] == 1
    # The stand-in knows the code only while its prompt shows it.
    assert figures["window,token_budget=600", "includes", "mean", ""] == 0
    assert figures["distance,token_budget=1000", "includes", "mean", ""] == 1
