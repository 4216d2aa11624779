"""On Windows the agent cannot run. It says so, to an editor as to a terminal."""

import json
import sys
from typing import Any, NoReturn

from dsh_acp import __version__

ADVICE = (
    "dsh-acp does not run on Windows itself, as its sandbox and its locks need Linux or macOS. "
    "Install it in WSL (`wsl --install`), and open your project there."
)


def refuse(*, to_an_editor: bool) -> NoReturn:
    if to_an_editor:
        print(ADVICE, file=sys.stderr, flush=True)
        for line in sys.stdin.buffer:
            reply = _reply(line)
            if reply:
                sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
                sys.stdout.buffer.flush()
    sys.exit(0 if to_an_editor else ADVICE)


def _reply(line: bytes) -> dict[str, Any] | None:
    """An editor shows the error of `session/new`, but little of a failed `initialize`."""
    try:
        request = json.loads(line)
        reply = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] != "initialize":
            return reply | {"error": {"code": -32603, "message": ADVICE}}
    except (ValueError, KeyError, TypeError):
        return None
    info = {"name": "dsh-acp", "version": __version__}
    return reply | {"result": {"protocolVersion": 1, "agentInfo": info, "agentCapabilities": {}}}
