"""An MCP server on the official SDK. Its arguments are a transport and a port."""

import io
import os
import sys
import time
from pathlib import Path

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image

server = MCPServer("shop", instructions="Prices are in euros.", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="who.am-i")
def who() -> str:
    return f"{os.getpid()} {os.environ.get('SHOP')} {os.environ.get('DEEPSEEK_API_KEY')}"


@server.tool()
def picture() -> Image:
    from PIL import Image as Pillow

    Pillow.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    return Image(data=data.getvalue(), format="png")


@server.tool(structured_output=False)
def long(size: int) -> str:
    return "x" * size


@server.tool()
async def hang() -> str:
    try:
        Path("hanging").touch()
        await anyio.sleep_forever()
    finally:
        Path("cancelled").touch()


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await ctx.notify_tools_changed()
    return "grown"


@server.tool()
def die() -> str:
    os._exit(3)


@server.resource("shop://hours", description="Opening hours")
def hours() -> str:
    return "Nine to five"


if len(sys.argv) > 1:
    server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
else:
    while "GATED" in os.environ and not Path("gate").exists():
        Path("at the gate").touch()
        time.sleep(0.02)
    print("A banner, which is not JSON", flush=True)
    server.run("stdio")
