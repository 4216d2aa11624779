"""Signs a commit or a tag outside the sandbox, after the user's yes. `sign.sh` is the other end."""

import os
import re
import tempfile
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import git
from dsh_acp.lib.programs import is_writable
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, Tools
from dsh_plugins.safety.sandbox.run import Run

_REQUEST = re.compile(
    rb"(gpg|ssh)\n([^-\n][^\n]{0,4000})\n((?:tree|object) [0-9a-f]{40,64}\n.*)", re.S
)


async def sign(ctx: Context, run: Run, request: bytes) -> bytes:
    parts = _REQUEST.fullmatch(request)
    if parts is None:
        raise Failure("Only a git commit or tag can be signed from the sandbox.")
    kind, key, payload = parts[1].decode(), os.fsdecode(parts[2]), parts[3]
    if run.home and key.startswith(f"{run.home}/"):  # git has expanded the `~` of the user's config
        key = f"{Path.home()}{key.removeprefix(str(run.home))}"
    signature = b""

    async def make() -> str:
        nonlocal signature
        signature = await (_with_ssh if kind == "ssh" else _with_gpg)(ctx, key, payload)
        return "Signed."

    intent = Intent(
        f"{run.name} wants your signature",
        make,
        effect=f"signing git commits and tags with {code(key[-60:])}",
        detail=block(payload[:2000].decode(errors="replace")),
    )
    result = await ctx[Tools].perform(run.inner_call("sign", {"key": key}), "other", intent)
    if result.failed:
        raise Failure(f"It was not signed. {result.text}")
    return signature


async def _with_gpg(ctx: Context, key: str, payload: bytes) -> bytes:
    program = _configured(ctx, r"gpg\.(openpgp\.)?program") or "gpg"
    return await _run(ctx, (program, "--status-fd=2", "-bsau", key), payload)


async def _with_ssh(ctx: Context, key: str, payload: bytes) -> bytes:
    program = _configured(ctx, r"gpg\.ssh\.program") or "ssh-keygen"
    # Where no command can write, as it could in the session's temp folder.
    with tempfile.TemporaryDirectory(dir=ctx[Session].file("").as_posix()) as folder:
        file = Path(folder, "payload")
        file.write_bytes(payload)
        if re.match(r"(ssh|ecdsa|sk)-\S+ ", key):  # a public key, whose other half an agent holds
            Path(folder, "key.pub").write_text(key)
            key = f"{folder}/key.pub"
        await _run(ctx, (program, "-Y", "sign", "-n", "git", "-f", key, str(file)), b"")
        return file.with_suffix(".sig").read_bytes()


def _configured(ctx: Context, pattern: str) -> str:
    """The program in the user's own config. The command that asks may have written any other."""
    repository = git.repository_at(ctx[Session].local_cwd.resolve())
    settings = (repository.config if repository else git.user_config()).matching(pattern)
    if not settings:
        return ""
    file = settings[-1].file
    if file and (is_writable(file) or (repository and file.is_relative_to(repository.common_dir))):
        raise Failure(
            "The repository names its own program for signing. To sign with it, set "
            '`sandbox_permissions` to "unsandboxed", with a `justification`.'
        )
    return os.path.expanduser(settings[-1].value)


async def _run(ctx: Context, argv: tuple[str, ...], input: bytes) -> bytes:
    launch = Launch(argv, Path.home(), "host", stdin=True, is_own=True)
    done = await ctx[Processes].run(launch, input)
    if done.status:
        raise Failure(done.stderr.decode(errors="replace").strip())
    return done.stdout
