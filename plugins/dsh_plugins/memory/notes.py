"""Tells the model its notes, and lets it and the user change them."""

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.setup_files import Complaints
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.events import TurnEnded
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.memory import Memory
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError, Tools

needs = (Commands, Memory, Prompt, Session, Tools)


def apply(ctx: Context) -> None:
    store, complaints = ctx[Memory], Complaints(ctx[Session])
    notes: str | None = None
    ever_told = False

    @ctx.on(TurnEnded)
    def read_again(_: TurnEnded) -> None:
        nonlocal notes
        notes = None

    async def standing_notes() -> str | None:
        nonlocal notes, ever_told
        if notes is None:
            try:
                notes = await store.read()
            except Failure as failure:
                complaints.tell(str(failure))
                notes = ""
        ever_told |= bool(notes)
        heading = "Your notes on this workspace, which may be out of date:"
        return f"{heading}\n{notes or '(None.)'}" if ever_told else None

    ctx[Prompt].fact(ctx, "memory", standing_notes)
    if ctx[Session].is_subagent:
        return

    @ctx[Tools].add(ctx, kind="think")
    async def memory(add: str = "", remove: str = "") -> Intent:
        """Keep a one-line note for later sessions here: a preference or a hard-won fact that the
        code does not show. `remove` drops the note that contains those words."""
        changes = [
            f"{sign} {words}" for sign, words in (("-", remove), ("+", add)) if words.strip()
        ]
        if not changes:
            raise ToolError("Give `add` or `remove`.")

        async def run() -> str:
            await store.change(add, remove)
            return "Saved."

        # A note steers every later session, so it needs approval like any persistent effect.
        detail = block("\n".join(changes), "diff")
        return Intent("Change the notes", run, effect="changes to the notes", detail=detail)

    async def show(note: str) -> str:
        if note:
            await store.change(add=note)
        return f"{await store.read() or 'There are no notes.'}\n\nEdit them in {code(store.place)}."

    about = "Show this workspace's notes, or add one"
    ctx[Commands].register(ctx, SlashCommand("memory", about, show, "a note to add"))
