"""The page's server, without a browser: what a client is given."""

import json
import re
import signal
import subprocess
import sys

import httpx2
import pytest

from dsh_acp.seams.store import Header, NoSuchSession
from dsh_plugins.sessions.jsonl import JsonlStore
from harness import call, say
from harness.web import Served

HELLO = {"id": 1, "method": "initialize", "params": {"protocolVersion": 1}}


def test_a_port_that_is_taken_is_named(world):
    assert "Choose another" in world.run("web", "--port", Served(world).port).stderr


def test_a_socket_speaks_acp_a_message_to_a_frame_and_outlives_a_bad_one(world):
    with Served(world).socket("/acp") as socket:
        socket.send("nonsense")
        assert "not JSON" in socket.recv(20)
        socket.send(json.dumps(HELLO, indent=2))
        assert json.loads(socket.recv(20))["result"]["agentInfo"]["name"] == "dsh-acp"


def test_ctrl_c_ends_it_quietly_with_a_page_open(world):
    served = Served(world)
    with served.socket("/acp") as socket:
        socket.send(json.dumps(HELLO))
        socket.recv(20)
        served.process.send_signal(signal.SIGINT)
        assert served.process.communicate(timeout=20)[1] == ""
    assert served.process.returncode == 130


def test_the_token_stays_out_of_the_diagnostics(world):
    served = Served(world)
    httpx2.get(f"{served.origin}/sessions?token={served.token}", trust_env=False)
    with served.socket("/acp") as socket:
        socket.send("nonsense")
        socket.recv(20)
    served.stop()
    assert served.token not in (world.home / "diagnostics.log").read_text()


def test_a_log_is_followed_while_an_editor_holds_it(world):
    world.write("a.txt", "one\n")
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, call("read", file_path="a.txt"), prompt="Read </script><!-- it")
    with Served(world).socket(f"/sessions/{session}/log") as socket:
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


def test_an_export_is_as_private_as_the_log(world):
    editor, session = world.open()
    world.turn(editor, session)
    world.write("old.md", "").chmod(0o644)
    for name in ("new.html", "old.md"):
        world.run("sessions", "export", session, "-o", name)
        assert (world.workspace / name).stat().st_mode & 0o777 == 0o600
