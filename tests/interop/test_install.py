"""The package works away from its checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import need

pytestmark = [pytest.mark.interop, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
GIT_URL = f"git+{ROOT.as_uri()}"
INSTALLERS = {
    "uv": ("tool", "install", "--quiet", "--python", sys.executable),
    "pipx": ("install", "--quiet", "--python", sys.executable),
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", GIT_URL]
    subprocess.run(build, cwd=folder, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git URL"])
@pytest.mark.parametrize("installer", INSTALLERS)
def test_an_installed_copy_runs_the_demo(tmp_path, wheel, installer, source):
    places = dict.fromkeys(("UV_TOOL_DIR", "PIPX_HOME"), str(tmp_path / "tools"))
    places |= dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR", "PIPX_MAN_DIR"), str(tmp_path))
    install = [need(installer), *INSTALLERS[installer], wheel if source == "wheel" else GIT_URL]
    subprocess.run(install, cwd=tmp_path, env=os.environ | places, check=True)
    bare = {"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)}
    subprocess.run([tmp_path / "dsh-acp", "demo"], cwd=tmp_path, env=bare, check=True)
    [signer] = tmp_path.glob("tools/**/sandbox/sign.sh")
    assert os.access(signer, os.X_OK)


def test_the_wheel_has_every_file_of_the_packages(wheel):
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", "dsh_acp", "plugins/dsh_plugins"]
    tracked = subprocess.check_output(listing, cwd=ROOT, text=True).split()
    shipped = zipfile.ZipFile(wheel).namelist()
    assert tracked
    assert [name for name in tracked if name.removeprefix("plugins/") not in shipped] == []
