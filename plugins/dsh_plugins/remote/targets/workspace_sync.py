"""A workspace copied into a sandbox at first use, whose changes are offered back each turn."""

import anyio

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.seams.agent import TurnStopping
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Notice
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_plugins.remote.targets import copies

MAX_SHOWN_CHARACTERS = 100_000


class WorkspaceSync:
    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx, self._name, self._session = ctx, name, ctx[Session]
        self._here = copies.Place(ctx[Processes], self._session.local_cwd, "host")
        self._copy: copies.Copy | None = None
        self._offered = ""
        ctx.wrap(TurnStopping)(self._at_the_end)
        if commands := ctx.get(Commands):
            commands.add(ctx)(self.pull)

    async def upload(self) -> tuple[tuple[str, ...], bytes]:
        there = copies.Place(self._ctx.scope[Processes], self._session.cwd)
        archive = await copies.pack(self._here)
        self._copy = await copies.describe_copy(self._here, archive, there)
        return copies.unpack_command(there.folder), archive

    async def pull(self, _: str) -> str:
        """Bring the sandbox's changes back to this machine"""
        return await self._offer(again=True) or "Nothing has changed in the sandbox."

    async def _at_the_end(self, _: TurnStopping, next: Next[None]) -> None:
        await next()
        try:
            await self._offer(again=False)
        except (Failure, OSError) as error:
            text = f"The sandbox's changes could not be read: {code(str(error))} Try `/pull`."
            self._session.append(Notice(text, "warning"))

    async def _offer(self, again: bool) -> str:
        if (copy := self._copy) is None:
            return ""
        tree, patch = await copy.changes()
        if not patch or (tree == self._offered and not again):
            return ""
        self._offered = tree
        saved = code(str(self._session.folder / self._session.save_blob(patch)))

        async def bring_back() -> str:
            with anyio.CancelScope(shield=True):
                try:
                    await copies.apply(self._here, patch)
                except Failure as failure:
                    raise Failure(f"Nothing was changed. The patch is {saved}. {failure}") from None
                copy.base = tree
            return "The changes are now on this machine."

        text = patch.decode(errors="replace")
        cut = len(text) > MAX_SHOWN_CHARACTERS
        intent = Intent(
            f"Bring back the changes from {self._name}",
            bring_back,
            effect="this patch to the files on this machine",
            once=True,
            detail=(f"This is only its start. Read all of it in {saved}.\n\n" if cut else "")
            + block(text[:MAX_SHOWN_CHARACTERS], "diff"),
        )
        result = await self._ctx[Tools].perform(Call(new_call_id(), "pull", {}), "edit", intent)
        return "The changes stay in the sandbox." if result.refused else result.text
