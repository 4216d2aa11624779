"""These tests follow the requirements of agentclientprotocol/acp-tck. Those in one file share a
process for each version of the protocol, and every frame is checked against the schema."""

import pytest

from harness import Editor, World
from harness.version2 import Client


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with World(tmp_path_factory.mktemp("conformance")) as world:
        clients = {"v1": world.start(), "v2": world.start(kind=Client)}
        clients["v1"].initialize(subagents={}, plan={})
        clients["v2"].initialize()
        yield world, clients


@pytest.fixture
def shared(processes):
    """The world of the shared processes."""
    return processes[0]


@pytest.fixture
def lend(processes):
    """Gives a version's client, which shows only what it receives during this test."""
    world, clients = processes
    earlier = {version: client.received for version, client in clients.items()}
    for client in clients.values():
        client.received = []
        client.answer = lambda _: "allow_once"
    yield clients.get
    world.model.script()
    for version, client in clients.items():
        client.received = earlier[version] + client.received


@pytest.fixture(params=["v1", "v2"])
def client(request, lend):
    return lend(request.param)


@pytest.fixture
def v1(lend) -> Editor:
    return lend("v1")


@pytest.fixture
def v2(lend) -> Client:
    return lend("v2")
