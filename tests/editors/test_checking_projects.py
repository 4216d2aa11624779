"""Whole projects with ty, pyright and TypeScript's own server, found without any config."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import call, need, say, together

pytestmark = pytest.mark.interop

NPM = Path(__file__).parents[1] / "interop/node_modules"
PYTHON = {
    "lib.py": "def greet(name: str) -> str:\n    return name\n",
    "other.py": "count = 1\n",
    **{f"use{n}.py": "from lib import greet\r\n\r\ngreet('😀'); greet('a')\r\n" for n in range(5)},
}
TYPESCRIPT = {
    "tsconfig.json": '{"compilerOptions": {"strict": true}}',
    "lib.ts": "export function greet(name: string) {\n  return name;\n}\n",
    "other.ts": "export const count = 1;\n",
    **{
        f"use{n}.ts": "import { greet } from './lib';\r\n\r\ngreet('😀'); greet('a');\r\n"
        for n in range(5)
    },
}


def link(folder, program):
    if not Path(program).exists():
        pytest.skip(f"{program} is not installed")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / Path(program).name).symlink_to(program)


def without_servers(world):
    """The user has Node.js and the usual programs, and no language server."""
    del world.env["DSH_ACP_LSP"]
    link(world.user_home / "bin", need("node"))
    world.env["PATH"] = os.pathsep.join([str(world.user_home / "bin"), os.defpath])
    world.configure('mode = "auto"\n[plugins.lsp]\nwait_seconds = 60')


def install(world, server):
    """Each in a place of its own: Mason's folder, Zed's, and the project."""
    data = world.user_home / ".local/share"
    if server == "ty":
        link(data / "nvim/mason/bin", need("ty"))
    elif server == "pyright":
        link(data / "zed/languages/pyright/node_modules/.bin", NPM / ".bin/pyright-langserver")
    else:
        link(world.workspace / "node_modules/.bin", NPM / ".bin/tsc")


def trust(world):
    assert world.run("trust", "--yes").returncode == 0


def edit(name, old, new):
    return call("edit", file_path=name, old_string=old, new_string=new)


@pytest.fixture(params=["ty", "pyright", "tsc"])
def project(world, request):
    """An editor, its session, and the extension of the project's files."""
    without_servers(world)
    install(world, request.param)
    is_python = request.param != "tsc"
    for name, text in (PYTHON if is_python else TYPESCRIPT).items():
        world.write(name, text)
    if not is_python:
        trust(world)
    return *world.open(), ".py" if is_python else ".ts"


def test_errors_in_the_importers_after_an_edit_and_a_command(world, project):
    editor, session, end = project
    _, broken, fixed, by_command, harmless, removed = world.turn(
        editor,
        session,
        call("read", file_path=f"lib{end}"),
        edit(f"lib{end}", "greet", "hail"),
        edit(f"lib{end}", "hail", "greet"),
        call("bash", command=f"sed -i s/greet/hail/ lib{end}"),
        call("bash", command=f"echo >> lib{end}"),
        call("bash", command=f"rm lib{end}"),
    )
    for result in (broken, by_command, removed):
        assert all(f"\nuse{n}{end}:1:" in result for n in range(5)), result
    assert "This command introduced errors:" in by_command
    assert f"use0{end}:1:" in json.dumps(editor.cards()[3]["content"])
    assert (fixed, harmless) == (f"Changed lib{end}.", "(No output.)")


def test_a_subagent_hears_of_the_errors_that_its_command_introduced(world):
    without_servers(world)
    install(world, "ty")
    world.write("a.py", "x = 1\n")
    task = call("subagent", description="Work", prompt="Work")
    world.turn(*world.open(), task, call("bash", command="echo missing >> a.py"), say("Did."))
    [result] = world.model.requests[2].results
    assert "This command introduced errors:\na.py:2:" in result


def test_many_questions_at_once_a_search_and_a_rename(world, project):
    editor, session, end = project
    editor.choose(session, "mode", "ask")
    questions = [
        call("lsp", operation=operation, file_path=f"use{n}{end}", line=3, character=2)
        for operation in ("references", "definition", "diagnostics")
        for n in range(3)
    ]
    search = call("lsp", operation="search", name="count")
    *answers, found = world.turn(editor, session, together(*questions, search))
    assert all(f"use4{end}:3:" in answer for answer in answers[:3]), answers
    assert all(answer.startswith(f"lib{end}:1:") for answer in answers[3:6]), answers
    assert not any("error" in answer or "says" in answer for answer in answers[6:]), answers
    assert found.startswith(f"other{end}:1:")

    before = (world.workspace / f"use4{end}").read_bytes()
    column = 5 if end == ".py" else 17
    rename = call("lsp", operation="rename", file_path=f"lib{end}", character=column, name="hail")
    [renamed] = world.turn(editor, session, rename)
    [question] = editor.questions()
    assert question["toolCall"]["title"] == "Rename greet to hail in 6 files"
    assert (world.workspace / f"use4{end}").read_bytes() == before.replace(b"greet", b"hail")
    assert "error" not in renamed


@pytest.mark.parametrize(
    ("server", "is_trusted"), [("ty", False), ("pyright", False), ("pyright", True)]
)
def test_a_package_in_the_projects_environment_is_no_error(world, server, is_trusted):
    without_servers(world)
    install(world, server)
    venv = world.workspace / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    world.write(next(venv.glob("lib/*/site-packages")) / "onlyhere/__init__.py", "x = 1\n")
    if is_trusted:
        trust(world)
    source = "import onlyhere\nimport nowhere\n"
    [result] = world.turn(*world.open(), call("write", file_path="a.py", content=source))
    assert "nowhere" in result and "onlyhere" not in result


def test_the_user_hears_once_of_a_missing_server_and_of_one_that_needs_trust(world):
    without_servers(world)
    install(world, "tsc")
    editor = world.launch()
    for n in range(2):
        writes = (call("write", file_path=f"a{n}{end}", content="x\n") for end in (".py", ".ts"))
        world.turn(editor, editor.new_session(), *writes)
    missing, untrusted = (note for note in editor.footnotes() if "not checked" in note)
    assert "Python" in missing and "Install ty or pyright" in missing
    assert "`tsc` would run this project's code. `/trust`" in untrusted


def test_a_server_that_publishes_nothing_gives_no_clean_bill(world):
    # jedi-language-server is silent about a path with a space in it, as the workspace's has.
    command = json.dumps([need("jedi-language-server")])
    world.configure(f'[lsp.python]\ncommand = {command}\nextensions = [".py"]')
    world.configure("[plugins.lsp]\nwait_seconds = 4")
    [result] = world.turn(*world.open(), call("write", file_path="a.py", content="def (\n"))
    assert "a.py was not checked for errors. jedi-language-server gave no answer" in result
