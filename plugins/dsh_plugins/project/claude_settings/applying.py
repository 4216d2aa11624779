"""The settings at work in one session."""

from collections.abc import Iterable, Mapping
from glob import escape
from pathlib import Path

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.claude_names import names_for
from dsh_acp.lib.patterns import Pattern, Subject
from dsh_acp.lib.secrets import is_secret_name
from dsh_acp.lib.setup_files import Complaints, label_of
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.events import TurnEnded
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import FindVariables
from dsh_acp.seams.rules import Decision, FindRules, Rule, TurnRules
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup import NEEDS_TRUST, SetupFile
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.tools import PreExecute, Tools, Verdict
from dsh_acp.seams.trust import Trust
from dsh_plugins.project.claude_settings.reading import Settings, read


class Applied:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._complaints = ctx, Complaints(ctx[Session])
        self._files: dict[Path, Settings] = {}
        self._turn, self._denied_in_turn = Settings(), list[str]()
        ctx.on(FindRules)(self._give_rules)
        ctx.on(FindVariables)(self._give_variables)
        ctx.on(TurnEnded)(self._forget_turn)
        ctx.on(ChildOpened)(lambda child: child.ctx.emit(TurnRules([], self._denied_in_turn)))
        ctx.wrap(PreExecute)(self._judge_by_name)

    def read(self, paths: Mapping[Path, Path | None]) -> None:
        """Read the settings files.

        Each maps to its project's folder, and the user's own to None.
        """
        session, before = self._ctx[Session], self._files
        trusted = self._ctx[Trust].trusted_files(session.local_cwd) if any(paths.values()) else []
        self._files = {}
        for path, folder in paths.items():
            label, above = label_of(session, path), folder if folder != session.local_cwd else None
            anchor = "." if folder else escape(str(path.parent))
            may_loosen = folder is None or path in trusted
            try:
                self._files[path] = read(path, label, anchor, may_loosen=may_loosen, above=above)
            except (Failure, OSError) as error:
                # A mistake while editing the file must not lift the rules that it had.
                kept = [rule for rule in before.get(path, Settings()).rules if rule[0] != "allow"]
                problem = (
                    f"The permissions in {code(label)} cannot be read: {error}. "
                    "Until that is fixed, every call asks."
                )
                self._files[path] = Settings(kept, problems=[problem], unreadable=str(error))

    def setup_files(self) -> list[SetupFile]:
        found = []
        for path, settings in self._files.items():
            if settings.described or settings.env or settings.unreadable:
                found.append(SetupFile(path, "permissions and variables", settings.unreadable))
            if settings.needs_trust:
                found.append(SetupFile(path, "its allow rules and variables", NEEDS_TRUST))
        return found

    def add_for_turn(self, rules: TurnRules) -> None:
        self._denied_in_turn = [*self._denied_in_turn, *rules.deny]
        self._turn.add("a skill", "allow", rules.allow, ".")
        self._turn.add("a skill", "deny", rules.deny, ".")
        self.tell_problems()

    def tell_problems(self) -> None:
        for settings in self._all:
            for problem in settings.problems:
                self._complaints.tell(problem)

    def findings(self) -> list[Finding]:
        texts = (text for each in self._all for text in (*each.problems, *each.remarks))
        return [Finding("settings", text, "Fix or remove that.") for text in texts]

    def may_be_offered(self, name: str) -> bool:
        """A skill's rules change no tool list, since that would cost the cache."""
        denied, tool = _patterns(self._files.values(), "deny"), Subject(self._names(name))
        return not any(pattern.finds(tool) for pattern in denied if not pattern.parameter)

    @property
    def _all(self) -> list[Settings]:
        return [*self._files.values(), self._turn]

    def _names(self, name: str) -> tuple[str, ...]:
        tool = self._ctx[Tools].offered.get(name)
        return (*names_for(name), tool.full_name or name) if tool else ()

    async def _judge_by_name(self, point: PreExecute, next: Next[Verdict]) -> Verdict:
        intent = point.intent
        call = Subject(self._names(point.call.name), point.call.arguments, hosts=intent.hosts)
        if any(pattern.finds(call) for pattern in _patterns(self._all, "deny")):
            return Verdict("deny", "Refused by a deny rule. Do not try another way to do it.")
        verdict = await next()
        broken = [path for path, settings in self._files.items() if settings.unreadable]
        if broken and verdict.decision != "deny":
            name = code(label_of(self._ctx[Session], broken[0]))
            return Verdict("ask", f"{name} cannot be read, and may forbid this.", needs_user=True)
        asks = any(pattern.finds(call) for pattern in _patterns(self._all, "ask"))
        if asks and verdict.decision != "deny":
            return Verdict(
                "ask", "A rule in Claude Code's settings asks about this.", needs_user=True
            )
        allows = any(pattern.covers(call) for pattern in _patterns(self._all, "allow"))
        is_plain = verdict is point.by_default and not (intent.command or intent.writes)
        return Verdict("allow") if allows and is_plain else verdict

    def _give_rules(self, wanted: FindRules) -> None:
        for settings in self._all:
            wanted.found += [rule for _, rule in settings.rules if isinstance(rule, Rule)]
            wanted.described += [*settings.described, *settings.problems, *settings.remarks]

    def _give_variables(self, wanted: FindVariables) -> list[tuple[str, str]]:
        given = (item for settings in self._files.values() for item in settings.env.items())
        return [item for item in given if wanted.with_secrets or not is_secret_name(item[0])]

    def _forget_turn(self, _: TurnEnded) -> None:
        self._turn, self._denied_in_turn = Settings(), []


def _patterns(settings: Iterable[Settings], decision: Decision) -> list[Pattern]:
    rules = (rule for each in settings for its, rule in each.rules if its == decision)
    return [rule for rule in rules if isinstance(rule, Pattern)]
