"""What keeps the agent light. The figures themselves come from the benchmarks."""

import json

HEAVY = {
    *("httpx2", "httpcore2", "truststore", "structlog", "sqlite3", "yaml", "PIL", "wcmatch"),
    *("mcp", "pydantic", "pygls", "lsprotocol", "pydantic_monty", "markdownify", "jsonschema"),
    *("tree_sitter", "starlette", "uvicorn", "e2b", "importlib.metadata", "dsh_acp.acp.v2"),
    "dsh_acp.acp.messages",
}
CENSUS = """
import json, sys
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened

needs = (Session,)

def apply(ctx):
    @ctx.wrap(Opened)
    async def count(_, next):
        await next()
        (ctx[Session].cwd / "modules.json").write_text(json.dumps(list(sys.modules)))
"""


def test_opening_a_session_loads_no_heavy_module(world):
    world.forks = False
    world.plugin("census", CENSUS)
    world.open()
    loaded = set(json.loads((world.workspace / "modules.json").read_text()))
    assert "dsh_plugins.tools.shell" in loaded
    assert not loaded & HEAVY
