"""Distills a log through `lineval mcp`, and looks up each of its markers. Usage: LINEVAL DATABASE LOG."""

import asyncio
import re
import shlex
import sys
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(lineval: str, database: str, log: str) -> None:
    command = shlex.join(["cat", log])
    server = StdioServerParameters(command=lineval, args=["mcp", "--db", database, "--allow-command", command])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:

        async def call(tool: str, **arguments: Any) -> str:
            result: Any = await session.call_tool(tool, arguments)
            if result.is_error:
                raise RuntimeError(result.content)
            print(result.content[0].text)
            return str(result.content[0].text)

        await session.initialize()
        print("tools:", *(tool.name for tool in (await session.list_tools()).tools))
        (handle,) = re.findall(r"handle (\w+)", await call("distill", command=command, max_lines=5))
        for n in range(1, 41):
            await call("peek", handle=handle, **({"pattern": f"marker{n} "} if n % 2 else {"query": f"marker{n}"}))


asyncio.run(main(*sys.argv[1:]))
