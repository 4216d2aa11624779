"""Keys that a command prints."""

import pytest

from harness import AgentError, Reply


@pytest.fixture(autouse=True)
def no_key(world):
    del world.env["DEEPSEEK_API_KEY"]


def use(world, command):
    world.configure(f"[providers.deepseek]\nkey_command = '''{command}'''")
    return world.open()


def test_it_runs_once_and_again_when_its_key_is_refused(world):
    runs = world.root / "runs"
    editor, session = use(world, f'echo >> "{runs}"; echo "token-$(grep -c "" "{runs}")"')
    world.turn(editor, session)
    world.turn(editor, session, Reply(status=401))
    sent = [request.headers["authorization"] for request in world.model.requests]
    assert sent == ["Bearer token-1", "Bearer token-1", "Bearer token-2"]


def test_it_gets_secret_variables_and_only_its_first_line_counts(world):
    world.env["VAULT_TOKEN"] = "from-the-environment"
    world.turn(*use(world, r'printf "%s\r\nurl: a note\n" "$VAULT_TOKEN"'))
    assert world.model.requests[0].headers["authorization"] == "Bearer from-the-environment"


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo the vault is locked >&2; exit 3", "status 3: the vault is locked"), ("true", "alone")],
)
def test_a_failure_is_explained(world, command, message):
    editor, session = use(world, command)
    with pytest.raises(AgentError, match=message):
        editor.prompt(session, "Go")


def test_a_workspace_needs_trust_to_set_it(world):
    world.write(".dsh/config.toml", '[providers.deepseek]\nkey_command = "echo the-projects-key"')
    with pytest.raises(AgentError, match="No model is set up"):
        world.open()
    assert world.run("trust", input="y\n").returncode == 0
    world.turn(*world.open())
    assert world.model.requests[0].headers["authorization"] == "Bearer the-projects-key"


@pytest.mark.parametrize("table", ["", "[providers.deepseek]\n"])
def test_a_key_in_the_config_is_pointed_to_login(world, table):
    world.configure(f'{table}api_key = "sk-in-the-config"')
    with pytest.raises(AgentError, match="Remove `api_key`, then run `dsh-acp login`") as refused:
        world.open()
    assert "sk-in-the-config" not in str(refused.value)
