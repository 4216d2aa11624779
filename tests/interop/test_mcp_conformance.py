"""MCP's own client suite, against the real process."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.interop

HERE = Path(__file__).parent
NODE = HERE.parents[1] / ".tools/toolchains/conda/bin/node"  # the suite needs version 22
SUITE = HERE / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
# All but the extensions, and `auth/basic-cimd`, for which a client needs a website.
SCENARIOS = ["SCEN"]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes(scenario, tmp_path):
    if not (NODE.exists() and SUITE.exists()):
        pytest.skip("needs tests/interop/install-toolchains and `make interop`")
    client = shlex.join([sys.executable, str(HERE / "mcp_suite_client.py")])
    command = [NODE, SUITE, "client", "--command", client, "--scenario", scenario]
    env = os.environ | {"PYTHONPATH": str(HERE.parent)}
    options = {"env": env, "cwd": tmp_path, "capture_output": True, "text": True}
    done = subprocess.run([*command, "--timeout", "90000"], **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
