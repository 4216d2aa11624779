"""A session's private network, and the proxy that asks host by host."""

import hashlib
import json
import os
import re
import socket
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from harness import Editor, call, interop, need, need_sandbox, registries, say, wait_for
from harness.internet import Handler, Internet
from harness.registries import PRIVATE, packed, repository

PORT = 18_473
SERVER = f"{sys.executable} -u -m http.server {PORT} --bind"


@pytest.fixture
def internet(world):
    need("curl")
    internet = Internet(world)
    world.write(internet.folder / "page", "from outside")
    return internet


def serve(world, thread, address="127.0.0.1"):
    world.write("page", "from the job")
    thread.bash(f"{SERVER} {address}", run_in_background=True)
    return thread.do(call("job_output", job_id=1, wait_for="Serving|Error"))


def test_a_jobs_server_answers_the_next_command(world, sandboxed):
    thread = sandboxed()
    status = serve(world, thread)
    if sandboxed.provider == "landlock":
        assert "For both the server and its client, set `sandbox_permissions`" in status
    else:
        assert f"It listens on localhost:{PORT}." in status
        assert thread.bash(f"curl -sS localhost:{PORT}/page") == "from the job"
    assert not thread.editor.questions()


def test_another_session_does_not_reach_it(world, begin):
    need_sandbox("bubblewrap")
    first = begin("auto")
    serve(world, first)
    result = begin("auto", first.editor).bash(f"curl -sS localhost:{PORT}/page 2>&1 | tail -1")
    assert "from the job" not in result
    assert "its localhost has this session's jobs" in result


def test_a_subagent_reaches_it(world, begin):
    need_sandbox("bubblewrap")
    thread = begin("auto")
    serve(world, thread)
    task = call("subagent", description="Check", prompt="Check it")
    world.model.script(
        task, call("bash", command=f"curl -s localhost:{PORT}/page"), *[say("Ok")] * 2
    )
    thread.editor.prompt(thread.id, "Go")
    assert world.model.requests[-2].results[-1] == "from the job"


def test_a_job_that_does_not_listen_says_so(begin):
    need_sandbox("bubblewrap")
    thread = begin("auto")
    thread.bash("touch a")  # after which a job starts before its call has returned
    thread.bash("touch a; echo begun; sleep 60", run_in_background=True)
    status = thread.do(call("job_output", job_id=1, wait_for="begun"))
    assert status.endswith("Running. It listens on no port.")


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_the_user_opens_a_server_after_one_question(world, begin, address):
    need_sandbox("bubblewrap")
    thread = begin("auto")
    serve(world, thread, address)
    assert "did not allow" in thread.do(call("forward_port", port=PORT))
    assert "http://" not in thread.editor.text()
    thread.do(call("forward_port", port=PORT), "allow_once")
    assert thread.asked == [f"Forward port {PORT}"]
    [link] = re.findall("<(http://.*?)>", thread.editor.text())
    assert build_opener(ProxyHandler({})).open(f"{link}/page").read() == b"from the job"
    assert link in thread.type(f"/forward {PORT}")


def test_a_port_that_nobody_listens_on_is_not_forwarded(begin):
    assert "Nothing listens on port 9" in begin("auto").type("/forward 9")


def test_jobs_shows_the_user_no_words_that_are_meant_for_the_model(world, begin):
    need_sandbox("bubblewrap")
    thread = begin("auto")
    serve(world, thread)
    listing = thread.type("/jobs")
    assert f"`/forward {PORT}`" in listing
    assert "forward_port" not in listing


def test_a_forward_outlasts_more_connections_than_the_agent_has_descriptors(world, begin):
    need_sandbox("bubblewrap")
    limited = ["bash", "-c", 'ulimit -n 256; exec "$@"', "-"]
    editor = world.start(kind=lambda command, *rest: Editor([*limited, *command], *rest))
    editor.initialize()
    thread = begin("auto", editor)
    serve(world, thread)
    [link] = re.findall("<(http://.*?)>", thread.type(f"/forward {PORT}"))
    with ExitStack() as connections:
        for _ in range(180):
            address = ("127.0.0.1", int(link.rpartition(":")[2]))
            connections.enter_context(socket.create_connection(address))
        assert thread.bash("echo still here") == "still here"
    assert build_opener(ProxyHandler({})).open(f"{link}/page").read() == b"from the job"


@pytest.fixture
def users_server(world):
    """Starts a server on the machine's own loopback, and gives its port."""

    def start():
        folder = world.write(world.root / "own/page", "from the user").parent
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        world.enter_context(server)
        world.callback(server.shutdown)
        return server.server_port

    return start


def test_one_question_opens_one_port_of_the_users_for_the_session(sandboxed, users_server):
    port, other, thread = users_server(), users_server(), sandboxed()
    assert thread.bash(f"curl -sS localhost:{port}/page", "allow_once") == "from the user"
    assert thread.asked == [f"Let this session reach your localhost:{port}?"]
    assert thread.bash(f"curl -sS 127.0.0.1:{port}/page") == "from the user"
    assert not thread.asked
    refused = thread.bash(f"curl -sS localhost:{other}/page")
    assert refused.startswith("curl: (")
    assert f"kept it from the user's localhost:{other}" in refused
    assert len(thread.asked) == 1
    thread.mode("read-only")
    assert "from the user" not in thread.bash(f"curl -sS localhost:{port}/page")
    thread.editor.request("session/close", sessionId=thread.id)


def test_a_port_that_only_a_script_knows_is_asked_about_too(world, sandboxed, users_server):
    world.write("test.sh", f"curl -sS localhost:{users_server()}/page")
    thread = sandboxed()
    result = thread.bash("sh test.sh", "allow_once")
    if sandboxed.provider == "landlock":
        assert "Run it again" in result
        result = thread.bash("sh test.sh")
    assert result == "from the user"


def test_a_job_can_serve_on_a_port_that_the_user_has_too(world, begin, users_server):
    need_sandbox("bubblewrap")
    port, thread = users_server(), begin("auto")
    world.write("page", "from the job")
    thread.bash("touch a")
    thread.bash(SERVER.replace(str(PORT), str(port)) + " 127.0.0.1", run_in_background=True)
    thread.do(call("job_output", job_id=1, wait_for="Serving|Error"))
    assert thread.bash(f"curl -sS localhost:{port}/page") == "from the job"
    assert not thread.editor.questions()


def test_the_first_connection_to_a_host_asks_while_the_command_waits(world, internet, sandboxed):
    world.configure(PRIVATE)
    thread = sandboxed()
    line = "curl -sS https://registry.test/page http://registry.test/page"
    assert thread.bash(line, "allow_once") == "from outside" * 2
    assert thread.asked == [f"`{line[:30]}…` wants to reach registry.test"]
    assert internet.seen[0] == "CONNECT registry.test:443"  # at the user's own proxy


def test_with_no_proxy_of_the_users_it_connects_by_itself(world, internet, begin):
    del world.env["HTTP_PROXY"], world.env["HTTPS_PROXY"]
    world.configure(PRIVATE)
    line = f"curl -sS {internet.https}/page; curl -sS -d sent {internet.http}"
    assert begin("auto").bash(line, "allow_once") == "from outsidegot sent"


def test_always_is_the_same_grant_as_for_web_fetch(world, internet, begin):
    world.configure(PRIVATE)
    thread = begin("auto")
    thread.bash("curl -sS http://registry.test/page", "allow_always")
    assert thread.always == "Always allow requests to `registry.test`, in this workspace"
    assert thread.bash("curl -sS https://registry.test/page") == "from outside"
    assert [card["name"] for card in world.log(thread.id, "tool/call")].count("network") == 1
    thread.do(call("web_fetch", url="http://registry.test/page"))
    assert len(thread.editor.questions()) == 1


def test_a_refusal_fails_at_once_and_the_model_hears_why(world, internet, begin):
    world.configure(PRIVATE)
    thread = begin("auto")
    result = thread.bash("npm view thing --registry https://registry.test >/dev/null 2>&1 | tail")
    assert "did not let it reach registry.test. The user did not allow this" in result
    assert len(thread.asked) == 1
    assert not internet.seen


def test_the_rules_for_hosts_apply(world, internet, begin):
    world.configure('[permissions]\nallow.hosts = ["*.test"]\ndeny.hosts = ["bad.test"]')
    world.configure(PRIVATE)
    thread = begin("auto")
    assert thread.bash("curl -sS http://good.test/page") == "from outside"
    assert "deny rule" in thread.bash("curl -sS https://BAD.test./page")
    assert not thread.editor.questions()


def test_a_private_address_stays_closed_whatever_the_user_answers(internet, begin):
    result = begin("auto").bash(f"curl -sS {internet.http}/page {internet.https}", "allow_once")
    assert "on this machine or a private network" in result
    assert not internet.seen


@pytest.mark.parametrize("preset", ["small", "minimal"])
def test_private_hosts_hold_in_a_preset_without_web_fetch(world, internet, begin, preset):
    need_sandbox("bubblewrap")
    del world.env["HTTP_PROXY"], world.env["HTTPS_PROXY"]
    world.configure(PRIVATE)
    thread = begin("auto", world.launch("--preset", preset))
    assert "from outside" in thread.bash(f"curl -sS {internet.http}/page", "allow_once")


def test_read_only_mode_has_no_proxy(world, internet, begin):
    world.configure(PRIVATE)
    thread = begin("read-only")
    assert "from outside" not in thread.bash(f"curl -sS {internet.http}/page", "allow_once")
    assert not thread.asked


def test_the_time_limit_stands_still_while_the_user_thinks(world, internet, begin):
    world.configure(PRIVATE)

    def slowly(_):
        time.sleep(4.5)
        return "allow_once"

    line = "curl -sS http://registry.test/page"
    assert begin("auto").bash(line, slowly, timeoutMs=4000) == "from outside"


def test_a_job_asks_too_and_its_refusal_reaches_the_model(world, internet, begin):
    world.configure(PRIVATE)
    thread = begin("auto")
    job = "until [ -e go ]; do sleep 0.1; done; curl -s https://registry.test"
    thread.bash(job, run_in_background=True)
    world.write("go", "")
    assert wait_for(lambda: "Exit status" in thread.editor.text())
    world.turn(thread.editor, thread.id)
    assert "did not let it reach registry.test" in world.model.requests[-1].text


def test_a_subagent_with_only_a_shell_can_ask_for_a_host(world, internet, begin):
    world.configure(PRIVATE)
    world.write(".claude/agents/sh.md", "---\nname: sh\ndescription: Runs\ntools: Bash\n---\nRun.")
    thread = begin("auto")
    task = call("subagent", agent="sh", description="Fetch", prompt="Fetch it")
    fetch = call("bash", command="curl -s http://registry.test/page")
    world.model.script(task, fetch, say("Ok"), say("Ok"))
    thread.editor.prompt(thread.id, "Go")
    assert world.model.requests[-2].results[-1] == "from outside"


def for_python(world, served):
    registries.wheel(world, served)
    return "install -q --target lib --index-url http://registry.test dep"


def pip(world, served):
    install = for_python(world, served)
    return f"pip --isolated {install} --trusted-host registry.test; python lib/dep.py"


def uv(world, served):
    return f"uv pip {for_python(world, served)} --python {sys.executable} && python lib/dep.py"


def npm(world, served):
    registries.npm_package(world, served)
    world.write("package.json", "{}")
    return "npm install dep --no-audit --registry http://registry.test && node node_modules/dep"


def cargo(world, served):
    world.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    files = {"Cargo.toml": package.format("dep"), "src/lib.rs": "pub const N: u8 = 6 * 7;"}
    crate = packed("tar", {f"dep-1.0.0/{name}": text for name, text in files.items()})
    world.write(served / "crates/dep/1.0.0/download", crate)
    world.write(served / "index/config.json", '{"dl": "http://registry.test/crates"}')
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    world.write(served / "index/3/d/dep", json.dumps(entry))
    # Debian's cargo is too old for an index over plain HTTP, so this one is a repository.
    repository(served / "index")
    registry = '[registries.own]\nindex = "https://registry.test/index/.git"'
    world.write(".cargo/config.toml", f"{registry}\n[net]\ngit-fetch-with-cli = true")
    dependency = '[dependencies]\ndep = { version = "1", registry = "own" }'
    world.write("Cargo.toml", package.format("app") + dependency)
    world.write("src/main.rs", 'fn main() { println!("{}", dep::N) }')
    return "cargo run -q"


def cargo_with_shared_downloads(world, served):
    (world.user_home / ".cargo/registry").mkdir(parents=True)
    cargo(world, served)
    return "cargo fetch && echo 42"


def go(world, served):
    files = {"go.mod": "module example.test/dep\n", "dep.go": "package dep\nconst N = 6 * 7"}
    place = served / "example.test/dep/@v"
    named = {f"example.test/dep@v1.0.0/{name}": text for name, text in files.items()}
    world.write(place / "v1.0.0.zip", packed("zip", named))
    world.write(place / "v1.0.0.mod", files["go.mod"])
    world.write(place / "v1.0.0.info", '{"Version": "v1.0.0"}')
    world.write("go.mod", "module app\nrequire example.test/dep v1.0.0\n")
    world.write(
        "main.go", 'package main\nimport "example.test/dep"\nfunc main() { println(dep.N) }'
    )
    world.env |= {"GOPROXY": "http://registry.test", "GOSUMDB": "off"}
    return "go run -mod=mod -modcacherw ."


def git_over_https(world, served):
    repository(world.write(served / "project/answer", "42").parent)
    return "git clone -q https://registry.test/project/.git copy && cat copy/answer"


@pytest.mark.parametrize(
    "client", [pip, uv, git_over_https, *interop(npm, cargo, cargo_with_shared_downloads, go)]
)
def test_package_managers_work_through_the_proxy(world, internet, begin, client):
    need(client.__name__.partition("_")[0])
    need_sandbox()
    world.configure(PRIVATE)
    line = client(world, internet.folder)
    thread = begin("auto")
    assert thread.bash(line, "allow_once").endswith("42")
    assert [title.rpartition(" ")[2] for title in thread.asked] == ["registry.test"]
