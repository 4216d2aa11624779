"""An MCP server on the official SDK, with prompts, questions and as many tools as it is told."""

import sys
from typing import Annotated, Literal

from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, ElicitationResult, ListRoots, Resolve
from mcp.shared.exceptions import UrlElicitationRequiredError
from pydantic import BaseModel

server = MCPServer("desk", log_level="ERROR")
pages = []


class Order(BaseModel):
    size: Literal["small", "large"]
    wrapped: bool


class Name(BaseModel):
    name: str


def ask_order() -> Elicit[Order]:
    return Elicit("Which one?", Order)


def ask_name() -> Elicit[Name]:
    return Elicit("Who is it for?", Name)


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def order(answer: Annotated[ElicitationResult[Order], Resolve(ask_order)]) -> str:
    return str(answer.data) if answer.action == "accept" else answer.action


@server.tool()
def label(answer: Annotated[ElicitationResult[Name], Resolve(ask_name)]) -> str:
    return answer.data.name if answer.action == "accept" else answer.action


@server.tool()
async def pay(ctx: Context) -> str:
    """It asks by a request of its own, as servers did before the revision of July 2026."""
    return (await ctx.elicit_url("Pay here", "http://127.0.0.1:1/pay", "payment")).action


@server.tool()
def connect() -> str:
    """It refuses the first call, until the user has been to a page."""
    pages.append("http://127.0.0.1:1/connect")
    if len(pages) == 1:
        page = types.ElicitRequestURLParams(message="Connect", url=pages[0], elicitation_id="c")
        raise UrlElicitationRequiredError([page])
    return "Connected."


@server.tool()
def where(found: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> str:
    return " ".join(str(root.uri) for root in found.roots)


@server.tool()
def find() -> types.CallToolResult:
    summary = types.TextContent(type="text", text="Found 1 result.")
    return types.CallToolResult(content=[summary], structured_content={"id": 7, "title": "Clay"})


@server.prompt()
def review(file: str, focus: str = "style") -> str:
    """Review a file"""
    return f"Review {file} for {focus}."


def report(account: str, year: int = 2000) -> str:
    return f"{account} in {year}"


for number in range(int(sys.argv[1])):
    description = f"Gets report {number} of an account. {'It is thorough. ' * 20}"
    server.add_tool(report, name=f"get_account_report_{number}", description=description)
server.run("stdio")
