"""The handshake, JSON-RPC, errors and signing in."""

import json

import pytest

from harness import wait_for
from harness.conformance import frames, listed, refusal
from harness.version2 import Client


@pytest.fixture(scope="module")
def newcomer(processes):
    """A process that no test lets get past `initialize`."""
    return processes[0].start()


def test_a_request_before_initialize_is_refused(newcomer):
    assert refusal(newcomer, "session/new", cwd=str(newcomer.cwd)).code == -32600
    assert not [frame for frame in frames(newcomer) if "method" in frame]


@pytest.mark.parametrize("version", [None, "2", -1, 65536])
def test_a_malformed_version_is_refused(newcomer, version):
    assert refusal(newcomer, "initialize", protocolVersion=version).code == -32602
    assert refusal(newcomer, "session/list").code == -32600


def test_a_version_that_is_too_old_is_told_what_is_supported(newcomer):
    error = refusal(newcomer, "initialize", protocolVersion=0)
    assert (error.code, error.data) == (-32022, {"requested": 0, "supported": [1, 2]})
    assert refusal(newcomer, "session/new", cwd=str(newcomer.cwd)).code == -32600


def test_a_later_version_gets_the_highest_whatever_its_capabilities(world):
    hello = world.start().request("initialize", protocolVersion=65535, capabilities=42)
    assert (hello["protocolVersion"], hello["info"]["name"]) == (2, "dsh-acp")
    assert hello["capabilities"].keys() == {"session"}


def test_version_1_is_answered_in_its_own_shape(world):
    hello = world.start().initialize(auth={"terminal": True})
    assert hello.keys() == {"protocolVersion", "agentInfo", "agentCapabilities", "authMethods"}
    assert (hello["protocolVersion"], hello["authMethods"][0]["type"]) == (1, "terminal")


def test_initialize_can_be_repeated_only_until_another_request(world):
    client = world.start(kind=Client)
    refusal(client, "initialize")
    assert client.initialize() == client.initialize(future={}, auth={"future": {}})
    refusal(client, "initialize")
    assert refusal(client, "_other").code == -32601
    assert refusal(client, "initialize", protocolVersion=2).code == -32600


@pytest.mark.parametrize(("version", "key"), [(1, "id"), (2, "methodId")])
def test_sign_in_methods_are_distinct_and_need_no_terminal_unless_offered(world, version, key):
    methods = world.start().request("initialize", protocolVersion=version)["authMethods"]
    assert len({method[key] for method in methods}) == len(methods) > 1
    assert all(method.get("type") != "terminal" for method in methods)


def test_signing_in_and_out_can_be_repeated(v1, v2):
    for _ in range(2):
        assert v1.request("authenticate", methodId="login") == v1.request("logout") == {}
        assert v2.request("auth/login", methodId="login") == v2.request("auth/logout") == {}


def test_an_unknown_sign_in_method_is_refused(v2):
    assert refusal(v2, "auth/login", methodId="_other").code == -32602


def test_the_agent_leaves_when_its_input_closes(world):
    editor, _ = world.open()
    editor.process.stdin.close()
    assert editor.process.wait(20) == 0


def test_a_text_id_comes_back(client):
    client.send(id="a-1", method="session/list", params={})
    assert wait_for(lambda: any(frame.get("id") == "a-1" for frame in frames(client)))


def test_no_notification_is_answered(client):
    for method, params in [
        ("session/cancel", {"sessionId": client.new_session(), "_meta": {}}),
        ("session/cancel", {"sessionId": "other"}),
        ("_other", {}),
        ("$/other", {}),
        ("mcp/message", {}),
        ("$/cancel_request", {"requestId": 1}),
        ("$/cancel_request", {"requestId": "never"}),
    ]:
        client.send(method=method, params=params)
    client.new_session()
    responses = [frame for frame in frames(client) if "method" not in frame]
    assert [client.methods.get(frame["id"]) for frame in responses] == ["session/new"] * 2


@pytest.mark.parametrize("batch", [[], [1], [{"jsonrpc": "2.0", "id": "b", "method": "_a"}]])
def test_a_batch_gets_one_error(client, batch):
    client.write(json.dumps(batch).encode())
    listed(client)
    errors = [(frame["id"], frame["error"]["code"]) for frame in frames(client) if "error" in frame]
    assert errors == [(None, -32600)]


@pytest.mark.parametrize("method", ["_a", "session/archive", "session/options", "providers/list"])
def test_a_method_that_is_not_advertised_is_not_found(client, method):
    assert refusal(client, method).code == -32601
