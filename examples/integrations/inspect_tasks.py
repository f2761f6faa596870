"""Two Inspect AI tasks: one runs a lineval spec, and one compacts an agent's history."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.tool import Tool, tool
from lineval.inspect import CompactionDistance, run_spec


@task
def guess() -> Task:
    question = "Guess my number, from 1 to 100."
    return Task(
        dataset=[Sample(question, target=n, metadata={"secret": n}) for n in ("7", "37")],
        solver=run_spec(Path(__file__).with_name("guess.yaml")),
        scorer=match(numeric=True),
    )


@tool
def open_drawer() -> Tool:
    async def execute(number: int) -> str:
        """Lists what a drawer holds.

        Args:
            number: The drawer, from 1 to 20.
        """
        things = [f"receipt {number}-{i} for a tin of paint" for i in range(30)]
        if number == 14:
            things[11] = "a brass key"
        return "\n".join([f"Drawer {number} holds:", *things])

    return execute


@task
def search() -> Task:
    return Task(
        dataset=[Sample("Which drawer has the key? Submit its number.", target="14")],
        solver=react(tools=[open_drawer()], compaction=CompactionDistance(threshold=3000)),
        scorer=match(numeric=True),
        message_limit=80,
    )
