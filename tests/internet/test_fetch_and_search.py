"""Fetching and searching, against a site of the test's own on loopback."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import anyio
import httpx2
import pytest

from dsh_acp.lib.addresses import send_pinned
from harness import call
from harness.world import KEY

PAGE = """<html><head><meta charset="iso-8859-1"><title>Menu</title><script>track()</script></head>
<h1>Café</h1><p>See <a href="/prices">the prices</a>.</p><pre>a_b = 1</pre></html>"""
SEARCHED = {
    "content": [
        {"type": "server_tool_use", "name": "web_search"},
        {
            "type": "web_search_tool_result",
            "content": [{"type": "web_search_result", "url": "https://a.test", "title": "A"}],
        },
        {
            "type": "text",
            "text": "PROSE",
            "citations": [{"url": "https://a.test", "cited_text": "Q"}],
        },
    ],
    "usage": {"input_tokens": 700, "output_tokens": 9},
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.headers["host"], self.path))
        url = urlsplit(self.path)
        match url.path:
            case "/page":
                self.answer(PAGE.encode("latin-1"), "text/html")
            case "/to":
                self.answer(status=302, location=url.query or self.path)
            case "/big":
                self.answer(b"word " * 2**20)
            case "/deep":
                self.answer(b"<div>" * 3000 + b"Bottom", "text/html")
            case "/zip":
                self.answer(b"PK", "application/zip")
            case "/slow":
                time.sleep(5)
            case "/search" if (query := parse_qs(url.query))["q"] != ["forbidden"]:
                hit = {"url": "https://b.test", "title": "B", "content": f"On {query['q'][0]}"}
                self.answer(json.dumps({"results": [hit]}).encode(), "application/json")
            case _:
                self.answer(status=403)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, self.headers["x-api-key"], body["tools"][0]["type"]))
        self.answer(json.dumps(SEARCHED).encode(), "application/json")

    def answer(self, body=b"", kind="text/plain", status=200, **headers):
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen, server.handle_error = [], lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_fetch_gives_markdown_within_limits_and_each_host_asks(
    world, site, looks_the_same_after_a_load
):
    world.configure('[plugins.web-fetch]\nprivate_hosts = ["localhost"]')
    here, port = f"http://localhost:{site.server_port}", site.server_port
    editor, session = world.open()
    editor.answer = lambda _: "allow_always"
    paths = ("to?/page", "big", "deep", "zip", "missing", "to", f"to?http://127.0.0.1:{port}/page")
    page, big, deep, zip, missing, circle, private, file = world.turn(
        editor,
        session,
        *(call("web_fetch", url=f"{here}/{path}") for path in paths),
        call("web_fetch", url=world.write("a.txt", "text").as_uri()),
    )
    assert page == f"Menu\n\n# Café\n\nSee [the prices]({here}/prices).\n\n```\na_b = 1\n```"
    assert big.endswith("(Cut after 2 MB.)") and deep == "Bottom" and "only text" in zip
    assert "403" in missing and "more than 10 times" in circle
    assert "private network" in private and "Only http" in file
    first, second = map(str, editor.questions())
    assert "`localhost`" in first and "`127.0.0.1`" in second
    assert {host for host, _ in site.seen} == {f"localhost:{port}"}

    world.configure("seconds = 0.2")
    editor = looks_the_same_after_a_load(editor, session)
    [slow] = world.turn(editor, session, call("web_fetch", url=f"{here}/slow"))
    assert "not read in 0.2 s" in slow


def test_this_machine_is_refused_however_it_is_spelled_even_with_full_access(world, site):
    editor, session = world.open("--mode", "full-access")
    hosts = ("localhost", "LOCALHOST", "127.0.0.1", "127.1", "2130706433", "[::ffff:127.0.0.1]")
    fetches = (call("web_fetch", url=f"http://{host}:{site.server_port}/page") for host in hosts)
    assert all("private network" in result for result in world.turn(editor, session, *fetches))
    assert not site.seen


@pytest.mark.parametrize("addresses", [["127.0.0.1"], ["127.0.0.2", "127.0.0.1"]])
def test_a_request_goes_to_the_address_that_was_checked_under_its_own_name(site, addresses):
    name = f"checked.invalid:{site.server_port}"

    async def send():
        async with httpx2.AsyncClient(trust_env=False) as client:
            request = httpx2.Request("GET", f"http://{name}/page")
            return await send_pinned(SimpleNamespace(client=lambda: client), request, addresses)

    with socket.socket() as refusing:  # bound, and not listening
        refusing.bind(("127.0.0.2", site.server_port))
        response = anyio.run(send)
    assert response.is_success and site.seen == [(name, "/page")]


def test_search_is_offered_only_with_a_provider_and_both_give_sources(world, site):
    url = f"http://127.0.0.1:{site.server_port}"
    editor, session = world.open()
    world.turn(editor, session)
    assert "web_search" not in world.model.requests[-1].tool_names  # the key is for a gateway

    world.env["DEEPSEEK_SEARCH_BASE_URL"] = url
    editor, session = world.open()
    [found] = world.turn(editor, session, call("web_search", queries=["tea"]))
    assert found == "tea:\n- A <https://a.test> Q" and "127.0.0.1" in str(editor.questions())
    assert site.seen == [("/v1/messages", KEY, "web_search_20250305")]
    assert {"input": 700, "output": 9, "aside": True} in world.log(session, "request/usage")

    world.configure(f'[plugins.searxng]\nurl = "{url}/"')
    session = editor.new_session()
    [found] = world.turn(editor, session, call("web_search", queries=["a&b=c", "forbidden"]))
    assert "- B <https://b.test> On a&b=c" in found and "search.formats" in found
