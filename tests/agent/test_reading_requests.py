"""What the `small` preset makes of a request and of an edit, with no model."""

import pytest

from dsh_acp.seams.events import Diff
from dsh_plugins.agent.small.damage import damage
from dsh_plugins.agent.small.relevance import named
from dsh_plugins.agent.small.wanted_check import wanted_check
from dsh_plugins.system.files import LocalFiles

TWO = "def one():\n    pass\n\n\ndef two():\n    pass\n"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("request_", "command"),
    [
        ("Fix it so that `pytest -q -k 'a or b'` passes.", "pytest -q -k 'a or b'"),
        ("python3 -m unittest tests.test_a fails, fix it", "python3 -m unittest tests.test_a"),
        ("Run npm test when you are done.", "npm test"),
        ("The tests are failing", "python3 -m unittest"),
        ("Add pytest to the requirements", ""),
        ("Fix the failing test, but don't run pytest", ""),
        ("Why does `rm -rf build` fail?", ""),
        ("Write a test for add", ""),
    ],
)
async def test_the_check_that_a_request_wants(tmp_path, request_, command):
    (tmp_path / "test_a.py").write_text("import unittest\nclass A(unittest.TestCase): pass\n")
    assert await wanted_check(request_, LocalFiles(), tmp_path) == command


@pytest.mark.parametrize(
    ("request_", "found"),
    [
        ("Look at App.py.", ["src/app.py"]),
        ("in `src/app.py`, please", ["src/app.py"]),
        ("see my notes.md", ["my notes.md"]),
        ("the happ.py file", []),
        ("run ./src/app.py", ["src/app.py"]),
        ("where do we check the token?", []),
        ("what is in .secrets/token?", [".secrets/token"]),
    ],
)
def test_the_files_that_a_request_names(request_, found):
    assert named(request_, ["src/app.py", "my notes.md", ".secrets/token"]) == found


@pytest.mark.parametrize(
    ("path", "old", "new", "request_", "problem"),
    [
        ("a.py", "x = 1\n", "x = (\n", "", "syntax error"),
        ("a.JSON", "{}", '{"a": 1,}', "", "syntax error"),
        ("a.toml", None, "a = ", "", "syntax error"),
        ("a.yml", "a: 1", "a: [1", "", "syntax error"),
        ("a.py", TWO, "def one():\n    pass\n", "Change one", "remove two"),
        ("a.txt", "a\nb\nc\nd\n", "A\nb\n", "Make a upper case", "drop most"),
        ("a.js", "a()\nb()\nc()\n", "A()\nb()\n// ... rest of the code\n", "", "every line"),
    ],
)
def test_an_edit_that_does_damage(path, old, new, request_, problem):
    assert problem in damage(Diff(path, old, new), request_)


@pytest.mark.parametrize(
    ("path", "old", "new", "request_"),
    [
        ("a.py", TWO, "def one():\n    pass\n", "Remove `two`"),
        ("tsconfig.json", "// a comment\n{}", '// a comment\n{"a": 1}', ""),
        ("a.txt", "", "(", ""),
    ],
)
def test_an_edit_that_does_none(path, old, new, request_):
    assert damage(Diff(path, old, new), request_) == ""
