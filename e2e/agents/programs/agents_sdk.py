"""An agent of the OpenAI Agents SDK. Usage: whole|streamed REQUEST."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, function_tool


def read(path: str) -> str:
    """Reads a file."""
    return Path(path).read_text()


async def main(way: str, request: str) -> None:
    agent = Agent(name="reader", instructions="You are a careful agent.", model="m", tools=[function_tool(read)])
    if way == "streamed":
        result = Runner.run_streamed(agent, request, max_turns=100)
        async for _ in result.stream_events():
            pass
        print(result.final_output)
    else:
        print((await Runner.run(agent, request, max_turns=100)).final_output)


asyncio.run(main(*sys.argv[1:]))
