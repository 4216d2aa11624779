"""How to start dsh-acp and each peer against the scripted model, in a throw-away home.

Peers are looked for under $PEERS, one folder each (see `install-peers`). They try to reach their
makers' servers, so start them only where loopback is the sole network: `loopback-only`.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.model import Reply, call

PEERS = Path(os.environ.get("PEERS", ".tools/peers")).resolve()


@dataclass
class Agent:
    command: list[str]
    env: dict[str, str]
    read: Callable[[Path], Reply]  # the model reply that makes this agent read a file
    shell: Callable[[str], Reply]  # and the one that makes it run a command
    write: Callable[[Path, str], Reply]  # and the one that makes it write a new file
    files: dict[Path, str] = field(default_factory=dict)


def _read(path: Path) -> Reply:
    return call("read", file_path=str(path))


def _bash(command: str) -> Reply:
    return call("bash", command=command, description="Run a command")


def _write(path: Path, text: str) -> Reply:
    return call("write", file_path=str(path), content=text)


def dsh_acp(url: str, home: Path) -> Agent:
    env = {
        "DSH_ACP_HOME": str(home / "dsh-acp"),
        "DSH_ACP_MODEL": "deepseek/deepseek-flash",
        "DEEPSEEK_API_KEY": "sk-scripted",
        "DEEPSEEK_BASE_URL": url,
    }
    return Agent([str(Path(sys.executable).with_name("dsh-acp"))], env, _read, _bash, _write)


def dsh(url: str, home: Path) -> Agent:
    env = {
        "DSH_HOME": str(home),
        "DSH_TELEMETRY_DISABLED": "1",
        "DEEPSEEK_API_KEY": "sk-scripted",
        "DEEPSEEK_BASE_URL": url,
    }
    return Agent([str(PEERS / "dsh/bin/dsh"), "--profile", "acp"], env, _read, _bash, _write)


def opencode(url: str, home: Path) -> Agent:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "sk-scripted"},
        "models": {"scripted": {"limit": {"context": 1_000_000, "output": 32_000}}},
    }
    config = {"provider": {"rig": provider}, "model": "rig/scripted", "share": "disabled"}
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        **{f"OPENCODE_DISABLE_{x}": "1" for x in off},
    }
    command = [str(PEERS / "opencode/node_modules/opencode-linux-x64/bin/opencode"), "acp"]
    return Agent(
        command,
        env,
        lambda path: call("read", filePath=str(path)),
        _bash,
        lambda path, text: call("write", filePath=str(path), content=text),
    )


def codex(url: str, home: Path) -> Agent:
    config = f"""model = "scripted"
model_provider = "rig"
check_for_update_on_startup = false
[analytics]
enabled = false
[model_providers.rig]
name = "rig"
base_url = "{url}"
wire_api = "responses"
"""

    def shell(command: str) -> Reply:
        return call("exec_command", cmd=command)

    def write(path: Path, text: str) -> Reply:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return shell(
            f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\nEOF"
        )

    command = [str(PEERS / "codex/node_modules/.bin/codex-acp")]
    files = {home / ".codex/config.toml": config}
    return Agent(command, {}, lambda path: shell(f"cat {path}"), shell, write, files)


def claude(url: str, home: Path) -> Agent:
    env = {
        "ANTHROPIC_API_KEY": "sk-scripted",
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    command = [str(PEERS / "claude/node_modules/.bin/claude-agent-acp")]
    return Agent(
        command,
        env,
        lambda path: call("Read", file_path=str(path)),
        lambda line: call("Bash", command=line),
        lambda path, text: call("Write", file_path=str(path), content=text),
    )


def vibe(url: str, home: Path) -> Agent:
    config = f"""active_model = "scripted"
enable_telemetry = false
enable_update_checks = false
[[providers]]
name = "rig"
api_base = "{url}"
api_key_env_var = "RIG_API_KEY"
[[models]]
name = "scripted"
provider = "rig"
alias = "scripted"
auto_compact_threshold = 1000000
"""
    return Agent(
        [str(PEERS / "vibe/bin/vibe-acp")],
        {"RIG_API_KEY": "sk-scripted"},
        lambda path: call("read_file", path=str(path)),
        lambda line: call("bash", command=line),
        lambda path, text: call("write_file", path=str(path), content=text),
        {home / ".vibe/config.toml": config},
    )


AGENTS = {
    "dsh-acp": dsh_acp,
    "dsh": dsh,
    "opencode": opencode,
    "codex": codex,
    "claude": claude,
    "vibe": vibe,
}


def prepare(name: str, url: str, home: Path) -> Agent:
    """The agent's launch recipe, with its files written and nothing inherited but PATH."""
    agent = AGENTS[name](url, home)
    home.mkdir(parents=True, exist_ok=True)
    for path, text in agent.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    agent.env |= {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
    }
    return agent
