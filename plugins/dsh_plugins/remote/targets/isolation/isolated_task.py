"""One isolated task: make a copy, let the subagent work there, and keep its patch.

The copy is removed only if the patch has all that is new in it.
"""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import anyio

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.mode import is_read_only
from dsh_acp.seams.events import Notice, Reminder
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Call, Intent, ToolError, Tools
from dsh_acp.seams.worktrees import Worktree, Worktrees
from dsh_plugins.remote.targets import Address, copies
from dsh_plugins.remote.targets.isolation import Isolated
from dsh_plugins.remote.targets.opening import open_target

MAX_SHOWN_CHARACTERS = 20_000
TIDYING_SECONDS = 30

Copy = Worktree | copies.Copy
"""On this machine, or on a target."""


class IsolatedTask:
    def __init__(self, ctx: Context, task: Delegate, work: Next[str]) -> None:
        self._task, self._work, self._session = task, work, ctx[Session]
        self._original = copies.Place(ctx[Processes], self._session.cwd)
        self._is_fleeting = False
        self._ctx = ctx.branch()  # what it opens ends with the task

    async def run(self, address: Address | None) -> str:
        if is_read_only(self._ctx):
            raise ToolError("Nothing can change in this mode, so leave out `isolation`.")
        self._is_fleeting = bool(address and address.e2b)
        try:
            copy = await (self._copy_to(address) if address else self._copy_here())
            target = self._task.target or self._ctx.get(Target)
            place = f"{target.name}:{copy.workspace}" if target else str(copy.workspace)
            self._task.isolation, self._task.cwd = "", copy.workspace
            self._session.append(Isolated(self._task.description, place))
            return await self._work_in(copy, place)
        finally:
            await self._ctx.close()

    async def _copy_here(self) -> Copy:
        if self._ctx.get(Target) is None:
            self._task.worktree = await self._ctx[Worktrees].make()
            return self._task.worktree
        try:
            return await copies.worktree(self._original)
        except Failure as failure:
            raise ToolError(
                f"No worktree could be made. It needs a git repository. {failure}"
            ) from None

    async def _copy_to(self, address: Address) -> copies.Copy:
        name, made = self._task.isolation, list[copies.Copy]()
        target = self._task.target = open_target(self._ctx, self._ctx[Processes], name, address)

        async def send() -> str:
            made.append(await copies.send(self._original, target.processes))
            return f"Copied to {made[0].workspace}."

        effect = f"copying the workspace to the target {name}"
        call = Call(new_call_id(), "copy", {}, parent=self._task.call_id)
        intent = Intent(f"Copy the workspace to {name}", send, effect=effect)
        result = await self._ctx[Tools].perform(call, "other", intent)
        if not made:
            raise ToolError(result.text)
        return made[0]

    async def _work_in(self, copy: Copy, place: str) -> str:
        answer = None
        try:
            answer = await self._work()
        finally:
            with anyio.CancelScope(shield=True):
                outcome = await self._collect(copy, place)
            self._session.append(Isolated(self._task.description, place, is_settled=True))
            # The patch must outlive Stop or a failure, and an answer in JSON has no room for it.
            if answer is None or self._task.objection:
                about = f"About the subagent “{self._task.description}”: {outcome}"
                self._session.append(Reminder("isolation", about))
        return answer if self._task.objection else f"{answer}\n\n{outcome}"

    async def _collect(self, copy: Copy, place: str) -> str:
        try:
            with anyio.fail_after(TIDYING_SECONDS):
                patch, rest = await self._news_in(copy)
                saved = await self._save(patch) if patch else None
        except (Failure, OSError) as error:
            return self._kept(place, f"its changes could not be read: {error}")
        said = list(copy.doubts) if isinstance(copy, Worktree) else []
        if rest:
            said.append(self._kept(place, f"it holds what no patch has: {', '.join(rest)}"))
        else:
            with anyio.move_on_after(TIDYING_SECONDS), suppress(Failure, OSError):
                if isinstance(copy, Worktree):
                    await self._ctx[Worktrees].remove(copy)
                else:
                    await copy.remove()
        if saved is None:
            return " ".join(said if rest else [*said, "It changed no file."])
        text = patch.decode(errors="replace")
        more = "\n(The rest is in the file.)" if len(text) > MAX_SHOWN_CHARACTERS else ""
        command = shlex.join(["git", "apply", str(saved)])
        said.append(f"It worked in a copy. To take its changes, run `{command}`.")
        return f"{' '.join(said)}\n{text[:MAX_SHOWN_CHARACTERS]}{more}"

    async def _news_in(self, copy: Copy) -> tuple[bytes, tuple[str, ...]]:
        if isinstance(copy, Worktree):
            contents = await self._ctx[Worktrees].contents(copy)
            return contents.patch, contents.rest
        return (await copy.changes())[1], await copy.left_out_of_patch()

    def _kept(self, place: str, reason: str) -> str:
        text = f"The subagent's copy is kept in {code(place)}, because {reason}."
        if self._is_fleeting:
            text = f"The subagent's sandbox ends with it, although {reason}."
        self._session.append(Notice(text, "warning"))
        return text

    async def _save(self, patch: bytes) -> Path:
        """Beside the log, and where the parent's commands can read it."""
        kept = self._session.folder / self._session.save_blob(patch)
        if self._ctx.get(Target) is None:
            return kept
        script = 'file=$(mktemp); cat >"$file"; printf %s "$file"'
        return Path(os.fsdecode(await self._original.run(script, input=patch)))
