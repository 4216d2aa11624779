"""The names that the manual shows keep working, with their parameters or fields in their order."""

import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LINES = (ROOT / "tests/fixtures/public-api.txt").read_text().splitlines()
PUBLIC = {name: parameters for name, *parameters in map(str.split, LINES)}
PAGES = [
    ROOT / "docs/plugins.md",
    ROOT / "docs/cookbook.md",
    *ROOT.glob("plugins/examples/**/*.py"),
]


def parameters_of(name):
    """None if the name is gone."""
    path, _, attribute = f"dsh_acp.{name}".rpartition(".")
    owner = pkgutil.resolve_name(path)
    if not hasattr(owner, attribute):
        # Only the source shows an attribute that instances get.
        is_set = re.search(rf"self\.{attribute}\b|\n    {attribute}: ", inspect.getsource(owner))
        return [] if inspect.isclass(owner) and is_set else None
    value = getattr(owner, attribute)
    if inspect.isroutine(value):
        return [each for each in inspect.signature(value).parameters if each != "self"]
    return list(getattr(value, "__struct_fields__", ()))


def test_nothing_public_is_removed_renamed_or_reordered():
    now = {name: parameters_of(name) for name in PUBLIC}
    kept = {name: now[name] and now[name][: len(before)] for name, before in PUBLIC.items()}
    assert kept == PUBLIC


@pytest.mark.parametrize("name", ["seams.tools.Gone", "seams.session.Session.gone"])
def test_a_name_that_is_gone_is_noticed(name):
    assert parameters_of(name) is None


def test_all_that_the_manual_imports_is_public():
    text = "\n".join(page.read_text() for page in PAGES)
    imports = re.findall(r"^from dsh_acp\.([\w.]+) import (.*)", text, re.MULTILINE)
    names = {f"{module}.{name}" for module, listed in imports for name in listed.split(", ")}
    assert names and names - PUBLIC.keys() == set()


def test_each_seam_can_be_a_programs_first_import():
    script = """
import importlib, pkgutil, sys, dsh_acp.seams
for seam in pkgutil.iter_modules(dsh_acp.seams.__path__, "dsh_acp.seams."):
    for name in [name for name in sys.modules if name.startswith("dsh_acp.")]:
        del sys.modules[name]
    importlib.import_module(seam.name)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == ""
