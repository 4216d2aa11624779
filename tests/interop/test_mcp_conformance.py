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
SCENARIOS = [
    "initialize",
    "tools_call",
    "elicitation-sep1034-client-defaults",
    "sse-retry",
    "auth/metadata-default",
    "auth/metadata-var1",
    "auth/metadata-var2",
    "auth/metadata-var3",
    "auth/scope-from-www-authenticate",
    "auth/scope-from-scopes-supported",
    "auth/scope-omitted-when-undefined",
    "auth/scope-step-up",
    "auth/scope-retry-limit",
    "auth/token-endpoint-auth-basic",
    "auth/token-endpoint-auth-post",
    "auth/token-endpoint-auth-none",
    "auth/pre-registration",
    "auth/2025-03-26-oauth-metadata-backcompat",
    "auth/2025-03-26-oauth-endpoint-fallback",
    "auth/resource-mismatch",
    "auth/offline-access-scope",
    "auth/offline-access-not-supported",
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes(scenario, tmp_path):
    if not (NODE.exists() and SUITE.exists()):
        pytest.skip("needs tests/interop/install-toolchains and `make interop`")
    client = shlex.join([sys.executable, str(HERE / "mcp_suite_client.py")])
    command = [NODE, SUITE, "client", "--command", client, "--scenario", scenario]
    env = os.environ | {"PYTHONPATH": str(HERE.parent)}
    options = {"env": env, "cwd": tmp_path, "capture_output": True, "text": True}
    # `sse-retry` allows a reconnection to be 200 ms late, which a busy machine can exceed.
    for _ in range(3 if scenario == "sse-retry" else 1):
        done = subprocess.run([*command, "--timeout", "90000"], **options)
        if done.returncode == 0:
            break
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
