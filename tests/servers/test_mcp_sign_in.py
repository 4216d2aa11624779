"""OAuth for MCP, against a server and an issuer on the official SDK."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import call, wait_for
from harness.sign_in import get, log_in

COUNT = call("mcp__vault__count")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def callback_port():
    return free_port()


@pytest.fixture(scope="module")
def running(tmp_path_factory, callback_port):
    folder = tmp_path_factory.mktemp("vault")
    port = free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    script = Path(__file__).with_name("mcp_guarded.py")
    command = [sys.executable, script, str(port), str(callback_port)]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            assert wait_for(listening, 60)
            yield folder, f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def vault(world, running):
    """The folder whose files steer the server."""
    folder, address = running
    for file in folder.iterdir():
        file.unlink()
    (folder / "events").touch()
    world.env["BROWSER"] = "true"
    world.configure(f'[mcp.vault]\nurl = "{address}/mcp"')
    return folder


def events(vault):
    return (vault / "events").read_text().splitlines()


def state(editor, session):
    """What `/mcp` says once no server is starting."""

    def listed():
        before = len(editor.text())
        editor.prompt(session, "/mcp")
        return editor.text()[before:]

    assert wait_for(lambda: "starting" not in listed(), 60)
    return listed()


def sign_in(editor, session, more=""):
    before = len(editor.text())
    turn = editor.start_prompt(session, f"/mcp login vault {more}")
    assert wait_for(lambda: "press Stop" in editor.text()[before:]), editor.text()
    get(get(re.search("<(http.*)>", editor.text()[before:])[1]).headers["location"])
    turn.result(60)


def signed_in(world):
    editor, session = world.open()
    state(editor, session)
    sign_in(editor, session)
    assert "`vault` has 2 tools" in state(editor, session)
    return editor, session


def test_a_session_names_a_needed_sign_in_and_takes_up_one_from_the_terminal(world, vault):
    editor, session = world.open()
    assert "needs a sign-in: type `/mcp login vault`" in state(editor, session)
    world.turn(editor, session)
    assert not events(vault) and "Sign in at" not in editor.text()

    assert log_in(world, "vault")[0] == 0
    state(editor, session)
    assert world.turn(editor, session, COUNT) == ["42 coins"]
    assert world.run("logout").returncode == 0
    assert events(vault) == ["granted read", "revoked"]


def test_an_app_that_was_registered_in_advance(world, vault, callback_port):
    app = f'client_id = "known", client_secret = "the-apps-secret", callback_port = {callback_port}'
    world.configure(f"oauth = {{ {app} }}")
    status, said = log_in(
        world, "vault", lambda back, _: get(back.replace("localhost", "127.0.0.1"))
    )
    assert status == 0, said
    assert events(vault) == ["granted read"]


def test_a_refusal_stores_nothing(world, vault):
    (vault / "refuse").touch()
    status, said = log_in(world, "mcp:vault")
    assert status and "refused: access_denied" in said
    assert not (world.home / "credentials.json").exists()


def test_a_server_cannot_ask_for_another_servers_token(world, vault):
    (vault / "foreign").touch()
    assert "which is another server" in world.run("login", "vault").stderr


def test_two_processes_share_one_renewal_until_the_sign_in_ends(world, vault):
    first, second = signed_in(world), world.open()
    state(*second)
    (vault / "expire").touch()
    assert world.turn(*first, COUNT) == world.turn(*second, COUNT) == ["42 coins"]
    assert events(vault).count("renewed") == 1

    (vault / "ended").touch()
    (vault / "expire").touch()
    assert "needs a sign-in" in world.turn(*second, COUNT)[0]


def test_a_wider_scope_is_added_to_the_first_and_signing_out_revokes(world, vault):
    editor, session = signed_in(world)
    spend = call("mcp__vault__spend")
    assert "needs wider access" in world.turn(editor, session, spend)[0]
    sign_in(editor, session)
    state(editor, session)
    assert world.turn(editor, session, spend) == ["Spent"]

    editor.prompt(session, "/mcp logout vault")
    assert "needs a sign-in" in state(editor, session)
    assert events(vault) == ["granted read", "granted read write", "revoked"]


def test_the_same_name_at_another_address_gets_no_token(world, vault, running):
    assert log_in(world, "vault")[0] == 0
    editor = world.launch()
    other = {"type": "http", "name": "vault", "url": f"{running[1]}/other", "headers": []}
    state(editor, editor.new_session(mcpServers=[other]))
    assert set(events(vault)[1:]) == {"other got None"}


def test_another_issuer_is_shown_and_can_be_accepted(world, vault):
    (vault / "renamed").touch()
    editor, session = world.open()
    state(editor, session)
    editor.prompt(session, "/mcp login vault")
    issuer = re.search(r"type `/mcp login vault (\S+)`", editor.text())[1]
    assert issuer.startswith("http://127.0.0.1:1") and not events(vault)
    sign_in(editor, session, issuer)
    assert "`vault` has 2 tools" in state(editor, session)
