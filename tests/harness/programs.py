"""The other programs that tests run."""

import os
import shutil
import sys
from pathlib import Path

import pytest

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
USUAL = {"bash", "bwrap", "curl", "git", "gpg", "make", "openssl", "setpriv", "ssh-keygen"}
"""A test that needs any other program from outside `.venv` must be marked `interop`."""

unusual_needs = set()
"""Those of the running test."""


def need(program):
    """The path of a program. Without it the test is skipped, which in CI is a failure."""
    if program not in USUAL and not shutil.which(program, path=Path(sys.executable).parent):
        unusual_needs.add(program)
    return shutil.which(program, path=PATH) or pytest.skip(f"{program} is not installed")


def interop(*values):
    """Values for `parametrize` with which a test needs an unusual program."""
    return [pytest.param(value, marks=pytest.mark.interop) for value in values]
