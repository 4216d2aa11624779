"""MCP, against servers that are built on the official SDK."""

import json
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import alive, call, wait_for
from harness.internet import Internet


def as_acp(name, entry):
    return {"name": name, "env": [], **entry}


def ready(editor, session, name):
    """On a busy machine a server may need more than the first prompt waits."""
    assert wait_for(lambda: editor.prompt(session, "/mcp") and f"`{name}` has" in editor.text(), 60)


def test_a_silent_server_holds_up_nothing_and_failed_and_slow_ones_are_named(world, server):
    servers = [
        as_acp("silent", {"command": "sleep", "args": ["600"]}),
        as_acp("broken", {"command": "sh", "args": ["-c", "echo No licence >&2; exit 1"]}),
        as_acp("missing", {"command": "no-such-program", "args": []}),
        as_acp("slow", server() | {"env": [{"name": "GATED", "value": "1"}]}),
    ]
    editor = world.launch()
    session = editor.new_session(mcpServers=servers)  # neither has answered, and one never will
    world.turn(editor, session)
    assert "`silent` is still starting" in editor.text()
    assert "`slow` is still starting" in editor.text()

    def named():
        world.turn(editor, session)
        return "`broken` failed" in editor.text() and "`missing` failed" in editor.text()

    assert wait_for(named)
    assert "status 1: `No licence`" in editor.text() and "cannot be run" in editor.text()

    world.write("gate", "")
    assert wait_for(lambda: named() and "mcp__slow__add" in world.model.requests[-1].tool_names)
    huge, total, _ = world.turn(
        editor,
        session,
        call("mcp__slow__long", size=33 * 2**20),
        call("mcp__slow__add", a=1, b=2),
        call("mcp__slow__die"),
    )
    assert "over 32 MB" in huge and total == "3"
    assert wait_for(lambda: named() and "`slow` failed: it exited with status 3" in editor.text())
    assert "mcp__slow__add" not in world.model.requests[-1].tool_names
    assert editor.text().count("`broken` failed") == 1

    children = editor.family()[1:]
    sleeping = [pid for pid in children if "sleep" in Path(f"/proc/{pid}/comm").read_text()]
    editor.request("session/close", sessionId=session)
    assert sleeping and wait_for(lambda: not any(map(alive, sleeping)))


def test_the_first_prompt_waits_for_a_server_that_takes_two_seconds(world, server):
    entry = "\n".join(f"{key} = {json.dumps(value)}" for key, value in server().items())
    world.configure(f'[mcp.slow]\n{entry}\nenv.GATED = "1"')
    editor, session = world.open()
    assert wait_for((world.workspace / "at the gate").exists, 60)
    threading.Timer(2, world.write, ("gate", "")).start()
    assert world.turn(editor, session, call("mcp__slow__add", a=1, b=2)) == ["3"]
    assert editor.text() == "Done."

    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    ready(editor, session, "slow")
    assert world.turn(editor, session, call("mcp__slow__add", a=2, b=2)) == ["4"]
    assert not world.log(session, "prefix/reset")


@pytest.mark.parametrize(
    ("transport", "type", "path"), [("streamable-http", "http", "mcp"), ("sse", "sse", "sse")]
)
def test_http_servers_from_the_editor(world, server, transport, type, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    entry = server(transport, str(port))
    process = world.enter_context(subprocess.Popen([entry["command"], *entry["args"]]))
    world.callback(process.kill)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    assert wait_for(listening)
    url, headers = f"http://127.0.0.1:{port}", [{"name": "X-Team", "value": "a"}]
    servers = [
        {"type": type, "name": "shop", "url": f"{url}/{path}", "headers": headers},
        {"type": type, "name": "lost", "url": f"{url}/nowhere", "headers": []},
    ]
    editor = world.launch()
    session = editor.new_session(mcpServers=servers)
    ready(editor, session, "shop")
    assert world.turn(editor, session, call("mcp__shop__add", a=2, b=3)) == ["5"]
    assert "`lost` failed: its `url` answered with status 404" in editor.text()
    process.kill()
    process.wait()
    [lost] = world.turn(editor, session, call("mcp__shop__add", a=2, b=3))
    assert lost.startswith("The MCP call failed: ")


def test_doctor_names_a_server_that_cannot_work(world):
    world.configure('[mcp.odd]\ntype = "carrier pigeon"\n[mcp.off]\nenabled = false')
    report = world.run("doctor").stdout
    assert "warn mcp: The MCP server `odd` is skipped" in report and "`off`" not in report


def test_a_server_is_reached_through_the_same_proxy_as_the_model(world):
    internet = Internet(world)
    world.env["HTTP_PROXY"] = internet.http.removeprefix("http://")
    server = {"type": "http", "name": "shop", "url": "http://shop.invalid/mcp", "headers": []}
    editor = world.launch()
    session = editor.new_session(mcpServers=[server])
    editor.prompt(session, "/mcp")
    assert wait_for(lambda: "POST http://shop.invalid/mcp" in internet.seen)
