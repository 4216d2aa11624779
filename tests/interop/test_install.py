"""The package works away from its checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.interop, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]


def test_a_wheel_built_from_the_git_url_runs_the_demo(tmp_path):
    def run(*command, **options):
        subprocess.run(command, cwd=tmp_path, check=True, **options)

    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}")
    run("env/bin/pip", "install", "--quiet", *tmp_path.glob("*.whl"))
    run("env/bin/dsh-acp", "demo", env={"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)})
    static = "dsh_plugins/sessions/web/static/*"
    shipped = {path.name for path in tmp_path.glob(f"env/lib/*/site-packages/{static}")}
    assert shipped == {path.name for path in ROOT.glob(f"plugins/{static}")} > {"index.html"}
