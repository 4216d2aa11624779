"""The page's server, without a browser: who gets in, and what they are given."""

import json
import re
import signal
import subprocess
import sys

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dsh_acp.seams.store import Header, NoSuchSession
from dsh_plugins.sessions.jsonl import JsonlStore
from harness import call, say
from harness.web import Served


def open_socket(served, path, **changes):
    options = {"origin": served.origin, "subprotocols": ["dsh-acp", served.token]} | changes
    return connect(f"ws://{served.host}{path}", proxy=None, max_size=None, **options)


def test_the_token_the_host_and_the_origin_are_checked(world):
    served = Served(world)
    http = world.enter_context(httpx.Client(base_url=served.origin, trust_env=False))
    port = served.host.split(":")[1]
    bearer = {"Authorization": f"Bearer {served.token}"}
    assert served.host.startswith("127.0.0.1:")

    for headers in ({}, {"Origin": served.origin}, {"Host": f"localhost:{port}"}):
        assert http.get("/sessions", headers=bearer | headers).json()["sessions"] == []
    strangers = [
        {"Host": f"example.test:{port}"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]
    for headers in strangers:
        for path in ("/", "/sessions"):
            assert http.get(path, headers=bearer | headers).status_code == 403, headers
    for wrong in (b"", b"Bearer", b"Bearer x", b"Bearer \xe9", f"Bearer {served.token[:-1]}"):
        for path in ("/sessions", "/sessions/a", f"/sessions?token={served.token}"):
            assert http.get(path, headers={"Authorization": wrong}).status_code == 403

    page = http.get("/")
    assert page.status_code == 200 and served.token not in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert page.headers["Referrer-Policy"] == "no-referrer"
    assert http.get("/static/%2e%2e/guard.py").status_code == 404
    assert "no session `a`" in http.get("/sessions/a", headers=bearer).text

    for path in ("/acp", "/sessions/a/log"):
        for changes in (
            {"origin": "http://example.test"},
            {"origin": None},
            {"subprotocols": ["dsh-acp", "x"]},
            {"subprotocols": None},
        ):
            with pytest.raises(InvalidStatus, match="403"), open_socket(served, path, **changes):
                pass
    handshake = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Protocol": f"dsh-acp, {served.token}",
    }
    for host, status in ((served.host, 101), (f"example.test:{port}", 403)):
        named = handshake | {"Host": host, "Origin": f"http://{host}"}
        with http.stream("GET", "/acp", headers=named) as response:
            assert response.status_code == status

    assert "Choose another" in world.run("web", "--port", port).stderr
    with open_socket(served, "/acp") as socket:
        socket.send("nonsense")
        assert "not JSON" in socket.recv(20)
        hello = {"id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
        socket.send(json.dumps(hello, indent=2))
        assert json.loads(socket.recv(20))["result"]["agentInfo"]["name"] == "dsh-acp"
        served.process.send_signal(signal.SIGINT)
        assert served.process.communicate(timeout=20)[1] == ""
    assert served.process.returncode == 130
    assert served.token not in (world.home / "diagnostics.log").read_text()


@pytest.mark.interop
def test_a_log_is_followed_while_an_editor_holds_it(world):
    world.write("a.txt", "one\n")
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, call("read", file_path="a.txt"), prompt="Read </script><!-- it")
    with open_socket(Served(world), f"/sessions/{session}/log") as socket:
        lines = []

        def read_a_turn():
            start = len(lines)
            while "turn/end" not in [line["type"] for line in lines[start:]]:
                [batch] = json.loads(socket.recv(20))
                lines.extend(batch["lines"])

        read_a_turn()
        world.turn(editor, session, prompt="Forget this")
        read_a_turn()
        editor.prompt(session, "/rewind 2 conversation")
        read_a_turn()
        world.model.script(say("A", "B"))
        editor.prompt(session, "Again")
        read_a_turn()

    numbers = [line["seq"] for line in lines]
    assert numbers == sorted(set(numbers))
    requests = [line["data"] for line in lines if line["type"] == "request/sent"]
    messages = []
    for request, received in zip(requests, world.model.requests, strict=True):
        messages[request["kept"] :] = request["added"]
        system, *history = received.history
        assert request["verified"] and system["content"] == requests[0]["prefix"]["system"]
        rebuilt = [part["text"] for message in messages for part in message.get("content", ())]
        assert all(json.dumps(text)[1:-1] in json.dumps(history) for text in rebuilt)
        assert ("Forget this" in rebuilt) == ("Forget this" in received.text)
    assert len(requests) == 4 and requests[-1]["kept"] and "prefix" not in requests[-1]

    exported = world.run("sessions", "export", session).stdout
    [log] = re.findall(r'id="log">([^<]*)</script>', exported)
    assert "Read </script><!-- it" in json.dumps(json.loads(log))


def test_following_reads_only_whole_new_lines(tmp_path):
    store, header = JsonlStore(tmp_path / "sessions"), Header(1, "a", str(tmp_path), 0)
    store.create(header).close()
    path, news = store.folder(header).with_suffix(".jsonl"), store.follow("a")
    assert next(news) == []
    with path.open("ab", buffering=0) as file:
        file.write(b'{"seq":0}\n{"seq"')
        assert next(news) == [{"seq": 0}]
        file.write(b":1}\n")
    path.write_bytes(path.read_bytes().replace(b'{"seq":0}', b"not again"))
    assert (next(news), next(news)) == ([{"seq": 1}], [])
    path.unlink()
    with pytest.raises(NoSuchSession):
        next(news)


def test_without_the_extra_the_command_says_how_to_get_it(world):
    program = "import sys; sys.modules['uvicorn'] = None; from dsh_acp.cli import main; main()"
    command = [sys.executable, "-c", program, "web"]
    done = subprocess.run(command, env=world.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "missing: uvicorn" in done.stderr and "[web]" in done.stderr


@pytest.mark.interop
def test_an_export_is_as_private_as_the_log(world):
    editor, session = world.open()
    world.turn(editor, session)
    world.write("old.md", "").chmod(0o644)
    for name in ("new.html", "old.md"):
        world.run("sessions", "export", session, "-o", name)
        assert (world.workspace / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.interop
def test_a_config_that_names_the_former_module_still_serves_the_page(world):
    world.configure('[plugins.web-page]\nuse = "dsh_plugins.sessions.web"\nscope = "process"')
    assert httpx.get(Served(world).origin, trust_env=False).status_code == 200
