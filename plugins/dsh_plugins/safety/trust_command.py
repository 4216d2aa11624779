"""`/trust`, and the notice that a workspace's config is being ignored."""

from collections.abc import Iterable
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.setup_files import label_of
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Notice, TurnStarted
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session, not_in_subagents
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.trust import Trust, TrustChanged

needs = (Commands, Session, Sessions, Trust)

ADVICE = "Read it, then type /trust or run `dsh-acp trust`."


@not_in_subagents  # a model writes a subagent's prompts, and trust is not a model's to give
def apply(ctx: Context) -> None:
    session, workspaces = ctx[Session], ctx[Trust]
    told = ""

    def named(files: Iterable[Path]) -> str:
        return ", ".join(code(label_of(session, file)) for file in files)

    def warning() -> str:
        files = workspaces.config_files(session.local_cwd)
        trusted = workspaces.trusted_files(session.local_cwd) if files else []
        ignored = named(file for file in files if file not in trusted)
        if not ignored:
            return ""
        changed = workspaces.trusts(session.local_cwd)
        why = "has changed since you trusted it" if changed else "is not trusted"
        return (
            f"This workspace's config {why}, so whatever would run code or loosen policy is "
            f"ignored: {ignored}."
        )

    @ctx.on(TurnStarted)
    def tell(_: TurnStarted) -> None:
        nonlocal told
        if any(p.typed.lower().split()[:1] == ["/trust"] for p in session.transcript.prompts):
            return
        text = warning()
        if text and text != told:
            session.append(Notice(f"{text} {ADVICE}", "warning"))
        told = text

    @ctx.on(Checkup)
    def check(_: Checkup) -> list[Finding]:
        text = warning()
        return [Finding("trust", text, ADVICE)] if text else []

    @ctx[Commands].add(ctx, hint="off")
    async def trust(argument: str) -> str:
        """Let this workspace's own plugins, hooks and servers run"""
        if argument.lower() not in ("", "off"):
            raise Failure("Type /trust to trust this workspace, or /trust off to stop.")
        (workspaces.revoke if argument else workspaces.grant)(session.local_cwd)
        listed = named(workspaces.config_files(session.local_cwd))
        await ctx[Sessions].reload(ctx.scope)
        ctx.emit(TrustChanged())
        if argument:
            return "This workspace is no longer trusted."
        also = f" So are these, until they change: {listed}." if listed else ""
        return f"This workspace is trusted.{also}"
