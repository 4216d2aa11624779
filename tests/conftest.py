import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harness import World
from harness.programs import unusual_needs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--example", choices=["loop", "store"], help="replace that row by its example")
    parser.addoption("--no-fork", action="store_true", help="start each agent as an editor does")
    parser.addoption("--rewrite-snapshots", action="store_true", help="see `make snapshots`")


@pytest.fixture
def world(tmp_path, pytestconfig):
    with World(tmp_path, forks=not pytestconfig.getoption("no_fork")) as world:
        if row := pytestconfig.getoption("example"):
            world.use_example(row)
        yield world


@pytest.fixture(autouse=True)
def is_marked_for_what_it_needs(request):
    yield
    needs = sorted(unusual_needs)
    unusual_needs.clear()
    if not any(map(request.node.get_closest_marker, ("interop", "editor", "live", "peers"))):
        assert not needs, "Mark this test `interop`"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing: {report.longrepr}"
    return report


@pytest.fixture
def looks_the_same_after_a_load(world):
    def check(live, session):
        live.crash()
        loaded = world.launch()
        loaded.reopen(session)
        shown = [entry for entry in loaded.view() if entry["sessionUpdate"] != "user_message_chunk"]
        assert loaded.cards() == live.cards()
        assert loaded.text() == live.text()
        assert loaded.footnotes() == live.footnotes()
        assert len(shown) >= len(live.view())
        return loaded

    return check


@pytest.fixture
def opened(world):
    """An editor and its session, in which nothing asks."""
    world.configure('mode = "auto"')
    return world.open()


@pytest.fixture
def server():
    """An entry for the test's own MCP server, as `.mcp.json` has it."""
    script = str(Path(__file__).parent / "servers/mcp_server.py")
    return lambda *arguments: {"command": sys.executable, "args": [script, *arguments]}


@pytest.fixture
def told(world):
    """What the latest request said outside its tool results."""

    def text():
        history = world.model.requests[-1].history
        said = (m["content"] for m in history if m["role"] == "user")
        return "\n".join(c if isinstance(c, str) else json.dumps(c) for c in said)

    return text
