"""The command that runs a Python project's tests, from where they are and how they are written."""

import re
from pathlib import Path

from dsh_acp.seams.files import Files

_PYTEST_FILES = ("pytest.ini", "conftest.py")
_TEST_FOLDERS = ("tests", "test")


async def python_tests(files: Files, workspace: Path) -> str:
    """The command, or "" if there are no such tests at the top or in a tests folder."""
    names = await files.names(workspace)
    python = ".venv/bin/python" if ".venv/" in names else "python3"
    has_pytest_files = any(name in names for name in _PYTEST_FILES)
    for folder in (".", *(name for name in _TEST_FOLDERS if f"{name}/" in names)):
        inside = await files.names(workspace / folder)
        if not (tests := [name for name in inside if re.fullmatch(r"test\w*\.py", name)]):
            continue
        first = await files.read_saved(workspace / folder / tests[0])
        if b"unittest.TestCase" not in first or has_pytest_files:
            return f"{python} -m pytest -q"
        is_found = folder == "." or "__init__.py" in inside
        return f"{python} -m unittest" if is_found else f"{python} -m unittest discover -s {folder}"
    is_configured = "pyproject.toml" in names and (
        b"[tool.pytest" in await files.read_saved(workspace / "pyproject.toml")
    )
    return f"{python} -m pytest -q" if has_pytest_files or is_configured else ""
