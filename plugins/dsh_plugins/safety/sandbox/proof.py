"""For `dsh-acp doctor`: tries the sandbox on this machine, with files and a listener of its own."""

import os
import select
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from dsh_acp.kernel import Context
from dsh_acp.lib import home
from dsh_acp.lib.mode import mode_of
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.config import Home
from dsh_acp.seams.processes import UNATTENDED, Completed, Launch
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Call, Command
from dsh_plugins.safety.sandbox.confined import Confined
from dsh_plugins.safety.sandbox.run import Run, current

_COMMIT = (
    'cd "$(mktemp -d "$TMPDIR/git.XXXXXX")" && git init -q && git -c user.name=doctor '
    "-c user.email=doctor@localhost -c commit.gpgsign=false -c core.hooksPath=/dev/null "
    "commit -q --allow-empty -m test"
)
_PYTHON = f"{shlex.quote(sys.executable)} -I -S -c"
_CACHE = (
    'mkdir -p ~/.cache && f=$(mktemp ~/.cache/XXXXXX) && echo a > "$f" && grep -q a "$f" && rm "$f"'
)
_SOCKET = (
    "from socket import *; a, b = socket(AF_UNIX), socket(AF_UNIX); "
    "a.bind('doctor'); a.listen(); b.connect('doctor')"
)
_WATCH = "fs.watch('.', () => process.exit()); setInterval(() => fs.writeFileSync('w', ''), 50)"
_MEANT_TO_WORK = {
    "`mktemp`": 'rm "$(mktemp)"',
    "`git commit`": _COMMIT,
    "a cache in the private home": _CACHE,
    "a Unix socket in the temp folder": f'cd "$TMPDIR" && {_PYTHON} "{_SOCKET}" && rm doctor',
    "a terminal": f"{_PYTHON} 'import os; os.openpty()'",
    "a semaphore": f"{_PYTHON} 'import multiprocessing; multiprocessing.Lock()'",
    "looking up the user": "id -un",
}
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

    async def run(line: str, terms: Terms | None = None) -> Completed:
        """Run a line in the sandbox. With `terms`, it runs as a command of the model's does."""
        cwd = ctx[Session].cwd
        command = Command(line, cwd, is_fresh=True)
        token = current.set(Run(Call("doctor", "bash", {}), command, terms) if terms else None)
        try:
            with anyio.move_on_after(20):
                return await sandbox.run(Launch(("bash", "-c", line), cwd, env=UNATTENDED))
            return Completed(1, b"", b"no answer in 20 s")
        finally:
            current.reset(token)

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
        if (is_closed := await _is_home_closed(run)) is not None:
            held["your home folder is closed"] = is_closed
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
    trials: list[tuple[str, str, Terms | None]] = [(*t, None) for t in _MEANT_TO_WORK.items()]
    if shutil.which("node"):
        trials.append(("watching files", f'cd "$TMPDIR" && node -e "{_WATCH}"', None))
    trials.append(("git in a line that runs unasked", "git --version", Terms(True, ())))
    if mode_of(ctx) not in READ_ONLY_MODES:
        trials.append(
            ("reaching the proxy", ': < "/dev/tcp/127.0.0.1/${DSH_ACP_SIGNING%/*}"', Terms())
        )
    for name, line, terms in trials:
        done = await run(line, terms)
        if done.status:
            error = done.stderr.decode(errors="replace").strip()
            found.append(Finding("sandbox", f"{name} fails in it: {error}", _REPORT))
        else:
            found.append(Finding("sandbox", f"{name} works in it"))
    return found


async def _is_home_closed(run: Callable[[str], Awaitable[Completed]]) -> bool | None:
    """Whether the sandbox hides the home. None if there is no home to put a test file in."""
    if home.real_home() not in home.closed_folders() or not os.access(Path.home(), os.W_OK):
        return None
    with tempfile.NamedTemporaryFile(
        dir=Path.home(), prefix=".dsh-acp-doctor-", buffering=0
    ) as file:
        file.write(b"visible")
        return b"visible" not in (await run(f"cat {shlex.quote(file.name)}")).stdout
