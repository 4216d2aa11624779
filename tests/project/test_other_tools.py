"""Monorepos, several roots, and the set-up of other tools."""

import json
import sys
from pathlib import Path

import pytest

from harness import call, say
from harness.git import git

SERVER = [sys.executable, str(Path(__file__).parents[1] / "servers/mcp_server.py")]
ENTRY = {"command": SERVER[0], "args": SERVER[1:]}
BOM_AND_CRLF = pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["", "from Windows"]
)


def hook(line, event="UserPromptSubmit"):
    return {"hooks": {event: [{"hooks": [{"command": line}]}]}}


def answer(editor, session, command):
    before = len(editor.text())
    editor.prompt(session, command)
    return editor.text()[before:]


@pytest.fixture
def api(world):
    """A session in a subfolder of a repository."""
    git(world.workspace, "init", "-q")
    folder = world.write("services/api/a.txt", "a\n").parent

    def open_it():
        editor = world.launch("--mode", "auto")
        return editor, editor.new_session(cwd=str(folder))

    return open_it


def test_the_roots_hooks_settings_and_config_apply_in_a_subfolder_once_trusted(world, api):
    settings = hook('echo "ran in $PWD for $CLAUDE_PROJECT_DIR"') | {"env": {"COLOUR": "teal"}}
    world.write(".claude/settings.json", json.dumps(settings))
    world.write(".dsh/config.toml", 'permissions.deny.reads = ["./services/api/a.txt"]')
    editor, session = api()
    read, echo = call("read", file_path="a.txt"), call("bash", command="echo x$COLOUR")
    denied, colour = world.turn(editor, session, read, echo)
    assert ("deny rule" in denied, colour) == (True, "x")
    status = answer(editor, session, "/status")
    assert "`../../.claude/settings.json` (its allow rules and variables, hooks) is not" in status
    editor.prompt(session, "/trust")
    assert world.turn(editor, session, echo) == ["xteal"]
    assert f"ran in {world.workspace} for {world.workspace}" in world.model.requests[-1].text


def test_a_deny_rule_of_the_root_counts_its_path_from_there(world, api):
    world.write(".claude/settings.json", '{"permissions": {"deny": ["Read(/services/api/a.txt)"]}}')
    assert "deny rule" in world.turn(*api(), call("read", file_path="a.txt"))[0]


def test_another_tools_new_file_does_not_stop_what_was_trusted(world):
    world.write(".claude/settings.json", json.dumps(hook("echo still here")))
    editor, session = world.open()
    editor.prompt(session, "/trust")
    world.write(".cursor/mcp.json", json.dumps({"mcpServers": {"shop": ENTRY}}))
    world.turn(editor, session)
    assert "still here" in world.model.requests[-1].text
    assert "Those in `.cursor/mcp.json` need /trust" in answer(editor, session, "/mcp")


def test_claude_config_dir_takes_the_place_of_the_usual_folder(world):
    folder = world.root / "claude"
    world.env["CLAUDE_CONFIG_DIR"] = str(folder)
    world.write(folder / "settings.json", json.dumps(hook("echo from the hook")))
    world.write(folder / "CLAUDE.md", "Be brief.")
    world.write(folder / "commands/hello.md", "Say hello.")
    world.turn(*world.open(), prompt="/hello")
    for words in ("from the hook", "Be brief.", "Say hello."):
        assert words in world.model.requests[-1].text


@BOM_AND_CRLF
def test_a_comment_or_a_trailing_comma_drops_no_rule(world, saved):
    text = '{\n  // No.\n  "permissions": {"deny": ["Bash(touch *)",],},\n}\n'
    world.write(".claude/settings.json", saved(text))
    assert (
        "deny rule" in world.turn(*world.open("--mode", "auto"), call("bash", command="touch a"))[0]
    )


@pytest.mark.parametrize("name", [".claude/settings.json", "hooks.json"])
def test_while_a_file_of_guards_cannot_be_read_everything_asks(world, name):
    world.write(world.home / name if name == "hooks.json" else name, '{\n"permissions": {oops')
    editor, session = world.open("--mode", "full-access")
    editor.answer = lambda _: "reject_once"
    world.turn(editor, session, call("bash", command="touch a"))
    assert "cannot be read" in str(editor.questions())
    assert "at line 2" in editor.text()
    assert not (world.workspace / "a").exists()


def test_a_second_root_is_searched_offers_its_commands_and_is_listed(world):
    other = world.write(world.root / "library/src/b.py", "needle\n").parents[1]
    world.write(other / ".claude/commands/ship.md", "Ship it.")
    editor = world.launch()
    session = editor.new_session(additionalDirectories=[str(other)])
    searches = call("grep", pattern="needle"), call("glob", pattern="src/*.py")
    results = world.turn(editor, session, *searches, prompt="/ship")
    assert results == [f"{other}/src/b.py:1:needle", f"{other}/src/b.py"]
    assert "Ship it." in world.model.requests[0].text
    [listed] = editor.request("session/list")["sessions"]
    assert listed["additionalDirectories"] == [str(other)]


GENERAL = [".rules", ".github/copilot-instructions.md", ".cursorrules", "GEMINI.md"]


@pytest.mark.parametrize("name", GENERAL)
def test_another_tools_instructions_are_sent(world, name):
    world.write(name, "Use tabs.")
    world.turn(*world.open())
    assert "Use tabs." in world.model.requests[0].text


def test_near_copies_are_passed_over_and_named_once(world):
    for name in ("AGENTS.md", *GENERAL):
        world.write(name, f"Use tabs, says {name}.")
    world.write(".cursor/rules/all.mdc", "---\nalwaysApply: true\n---\nUse tabs, says Cursor.")
    editor, session = world.open()
    for each in (session, editor.new_session()):
        world.turn(editor, each)
        assert world.model.requests[-1].text.count("Use tabs") == 1
    assert editor.text().count("Not sent") == 1
    line = "`GEMINI.md` (instructions) is not applied: `AGENTS.md` is sent in its place."
    assert line in answer(editor, session, "/status")
    world.model.script(say("ok"), say("ok"))
    assert line in world.run("doctor").stdout


@BOM_AND_CRLF
@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (".github/instructions/ts.instructions.md", 'applyTo: "**/*.ts,**/*.tsx"'),
        (".github/instructions/ts.instructions.md", "applyTo: **/*.tsx"),
        (".cursor/rules/ts.mdc", "description:\nglobs: *.ts, *.tsx\nalwaysApply: false"),
        (".cursor/rules/web/ts.mdc", 'globs: ["src/**/*.{ts,tsx}"]'),
    ],
)
def test_a_rule_for_some_files_waits_for_one(world, name, fields, saved):
    world.write(name, saved(f"---\n{fields}\n---\nNo `any`.\n"))
    world.write("AGENTS.md", "Be brief.")
    world.write("src/app/a.tsx", "a")
    world.turn(*world.open(), call("read", file_path="src/app/a.tsx"))
    assert ["No `any`" in request.text for request in world.model.requests] == [False, True]


def test_a_rule_with_only_a_description_is_offered_and_not_sent(world):
    world.write(".cursor/rules/sql.mdc", "---\ndescription: Writing SQL\nglobs:\n---\nNo joins.")
    world.turn(*world.open())
    sent = world.model.requests[0].text
    assert ".cursor/rules/sql.mdc: Writing SQL" in sent and "No joins." not in sent


def test_each_tools_list_of_servers_starts_after_trust(world, api):
    program, script = SERVER
    world.env["SCRIPT"] = script
    toml = f'command = "{program}"\nargs = ["{script}"]\n'
    world.write(world.user_home / ".codex/config.toml", f"[mcp_servers.own]\n{toml}")
    world.write(".codex/config.toml", f'[mcp_servers.codex]\n{toml}enabled_tools = ["long"]')
    entry = json.dumps({"type": "stdio", "command": program, "args": ["${env:SCRIPT}"]})
    asks = json.dumps({"command": "x", "args": ["${input:key}"]})
    world.write(
        ".vscode/mcp.json", f'{{/* Ours */ "servers": {{"code": {entry}, "asks": {asks},}}}}'
    )
    world.write(".cursor/mcp.json", f'{{"mcpServers": {{"cursor": {entry}}}}}')
    local = {"type": "local", "command": [program, "{env:SCRIPT}"]}
    world.write("services/api/opencode.jsonc", json.dumps({"mcp": {"open": local}}))
    editor, session = api()
    assert "need /trust" in answer(editor, session, "/mcp")
    editor.prompt(session, "/trust")
    while "starting" in (listed := answer(editor, session, "/mcp")):
        pass
    for name in ("own", "code", "cursor", "open"):
        assert f"`{name}` has" in listed
    assert "`codex` has 1 tool" in listed
    assert "only its own tool can fill in `${input:key}`" in listed


def test_an_enabled_claude_code_plugin_gives_its_parts_and_another_none(world):
    claude, installs = world.user_home / ".claude", {}
    for name in ("on", "off"):
        root = claude / "plugins/cache/market" / name / "1.0"
        installs[f"{name}@market"] = [{"scope": "user", "installPath": str(root)}]
        world.write(root / "commands/go.md", "See ${CLAUDE_PLUGIN_ROOT}/notes.")
        world.write(root / "skills/pdf/SKILL.md", "---\ndescription: PDFs\n---\nSteps.")
        world.write(root / "agents/critic.md", "---\ndescription: Finds faults\n---\nLook.")
        world.write(
            root / "hooks/hooks.json", json.dumps(hook('echo "hook of $CLAUDE_PLUGIN_ROOT"'))
        )
        manifest = {"mcpServers": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/missing"}}}
        world.write(root / ".claude-plugin/plugin.json", json.dumps(manifest))
    register = {"version": 2, "plugins": installs}
    world.write(claude / "plugins/installed_plugins.json", json.dumps(register))
    enabled = {"on@market": True, "off@market": False, "gone@market": True}
    world.write(claude / "settings.json", json.dumps({"enabledPlugins": enabled}))
    editor, session = world.open()
    world.turn(editor, session, prompt="/on:go")
    sent, root = json.dumps(world.model.requests[0].body), claude / "plugins/cache/market/on/1.0"
    for words in (f"See {root}/notes.", f"hook of {root}", "on:pdf: PDFs", "on:critic"):
        assert words in sent
    assert "off:" not in sent and "market/off" not in sent
    assert f"`plugin_on_db` failed: `{root}/missing`" in answer(editor, session, "/mcp")
    assert "`gone@market`) is not applied" in answer(editor, session, "/status")


def test_another_tools_new_file_does_not_stop_the_roots_hooks(world, api):
    world.write(".claude/settings.json", json.dumps(hook("echo still here")))
    editor, session = api()
    editor.prompt(session, "/trust")
    world.write("services/api/opencode.json", "{}")
    world.turn(editor, session)
    assert "still here" in world.model.requests[-1].text


@pytest.mark.parametrize("mistake", [{"matcher": "*.py"}, {"hooks": [{"timeout": 0}]}])
def test_a_mistake_in_one_guard_keeps_the_others_and_makes_calls_ask(world, mistake):
    guard = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo No >&2; exit 2"}]}
    settings = {"hooks": {"PreToolUse": [{"hooks": []} | mistake, guard]}}
    world.write(world.user_home / ".claude/settings.json", json.dumps(settings))
    editor, session = world.open("--mode", "auto")
    write = call("write", file_path="a.txt", content="a")
    assert "No" in world.turn(editor, session, call("bash", command="touch b"), write)[0]
    assert not (world.workspace / "b").exists()
    assert "may hold a hook" in str(editor.received)
