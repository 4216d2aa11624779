"""Real language servers: ty is asked for its diagnostics, and jedi sends its own."""

import json
import sys

from harness import call, need

SOURCE = '''def greet(name: str) -> str:
    """Say hello."""
    return name


old = missing_before
face = "😀😀😀😀😀😀😀😀"; said = greet(face)
'''


def use(world, *command, extra=""):
    table = f'[lsp.python]\ncommand = {json.dumps(command)}\nextensions = [".py"]'
    world.configure(f"{table}\n{extra}")


def edit(old, new):
    return call("edit", file_path="a.py", old_string=old, new_string=new)


def lsp(operation, line=1, character=1):
    return call("lsp", operation=operation, file_path="a.py", line=line, character=character)


def opened(world, source=SOURCE):
    world.write("a.py", source)
    editor, session = world.open()
    world.turn(editor, session, call("read", file_path="a.py"))
    return editor, session


def check_navigation(world, editor, session):
    column = SOURCE.split("\n")[6].index("greet") + 1
    definition, references, hover, symbols = world.turn(
        editor,
        session,
        lsp("definition", 7, column),
        lsp("references", 1, 5),
        lsp("hover", 7, column),
        lsp("symbols"),
    )
    assert definition == "a.py:1:5: def greet(name: str) -> str:"
    assert "Say hello." in hover
    assert "function greet, line 1" in symbols
    return references, column


def test_a_server_on_the_path_that_is_asked_for_diagnostics(world):
    need("ty")
    del world.env["DSH_ACP_LSP"]
    world.configure("[plugins.lsp]\nwait_seconds = 60")
    editor, session = opened(world)
    references, column = check_navigation(world, editor, session)
    assert f"a.py:7:{column}: face" in references
    broken, moved, listed = world.turn(
        editor,
        session,
        edit("greet(face)", "greet(missing_now)"),
        edit("def greet", "# A comment moves every error.\ndef greet"),
        lsp("diagnostics"),
    )
    assert f"a.py:7:{column + 6}: error" in broken and "missing_now" in broken
    assert "missing_before" not in broken
    assert "missing_now" in str(editor.cards()[-3]["content"][-1])
    assert moved == "Changed a.py."
    assert "missing_before" in listed and "missing_now" in listed


def test_a_server_that_sends_diagnostics(world):
    # This server publishes nothing for a path with a space in it.
    world.workspace = world.workspace.rename(world.root / "project")
    use(world, need("jedi-language-server"), extra="[plugins.lsp]\nwait_seconds = 60")
    editor, session = opened(world)
    broken, fixed = world.turn(
        editor, session, edit("return name", "return name +"), edit("name +", "name")
    )
    assert "introduced errors:\na.py:3:" in broken and "SyntaxError" in broken
    assert fixed == "Changed a.py."
    [symbols] = world.turn(editor, session, lsp("symbols"))
    assert "function greet, line 1" in symbols


def test_a_crashed_server_fails_no_edit(world):
    use(world, sys.executable, "-c", "exit('out of cheese')")
    editor, session = opened(world)
    changed, asked = world.turn(editor, session, edit("old", "new"), lsp("symbols"))
    assert changed.startswith("Changed a.py.\na.py was not checked for errors.")
    assert "has stopped" in asked


def test_a_silent_server_fails_no_edit(world):
    use(world, "sleep", "600", extra="[plugins.lsp]\nwait_seconds = 1")
    editor, session = opened(world)
    assert world.turn(editor, session, edit("old", "new")) == [
        "Changed a.py.\na.py was not checked for errors. sleep gave no answer in 1 s."
    ]


def test_a_server_that_runs_project_code_waits_for_trust(world):
    use(world, need("ty"), "server", extra="runs_project_code = true")
    editor, session = opened(world)
    assert "dsh-acp trust" in world.turn(editor, session, lsp("symbols"))[0]
    assert world.run("trust", "--yes").returncode == 0
    assert "function greet" in world.turn(editor, session, lsp("symbols"))[0]


def test_with_no_server_the_tool_is_not_offered(world):
    opened(world)
    assert "lsp" not in world.model.requests[-1].tool_names
