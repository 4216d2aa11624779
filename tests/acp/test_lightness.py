"""What keeps the agent light. The figures themselves come from the benchmarks."""

import json

from harness import say, wait_for

HEAVY = {
    *("httpx", "httpcore", "truststore", "structlog", "sqlite3", "yaml", "PIL", "wcmatch"),
    *("mcp", "pydantic", "pygls", "lsprotocol", "pydantic_monty", "markdownify", "jsonschema"),
    *("tree_sitter", "starlette", "uvicorn", "e2b", "importlib.metadata", "dsh_acp.acp.v2"),
}
CENSUS = """
import json, sys
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened

def apply(ctx):
    @ctx.wrap(Opened)
    async def count(_, next):
        await next()
        (ctx[Session].cwd / "modules.json").write_text(json.dumps(list(sys.modules)))
"""
FLOOD = """
from dsh_acp.seams.agent import Stream
from dsh_acp.seams.events import Chunk
from dsh_acp.seams.session import Session

def apply(ctx):
    @ctx.wrap(Stream)
    async def flood(_, next):
        for _ in range(400):
            await ctx[Session].stream(Chunk("x" * 10_000))
        return await next()
"""


def test_opening_a_session_loads_no_heavy_module(world):
    world.plugin("census", CENSUS)
    world.open()
    loaded = set(json.loads((world.workspace / "modules.json").read_text()))
    assert "dsh_plugins.tools.shell" in loaded
    assert not loaded & HEAVY


def test_an_editor_that_stops_reading_holds_the_stream_back(world):
    world.plugin("flood", FLOOD)
    editor, session = world.open()
    world.model.script(say("Done."))
    with editor.not_reading:
        turn = editor.start_prompt(session, "Go")
        assert wait_for(lambda: list(world.home.glob("sessions/*/*.jsonl")))
        assert wait_for(lambda: world.log_file(session).stat().st_size > 200_000)
        assert not wait_for(lambda: world.log_file(session).stat().st_size > 1_500_000, 0.5)
    assert turn.result(60)["stopReason"] == "end_turn"
    assert editor.text().count("x") == 4_000_000
