"""`dsh-acp config` prints no key, wherever in a setting it stands."""

import pytest

from dsh_acp.cli.masking import masked


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("mcp.a.args", ["--api-key", "hunter2"]),
        ("mcp.a.args", ["--token=hunter2"]),
        ("mcp.a.args", ["-e", "GITHUB_TOKEN=hunter2"]),
        ("mcp.a.args", ["--header", "X-Team: hunter2"]),
        ("mcp.a.args", ["Authorization: Bearer hunter2"]),
        ("mcp.a.args", ["--config", '{"apiKey": "hunter2"}']),
        ("mcp.a.args", ["postgres://me:hunter2@db/x"]),
        ("mcp.a.args", ["sk-hunter2-0123456789abcdef"]),
        ("agents.a.command", "agent --password hunter2"),
        ("mcp.a.url", "https://example.org/mcp?api_key=hunter2&x=1"),
        ("servers", [{"token": "hunter2"}]),
        ("api_keys", ["hunter2"]),
    ],
)
def test_a_key_is_hidden(setting, value):
    assert "hunter2" not in str(masked(setting, value))


def test_other_arguments_are_shown():
    words = ["-y", "@modelcontextprotocol/server-sequential-thinking", "--port", "8080"]
    assert masked("mcp.a.args", words) == words


def test_the_command_hides_a_key_in_a_list_of_arguments(world):
    world.configure('[mcp.a]\ncommand = "server"\nargs = ["--api-key", "hunter2", "-v"]')
    assert '["--api-key", "(hidden)", "-v"]' in world.run("config").stdout
