import os

import pytest
from hypothesis import HealthCheck, settings

from harness import World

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
    parser.addoption("--rewrite-snapshots", action="store_true", help="see `make snapshots`")


@pytest.fixture
def world(tmp_path, pytestconfig):
    with World(tmp_path) as world:
        if row := pytestconfig.getoption("example"):
            world.use_example(row)
        yield world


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
