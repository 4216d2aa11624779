"""One session's policy at work: it judges each call, and remembers its terms until it has run."""

import re
from collections.abc import Callable
from functools import partial
from os.path import normpath, realpath
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.lib import home
from dsh_acp.lib.mode import mode_of
from dsh_acp.seams.boundary import READ_ONLY_MODES, Boundary
from dsh_acp.seams.events import ToolFinished
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.rules import FindRules
from dsh_acp.seams.sandbox import Temp, Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Grant, Intent, PreExecute, Verdict
from dsh_plugins.safety.policy.access import Situation
from dsh_plugins.safety.policy.denied import denied_paths, matcher
from dsh_plugins.safety.policy.grants import Grants
from dsh_plugins.safety.policy.judge import judge, refusal
from dsh_plugins.safety.policy.places import Places
from dsh_plugins.safety.policy.rules import Permissions
from dsh_plugins.safety.policy.tracked import TrackedFiles


class Gate:
    def __init__(self, ctx: Context, rules: Permissions, grants: Grants) -> None:
        self._ctx, self._rules, self._grants = ctx, rules, grants
        self.places = Places(ctx[Files], ctx[Boundary], ctx.get(Temp), ctx[Session].local_cwd)
        self._tracked = TrackedFiles()
        self._judged: dict[str, tuple[Command, Terms]] = {}
        ctx.on(ToolFinished)(self._forget)

    async def decide(self, point: PreExecute, others: Next[Verdict]) -> Verdict:
        ours = await self._verdict(point.call, point.intent)
        if ours.decision == "deny":
            return ours
        theirs = await others()
        if theirs.decision == "deny":
            return theirs
        if ours.needs_user:
            return ours
        if theirs.decision == "ask" and theirs is not point.by_default:
            return structs.replace(
                theirs, reason=f"{theirs.reason}\n\n{ours.reason}".strip(), grant=None
            )
        return theirs if theirs.decision == "allow" else ours

    async def refusal(self, intent: Intent) -> str | None:
        return await refusal(intent, self._at_present())

    async def terms(self, call: Call, intent: Intent) -> Terms:
        if call.id in self._judged:
            _, terms = self._judged[call.id]
        else:  # the policy was reloaded meanwhile, so what the user approved is not known
            afresh = (await judge(intent, await self._situation(intent))).terms
            terms = Terms(afresh.only_reads, afresh.visible)
        return structs.replace(terms, hidden=await self._hidden(intent))

    async def unreadable(self) -> Callable[[Path], bool] | None:
        tests: list[Callable[[str], bool]] = []
        if denied := [*self._rules.deny.reads, *self._denied_reads_of_plugins()]:
            tests.append(await matcher(denied, self.places))
        if any(map(home.holds_a_home, open_folders := await self.places.writable())):
            tests.append(lambda name: _is_a_closed_setting(Path(name), open_folders))
        if not tests:
            return None
        # A search that begins at a link names its files by way of that link.
        return lambda path: any(test(normpath(path)) or test(realpath(path)) for test in tests)

    async def cannot_write(self, command: Command) -> bool:
        if (await self._ctx[Processes].confinement()).level == "none":
            return False
        judged = (terms for known, terms in self._judged.values() if known is command)
        return self._mode in READ_ONLY_MODES or any(terms.only_reads for terms in judged)

    @property
    def _mode(self) -> str:
        return mode_of(self._ctx)

    async def _hidden(self, intent: Intent) -> tuple[Path, ...]:
        # For a rule such as `/**/.env` that was written for another agent, which hides nothing,
        # each command would search the whole disk. So it hides only the workspace's files.
        added = self._denied_reads_of_plugins()
        nearby = [re.sub(r"^~?/\*\*/", "**/", pattern) for pattern in added]
        denied = await denied_paths([*self._rules.deny.reads, *nearby], self.places)
        if not denied:
            return ()
        # A persistent shell keeps what its first command was given.
        line = intent.command.line if intent.command and intent.command.is_fresh else ""
        return await run_sync(self._tracked.still_hidden, denied, line)

    async def _verdict(self, call: Call, intent: Intent) -> Verdict:
        ruling = await judge(intent, await self._situation(intent))
        if intent.command:
            self._judged[call.id] = intent.command, ruling.terms
        if not ruling.permits:
            return ruling.verdict
        grant = Grant(ruling.label, partial(self._grants.add, ruling.permits))
        return structs.replace(ruling.verdict, grant=grant)

    async def _situation(self, intent: Intent) -> Situation:
        if intent.command is None:
            return structs.replace(self._at_present(), held=self._grants)
        confinement = await self._ctx[Processes].confinement()
        hidden = await self._hidden(intent) if confinement.level == "partial" else ()
        return structs.replace(
            self._at_present(), held=self._grants.held(), confinement=confinement, hidden=hidden
        )

    def _at_present(self) -> Situation:
        added = self._ctx.collect_nowait(FindRules())
        return Situation(self._mode, self._rules, (), self.places, added=added)

    def _denied_reads_of_plugins(self) -> list[str]:
        rules = self._at_present().added
        return [rule.pattern for rule in rules if (rule.decision, rule.kind) == ("deny", "reads")]

    def _forget(self, result: ToolFinished) -> None:
        self._judged.pop(result.id, None)


def _is_a_closed_setting(path: Path, open_folders: list[Path]) -> bool:
    return home.is_setting(path) and not any(home.opens(top, path) for top in open_folders)
