"""`AGENTS.md` and its like: the user's, the repository's, and those of folders that are touched.

Each folder's instructions are a fact, so they come back after a compaction or a rewind. They are
read once in a turn.
"""

from contextlib import suppress
from os.path import normpath
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.ledger import Ledger
from dsh_acp.lib.naming import named
from dsh_acp.lib.setup_files import (
    Complaints,
    OwnFiles,
    SetupFiles,
    WorkspaceFiles,
    label_of,
    users_folders,
)
from dsh_acp.lib.setup_places import codex_home
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Notice, ToolCalled, TurnStarted
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Prefix
from dsh_acp.seams.prompt import Assemble, Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup import FindSetupFiles, SetupFile
from dsh_acp.seams.trust import Trust
from dsh_plugins.project.instructions.finding import Found, find

if TYPE_CHECKING:
    from dsh_plugins.project.instructions.path_rules import PathRule

needs = (Boundary, Files, Home, Prompt, Session, Trust)


class Instructions:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        self._workspace, self._complaints = WorkspaceFiles(ctx), Complaints(ctx[Session])
        self._facts: dict[Path | None, str] = {}
        """By the folder that they apply in. The user's own are under None."""
        self._read: dict[Path | None, set[str]] = {}
        """The folders that were looked at in this turn, and the texts found there."""
        self._touched: set[Path] = set()
        self._touched_files: set[Path] = set()
        self._waiting: dict[Path, tuple[PathRule, set[Path]]] = {}
        """The rules with `paths` that no file has met in this turn, with the files tried."""
        self._rule_texts: dict[Path, str] = {}
        self._found: dict[Path, Found] = {}
        self._told: set[Path] = set()
        self._stale = True
        self._session.watch(ctx, ToolCalled, self._note_call)
        ctx.on(TurnStarted)(self._note_turn)

    async def refresh(self) -> None:
        if self._stale:
            self._read, self._waiting, self._found = {}, {}, {}
            own = [*users_folders(), codex_home(), self._ctx[Home].config]
            await self._load(None, OwnFiles(), own)
            folders = [*await self._workspace.lineage(), *self._ctx[Boundary].workspace]
            for folder in [*folders, *filter(None, self._facts)]:
                await self._load(folder, self._workspace, [folder])
            self._stale = False
        roots = self._ctx[Boundary].workspace
        for touched in sorted(self._touched.difference(self._read)):
            for folder in reversed([touched, *touched.parents]):
                if any(map(folder.is_relative_to, roots)):
                    await self._load(folder, self._workspace, [folder])
        self._touched.clear()
        for path, (rule, tried) in list(self._waiting.items()):
            untried = self._touched_files - tried
            tried |= untried
            if untried and rule.is_about(untried):
                del self._waiting[path]
                await self._send(rule)

    async def _send(self, rule: "PathRule") -> None:
        from dsh_plugins.project.instructions.reader import Reader

        async def current() -> str:
            return self._rule_texts[rule.path]

        if rule.path not in self._rule_texts:
            self._ctx[Prompt].fact(self._ctx, f"rule {rule.path}", current)
            self._rule_texts[rule.path] = ""
        reader = Reader(self._session, rule.files, self._complaints, set())
        self._rule_texts[rule.path] = await reader.render([rule.path], rule.base)

    async def setup_files(self) -> list[SetupFile]:
        await self.refresh()
        files = []
        for found in self._found.values():
            files += [SetupFile(path, "instructions") for path in found.always]
            files += [rule.as_setup_file() for rule in found.rules]
            for path, other in found.passed_over.items():
                obstacle = f"{code(label_of(self._session, other))} is sent in its place"
                files.append(SetupFile(path, "instructions", obstacle))
        return files

    def tell_what_is_passed_over(self) -> None:
        """Name the unused instruction files, once for a workspace and not in every thread."""
        paths = [path for found in self._found.values() for path in found.passed_over]
        news = [{"file": str(path)} for path in paths if path not in self._told]
        if not news or self._session.is_subagent:
            return
        self._told.update(paths)
        ledger = Ledger(self._ctx[Home].data / "passed-over", self._session.local_cwd)
        with suppress(Failure, OSError):
            told = ledger.read()
            news = [entry for entry in news if entry not in told]
            ledger.write([*told, *news])
        if news:
            names = named(label_of(self._session, Path(entry["file"])) for entry in news)
            text = f"Not sent, as they may repeat other instructions: {names}. `/status` says more."
            self._session.append(Notice(text))

    async def _load(self, scope: Path | None, files: SetupFiles, folders: list[Path]) -> None:
        if scope in self._read:
            return
        paths, described = [], []
        for folder in folders:
            here = await find(files, folder, scope or self._session.cwd, is_project=bool(scope))
            self._found[folder] = here
            paths += here.always
            described += [rule for rule in here.rules if rule.description and not rule.patterns]
            self._waiting |= {rule.path: (rule, set()) for rule in here.rules if rule.patterns}
        text, found = "", set[str]()
        if paths:
            from dsh_plugins.project.instructions.reader import Reader

            above = (self._read.get(outer, ()) for outer in (None, *(scope or Path()).parents))
            reader = Reader(self._session, files, self._complaints, set().union(*above))
            text, found = await reader.render(paths, scope), reader.seen
        if described:
            lines = (f"\n- {self._session.label(r.path)}: {r.description}" for r in described)
            text = (
                f"{text}\n\nRead one of these rules when it fits the task:{''.join(lines)}".strip()
            )
        self._read[scope] = found
        if scope in self._facts:
            self._facts[scope] = text or f"The instructions for {scope or 'all work'} are gone."
        elif text:
            self._facts[scope] = text

            async def current() -> str:
                return self._facts[scope]

            self._ctx[Prompt].fact(self._ctx, f"instructions for {scope or 'all work'}", current)

    def _note_call(self, call: ToolCalled) -> None:
        files = [self._session.path(normpath(location.path)) for location in call.locations]
        self._touched_files.update(files)
        self._touched.update(file.parent for file in files)
        if call.workdir:
            self._touched.add(Path(normpath(call.workdir)))

    def _note_turn(self, _: TurnStarted) -> None:
        self._stale = True


def apply(ctx: Context) -> None:
    instructions = Instructions(ctx)

    @ctx.wrap(Assemble)
    async def refresh(_: Assemble, next: Next[Prefix]) -> Prefix:
        await instructions.refresh()
        instructions.tell_what_is_passed_over()
        return await next()

    ctx.on(FindSetupFiles)(lambda _: instructions.setup_files())
