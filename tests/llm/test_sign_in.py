"""Signing in, staying signed in and signing out, against a strict server on loopback."""

import json
import sys
from pathlib import Path

import pytest

from harness import AgentError, Reply, call, say, wait_for
from harness.model import WIRES, frame
from harness.sign_in import PLAN, SCOPES, SignInServer, get, log_in

EXAMPLE = Path(__file__).parents[2] / "plugins/examples/acme_provider.py"
AUTH_REQUIRED = -32000


@pytest.fixture
def server(world):
    server = world.model = world.enter_context(SignInServer())
    world.callback(server.shutdown)
    del world.env["DEEPSEEK_API_KEY"]
    world.env |= {"CHATGPT_BASE_URL": server.url, "OPENROUTER_BASE_URL": server.url}
    world.env["BROWSER"] = "false"
    for name in ("chatgpt", "openrouter"):
        world.configure(f'[plugins.sign-in-{name}]\nissuer = "{server.issuer}"')
        world.configure(f"[providers.{name}]\ncontext_window = 99_000\nmax_output = 9_000")
    world.configure("[plugins.retry]\nfirst_delay = 0.001")
    yield server
    assert server.refusals == []


@pytest.fixture
def signed_in(world, server):
    status, said = log_in(world, "chatgpt")
    assert status == 0, said
    return said


def stored(world):
    file = world.home / "credentials.json"
    return json.loads(file.read_text())["keys"] if file.exists() else {}


def let_expire(world):
    file = world.home / "credentials.json"
    content = json.loads(file.read_text())
    tokens = json.loads(content["keys"]["chatgpt:oauth"]) | {"expires_at": 1}
    content["keys"]["chatgpt:oauth"] = json.dumps(tokens)
    file.write_text(json.dumps(content))


def test_a_chatgpt_plan_pays_for_a_turn_and_no_token_leaks(world, server, signed_in):
    assert "You're using your ChatGPT plan" in signed_in
    assert "New threads use chatgpt/gpt-6.2-sol" in signed_in
    world.write("a.txt", "alpha")
    editor, session = world.open()
    server.script(call("read", file_path="a.txt"), say("Done."))
    assert editor.prompt(session, "Go") == "end_turn"
    assert "alpha" in server.requests[-1].text
    assert world.log(session, "request/usage")[0]["cost"] == 0
    assert (world.home / "credentials.json").stat().st_mode & 0o777 == 0o600
    seen = signed_in + world.log_file(session).read_text() + editor.stderr() + str(editor.received)
    assert not [secret for secret in server.issued if secret in seen]


def test_over_ssh_the_address_is_pasted(world, server):
    status, said = log_in(
        world, "chatgpt", lambda address, terminal: terminal.write(f" {address} \r\n")
    )
    assert status == 0 and "Ready" in said


def test_an_answer_with_another_state_is_ignored(world, server):
    def come_back(address, _):
        assert get(address.replace("state=", "state=x")).status_code == 400
        assert get(address).status_code == 200

    assert log_in(world, "chatgpt", come_back)[0] == 0


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("user_refuses", True, "was refused: access_denied"),
        ("granted", SCOPES - {PLAN}, "did not let dsh-acp use your ChatGPT plan"),
        ("signer", "someone else", "ID token is not valid"),
        ("claims", {"nonce": "of another attempt"}, "ID token is not valid"),
        ("claims", {"aud": "another app"}, "ID token is not valid"),
    ],
)
def test_a_refused_or_forged_sign_in_stores_nothing(world, server, setting, value, message):
    setattr(server, setting, value)
    status, said = log_in(world, "chatgpt")
    assert status == 1 and message in said
    assert stored(world) == {}


def test_two_processes_renew_an_expired_token_once(world, server, signed_in):
    agents = [world.open(), world.open()]
    server.token_delay = 1
    let_expire(world)
    turns = [editor.start_prompt(session, "Go") for editor, session in agents]
    assert [turn.result(60)["stopReason"] for turn in turns] == ["end_turn"] * 2
    assert server.renewals == 1


def test_stop_during_a_renewal_does_not_lose_the_token(world, server, signed_in):
    editor, session = world.open()
    server.token_delay = 1
    let_expire(world)
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: server.renewals)
    editor.cancel(session)
    assert turn.result(60)["stopReason"] == "cancelled"
    assert editor.prompt(session, "Go") == "end_turn"


def test_a_refused_token_is_renewed(world, server, signed_in):
    editor, session = world.open()
    server.access.clear()
    assert editor.prompt(session, "Go") == "end_turn"
    assert server.renewals == 1


def test_an_outage_keeps_the_tokens(world, server, signed_in):
    editor, session = world.open()
    let_expire(world)
    server.token_status = 503
    with pytest.raises(AgentError, match=r"answered 503.*/retry"):
        editor.prompt(session, "Go")
    server.token_status = 200
    assert editor.prompt(session, "/retry") == "end_turn"
    assert len(server.requests) == 1


def test_a_revoked_sign_in_is_made_again_with_the_same_registration(world, server, signed_in):
    editor, session = world.open()
    server.end_all()
    with pytest.raises(AgentError, match=r"revoked.*dsh-acp login chatgpt") as refused:
        editor.prompt(session, "Go")
    assert refused.value.code == AUTH_REQUIRED and stored(world) == {}
    assert log_in(world, "chatgpt")[0] == 0
    assert editor.prompt(session, "/retry") == "end_turn"
    assert len(server.clients) == len(server.hosts) == 1


def test_the_plans_limit_is_not_retried(world, server, signed_in):
    editor, session = world.open()
    error = {"code": "subscription_sharing_usage_limit_exceeded", "message": "Limit"}
    server.script(Reply(status=429, error={"error": error}))
    with pytest.raises(AgentError, match=r"chatgpt\.com/settings/usage"):
        editor.prompt(session, "Go")
    assert len(server.requests) == 1


def test_logout_revokes(world, server, signed_in):
    assert world.run("logout", "ChatGPT").returncode == 0
    assert not server.refresh and stored(world) == {}


def test_an_editor_without_a_terminal_signs_in_and_out(world, server):
    browser = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
    world.env["BROWSER"] = f"'{sys.executable}' '{world.write('browser.py', browser)}' %s"
    editor = world.start()
    offered = [method["id"] for method in editor.initialize()["authMethods"]]
    assert offered == ["login", "openrouter", "chatgpt"]
    editor.request("authenticate", methodId="chatgpt")
    assert editor.prompt(editor.new_session(), "Go") == "end_turn"
    editor.request("logout")
    assert not server.refresh and stored(world) == {}


def test_an_editor_without_a_browser_is_sent_to_the_terminal(world, server):
    with pytest.raises(AgentError, match="No browser could be opened"):
        world.launch().request("authenticate", methodId="openrouter")


def test_openrouter_gives_a_key_that_works_until_it_is_deleted(world, server):
    status, said = log_in(world, "openrouter", typed="\n")
    assert status == 0 and "openrouter/openrouter/auto" in said
    editor, session = world.open()
    assert editor.prompt(session, "Go") == "end_turn"
    server.end_all()
    with pytest.raises(AgentError, match="dsh-acp login openrouter"):
        editor.prompt(session, "Go")


def test_openrouter_still_takes_a_pasted_key(world, server):
    server.access.add("sk-or-pasted")
    assert world.run("login", "openrouter", input="sk-or-pasted\n").returncode == 0
    assert stored(world) == {"openrouter": "sk-or-pasted"}


def test_openrouter_refuses_a_code_that_has_expired(world, server):
    def come_back_late(address, _):
        server.codes.clear()
        get(address)

    status, said = log_in(world, "openrouter", come_back_late, typed="\n")
    assert status == 1 and "Invalid code" in said and stored(world) == {}


def test_openrouter_stores_nothing_if_the_user_refuses(world, server):
    server.user_refuses = True
    status, said = log_in(world, "openrouter", typed="\n")
    assert status == 1 and "refused" in said and stored(world) == {}


def test_the_example_adds_a_provider_with_its_own_wire_and_sign_in(world, server, monkeypatch):
    def generate(reply):
        yield from (frame({"say": text}) for text in reply.text)
        yield from (frame({"call": name, "with": arguments}) for name, arguments in reply.calls)
        yield frame({"read": 100, "wrote": 5})

    monkeypatch.setitem(WIRES, "generate", generate)
    replies = iter([call("read", file_path="a.txt"), say("It says alpha.")])
    monkeypatch.setattr("harness.model.Model.next_reply", lambda *_: next(replies))
    world.write("a.txt", "alpha")
    world.configure(f'[plugins.acme]\nuse = "{EXAMPLE}"\nurl = "{server.issuer}"')
    world.env["ACME_BASE_URL"] = server.url
    assert " acme\n" in world.run("login").stdout
    assert log_in(world, "acme")[0] == 0

    editor = world.launch()
    opened = editor.request("session/new", cwd=str(world.workspace), mcpServers=[])
    assert '"currentValue": "acme/rocket-1"' in json.dumps(opened)
    assert editor.prompt(opened["sessionId"], "Go") == "end_turn"
    assert editor.cards()[0]["status"] == "completed" and "It says alpha." in editor.text()
    assert world.run("logout").returncode == 0 and not server.refresh
