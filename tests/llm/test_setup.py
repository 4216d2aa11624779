"""Finding a provider: keys, local servers, prices, headers, proxies and certificates."""

import json
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from functools import partial
from urllib.request import getproxies

import httpx2
import pytest

from dsh_acp.kernel import Failure
from dsh_acp.seams.credentials import Pick
from dsh_acp.seams.providers import Price
from dsh_plugins.system.credentials import CredentialFile
from dsh_plugins.system.http.client import proxy_for
from harness import AgentError, need, say, wait_for
from harness.model import chat_frame

KNOWN = 'models = ["any"]\ncontext_window = 99_000\nprice = { input = 1, cached = 1, output = 1 }'


def test_a_login_elsewhere_takes_effect_at_once(world):
    del world.env["DEEPSEEK_API_KEY"]
    editor, path = world.launch(), world.home / "credentials.json"
    with pytest.raises(AgentError, match="dsh-acp login"):
        editor.new_session()
    credentials = CredentialFile(path)
    credentials.store("deepseek", "sk-first\n")
    assert path.stat().st_mode & 0o777 == 0o600
    session = editor.new_session()
    credentials.store("deepseek", "sk-second")
    world.turn(editor, session)
    assert world.model.requests[-1].headers["authorization"] == "Bearer sk-second"
    credentials.forget("deepseek")
    with pytest.raises(AgentError, match="DEEPSEEK_API_KEY"):
        editor.prompt(session, "Go")

    world.model.models = [{"id": "big", "max_model_len": 50_000}, {"id": "small"}]
    credentials.pick(Pick("vllm/big", world.model.url))
    session = editor.new_session()
    assert wait_for(lambda: "vllm/small" in json.dumps(editor.updates("config_option_update")))
    world.turn(editor, session)
    assert world.log(session, "request/usage") == [{"input": 1000, "output": 20, "window": 50_000}]


def test_the_environment_wins_and_a_damaged_file_is_kept(tmp_path, monkeypatch):
    credentials = CredentialFile(path := tmp_path / "credentials.json")
    credentials.store("my-own", "stored")
    monkeypatch.setenv("MY_OWN_API_KEY", "given")
    assert credentials.key("my-own") == "given"
    for text, problem in [("{", "Fix or delete"), ('{"version": 2}', "newer")]:
        path.write_text(text)
        with pytest.raises(Failure, match=problem):
            credentials.store("other", "key")
        assert path.read_text() == text


def test_azure_style_headers_and_a_price_of_ones_own(world):
    world.env["AZURE_API_KEY"] = "azure-key"
    world.configure(f"""
model = "azure/my-deployment"
[providers.azure]
api = "responses"
base_url = "{world.model.url}/?api-version=preview"
key_header = "api-key"
headers = {{ X-Team = "blue" }}
price = {{ input = 2, cached = 0.5, output = 10 }}
""")
    editor, session = world.open()
    world.model.script(say("Hi", cached=600))
    editor.prompt(session, "Go")
    [request] = world.model.requests
    assert request.path == "/v1/responses?api-version=preview"
    assert (request.headers["api-key"], request.headers["x-team"]) == ("azure-key", "blue")
    assert "authorization" not in request.headers
    assert world.log(session, "request/usage")[0]["cost"] == pytest.approx(0.0013)


def test_prices_follow_the_hour_and_the_length(monkeypatch):
    flash = Price(0.15, 0.003, 0.6, peak_hours=(1, 2, 3, 6, 7, 8, 9))
    sol = Price(2, 0.1, 10, 2.5, long_context=272_000)
    for moment, cost in [("Mon 07", 1.5), ("Mon 04", 0.75), ("Sat 07", 0.75)]:
        now = time.strptime(moment, "%a %H")
        monkeypatch.setattr(time, "gmtime", lambda now=now: now)
        assert flash.of(10**6, 0, 0, 10**6) == pytest.approx(cost)
    assert sol.of(200_000, 0, 100_000, 0) == pytest.approx(0.45)
    assert sol.of(300_000, 0, 0, 100_000) == pytest.approx(2.7)


class Socks(socketserver.StreamRequestHandler):
    """Notes the host that is asked for, and answers in its place. It connects to nothing."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.server.hosts.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
        self.wfile.write(b"\5\0\0\1\0\0\0\0\0\0")
        length = 0
        while (line := self.rfile.readline().lower()).strip():
            length = int(line[15:]) if line.startswith(b"content-length:") else length
        self.rfile.read(length)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")
        self.wfile.write(chat_frame({"content": "Hello"}, "stop"))


def test_a_socks_proxy_is_used_except_for_loopback(world):
    proxy = world.enter_context(socketserver.TCPServer(("127.0.0.1", 0), Socks))
    proxy.hosts = []
    threading.Thread(target=proxy.handle_request, daemon=True).start()
    world.env["ALL_PROXY"] = f"socks://127.0.0.1:{proxy.server_address[1]}"
    world.env["NO_PROXY"] = "fd00::/8, 10.0.0.0/8,.corp"
    world.configure(f'[providers.far]\nbase_url = "http://model.localhost/v1"\n{KNOWN}')
    editor, session = world.open()
    world.turn(editor, session)
    assert proxy.hosts == []
    editor.choose(session, "model", "far/any")
    assert editor.prompt(session, "Go") == "end_turn"
    assert proxy.hosts == [b"model.localhost"]


def test_no_proxy_takes_names_and_ranges(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", "fd00::/8, 10.0.0.0/8,.corp")
    route = partial(proxy_for, proxies=getproxies())  # which only decides, and connects to nothing
    for host in ("10.1.2.3", "[fd00::1]", "git.corp", "localhost:1"):
        assert route(httpx2.URL(f"https://{host}/")) == ""
    assert route(httpx2.URL("https://model.invalid/")) == "http://proxy.invalid:3128"


def test_a_private_certificate_and_a_stopped_server_are_explained(world):
    pem = world.root / "server.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([need("openssl"), *request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    accept = world.model.get_request
    world.model.get_request = lambda: (tls.wrap_socket(accept()[0], server_side=True), "")
    world.env["DEEPSEEK_BASE_URL"] = world.model.url.replace("http:", "https:")
    deaf = world.enter_context(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    world.env["OLLAMA_BASE_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"

    editor, session = world.open()
    with pytest.raises(AgentError, match="set SSL_CERT_FILE"):
        editor.prompt(session, "Go")
    editor.choose(session, "model", "ollama/any")
    with pytest.raises(AgentError, match="Start the server"):
        editor.prompt(session, "Go")
    world.env["SSL_CERT_FILE"] = str(pem)
    world.turn(*world.open())
