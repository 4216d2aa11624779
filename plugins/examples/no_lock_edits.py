"""A policy. It reads intents, so it holds for every tool that writes files, present or future."""

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.tools import PreExecute, Verdict


class Settings(Table, frozen=True):
    patterns: tuple[str, ...] = ("*.lock", "package-lock.json")


def apply(ctx: Context, settings: Settings) -> None:
    @ctx.wrap(PreExecute)
    async def refuse_lock_files(point: PreExecute, next: Next[Verdict]) -> Verdict:
        for path in point.intent.writes:
            if any(path.match(pattern) for pattern in settings.patterns):
                return Verdict("deny", f"{path.name} is generated. Run the package manager.")
        return await next()
