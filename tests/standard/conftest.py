import json
import sys
from pathlib import Path

import pytest


@pytest.fixture
def server():
    """An entry for the test's own MCP server, as `.mcp.json` has it."""
    script = str(Path(__file__).with_name("mcp_server.py"))
    return lambda *arguments: {"command": sys.executable, "args": [script, *arguments]}


@pytest.fixture
def told(world):
    """What the latest request said outside its tool results."""

    def text():
        history = world.model.requests[-1].history
        said = (m["content"] for m in history if m["role"] == "user")
        return "\n".join(c if isinstance(c, str) else json.dumps(c) for c in said)

    return text
