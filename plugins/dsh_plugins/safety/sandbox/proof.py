"""For `dsh-acp doctor`: tries the sandbox on this machine, with files and a listener of its own."""

import select
import shlex
import socket
import tempfile
from pathlib import Path

import anyio

from dsh_acp.kernel import Context
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.config import Home
from dsh_acp.seams.processes import UNATTENDED, Completed, Launch
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_plugins.safety.sandbox.confined import Confined

_COMMIT = (
    'cd "$(mktemp -d "$TMPDIR/git.XXXXXX")" && git init -q && git -c user.name=doctor '
    "-c user.email=doctor@localhost -c commit.gpgsign=false -c core.hooksPath=/dev/null "
    "commit -q --allow-empty -m test"
)
_REPORT = "Report this as a bug of dsh-acp, with your system's version."


async def findings(ctx: Context, sandbox: Confined) -> list[Finding]:
    if ctx.get(Target):
        return [Finding("sandbox", "none: commands run on the target")]
    choice, confinement = await sandbox.choice(), await sandbox.confinement()
    state = " ".join(confinement.description.replace(choice.advice, "").split())
    found = [Finding("sandbox", state, choice.advice)]
    if choice.provider is None:
        return found
    for name in sandbox.missing_folders():
        state = f"commands cannot write in `{name}`, which does not exist"
        found.append(Finding("sandbox", state, "Make it, or correct `writable` in [sandbox]."))

    async def run(line: str) -> Completed:
        with anyio.move_on_after(20):
            return await sandbox.run(Launch(("bash", "-c", line), ctx[Session].cwd, env=UNATTENDED))
        return Completed(1, b"", b"no answer in 20 s")

    data = ctx[Home].data
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=data) as hidden,
        tempfile.TemporaryDirectory(dir="/var/tmp") as outside,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        Path(hidden, "secret").write_text("visible")
        await run(f"echo > {shlex.quote(outside)}/file")
        read = await run(f"cat {shlex.quote(hidden)}/secret")
        held = {
            "a write outside the workspace is stopped": not Path(outside, "file").exists(),
            "a secret file is hidden": b"visible" not in read.stdout,
        }
        if not sandbox.has_network:
            await run(f": < /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
            held["this machine's servers are out of reach"] = not select.select(
                [listener], [], [], 0
            )[0]
    for claim, is_true in held.items():
        fix = "" if is_true else f"Do not rely on the sandbox here. {_REPORT}"
        found.append(
            Finding("sandbox", claim if is_true else f"not true: {claim}", fix, not is_true)
        )
    for name, line in {"mktemp": 'rm "$(mktemp)"', "git commit": _COMMIT}.items():
        done = await run(line)
        if done.status:
            error = done.stderr.decode(errors="replace").strip()
            found.append(Finding("sandbox", f"`{name}` fails in it: {error}", _REPORT))
        else:
            found.append(Finding("sandbox", f"`{name}` works in it"))
    return found
