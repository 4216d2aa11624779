"""Names each set-up file in `/status` and `dsh-acp doctor`, with whether it applies."""

from collections import defaultdict

from dsh_acp.kernel import Context
from dsh_acp.lib.setup_files import label_of
from dsh_acp.lib.setup_places import CONFIG, project_files
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup import FindSetupFiles, SetupFile
from dsh_acp.seams.status import Status
from dsh_acp.seams.trust import Trust

needs = (Session, Trust)


def apply(ctx: Context) -> None:
    session, trust = ctx[Session], ctx[Trust]

    @ctx.on(FindSetupFiles)
    def configs(_: FindSetupFiles) -> list[SetupFile]:
        cwd = session.local_cwd
        held_back = set(trust.config_files(cwd)) - set(trust.trusted_files(cwd))
        in_part = "all but its model and its deny and ask rules need /trust"
        files = (file for _, file in project_files(cwd, CONFIG))
        return [SetupFile(file, "config", in_part if file in held_back else "") for file in files]

    @ctx.on(FindSetupFiles)
    def plugins(_: FindSetupFiles) -> list[SetupFile]:
        from dsh_acp.lib.claude_plugins import REGISTER, enabled_plugins
        from dsh_acp.lib.setup_places import claude_home

        enabled, missing = enabled_plugins(trust, session.local_cwd)
        found = [SetupFile(p.root, f"the plugin {code(p.name)}") for p in enabled]
        absent = "Claude Code has not installed it here"
        register = claude_home() / REGISTER
        return found + [SetupFile(register, f"the plugin {code(id)}", absent) for id in missing]

    async def lines() -> list[str]:
        by_file: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for file in await ctx.collect(FindSetupFiles()):
            by_file[label_of(session, file.path), file.obstacle].append(file.holds)
        return [
            f"{code(name)} ({', '.join(holds)}) "
            + (f"is not applied: {obstacle}." if obstacle else "applies.")
            for (name, obstacle), holds in sorted(by_file.items())
        ]

    @ctx.on(Status)
    async def status(_: Status) -> dict[str, str]:
        listed = "".join(f"\n  - {line}" for line in await lines())
        return {"Set-up": listed or "No files were found."}

    @ctx.on(Checkup)
    async def check(_: Checkup) -> list[Finding]:
        return [Finding("set-up", line) for line in await lines()]
