"""Going back to an earlier place in the log: the files, the conversation, or both."""

import re
import textwrap
from collections.abc import Collection

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.asking import confirm
from dsh_acp.lib.naming import named
from dsh_acp.seams import events
from dsh_acp.seams.changes import Changes, Work
from dsh_acp.seams.events import Rewound
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import PreExecute
from dsh_acp.seams.transcript import Transcript
from dsh_acp.seams.turns import turn_numbered, turns_in
from dsh_plugins.changes.rewind.events import Restoring
from dsh_plugins.changes.rewind.history import History
from dsh_plugins.changes.rewind.parts import part_meant
from dsh_plugins.changes.rewind.restore import NOT_COVERED, Restoration, always_ask

USAGE = (
    "`/rewind N` goes back to just before turn N. Add `files` or `conversation` to rewind only "
    "that."
)
SIDES = {
    "": (True, True),
    "files": (True, False),
    "conversation": (False, True),
}
REDO = "`/redo` takes this back."
PUT_BACK = "The user put these files back to an earlier state"


class Travel:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        ctx.wrap(PreExecute)(always_ask)

    async def rewind(self, text: str) -> str | None:
        if not text:
            return self._listing()
        if not (asked := re.fullmatch(r"(\d{1,9})\s*(files|conversation|)", text.lower())):
            raise Failure(USAGE)
        await self._before(int(asked[1]), asked[2])
        return None

    async def undo(self, text: str) -> None:
        if text.lower() == "rest":
            await self._take_back_the_rest()
            return
        if text.lower() not in SIDES:
            await self._take_back_a_part(text)
            return
        if not (turns := turns_in(self._session.records)):
            raise Failure("There is no turn to undo.")
        await self._before(len(turns), text.lower())

    async def redo(self) -> None:
        if not (last := self._last_rewind()):
            raise Failure("There is no rewind to take back. After a new turn, use `/recover`.")
        await self._go(last.since, "the last rewind", last.files, last.conversation, redo=True)

    async def _take_back_the_rest(self) -> None:
        last = self._last_rewind()
        if not (last and last.files) or last.back_to is None:
            raise Failure("`/undo rest` follows an `/undo` or a `/rewind` that left files alone.")
        await self._go(last.back_to, "the same turn", True, False, claim_all=True)

    async def _take_back_a_part(self, typed: str) -> None:
        """The thread's changes to a file or a folder, or one hunk. The conversation stays."""
        session, changes = self._session, self._ctx[Changes]
        history = await run_sync(History, list(session.records), changes, 0, False)
        part = await part_meant(self._ctx, typed, history.nets)
        history.narrow(part.place)
        restoration = Restoration(self._ctx, session.records[-1].seq + 1)
        title = f"Undo this thread's changes at {part.name}"
        if not await self._restore(restoration, history, title, part.only):
            return
        if not restoration.restored:
            raise Failure(restoration.summary())
        text = f"The user took back your changes at {part.name}. Do not make them again unasked."
        session.append(events.Reminder("rewind", text))
        said = f"Undid this thread's changes at {part.name}. {restoration.summary()} {REDO}"
        session.append(Rewound(said, restoration.since, conversation=False))

    async def _restore(
        self, restoration: Restoration, history: History, title: str, only: Work | None = None
    ) -> bool:
        """Put the files back. Returns False, and tells the user, if that was cut short."""
        try:
            await restoration.carry_out(history, title, only)
        finally:
            if restoration.is_half_done:
                self._mark_as_half_done(restoration)
        return not restoration.is_half_done

    def _last_rewind(self) -> Rewound | None:
        """The latest that stands, if no turn has followed it."""
        rewinds: list[Rewound] = []
        for record in self._session.records:
            match record.event:
                case events.PromptAccepted() | events.RequestSent():
                    rewinds.clear()
                case Rewound(redo=True):
                    del rewinds[-1:]
                case Rewound() as rewind:
                    rewinds.append(rewind)
        return rewinds[-1] if rewinds else None

    async def settle(self, restoring: Restoring) -> None:
        """Find out how far a rewind came, if it was killed, and tell the user."""
        for record in reversed(self._session.records):
            if isinstance(record.event, Rewound):
                return
            if record.event is restoring:
                break
        restoration = Restoration(self._ctx, restoring.since)
        await restoration.take_stock_after_a_kill(restoring)
        self._mark_as_half_done(restoration)

    def _listing(self) -> str:
        lines = [
            f"{number}. {code(textwrap.shorten(turn.prompt[:500], 100) or '(no prompt)')}"
            for number, turn in enumerate(turns_in(self._session.records), start=1)
        ]
        if not lines:
            return "There is no turn to go back to."
        return "\n\n".join(["\n".join(lines), USAGE, NOT_COVERED])

    async def _before(self, number: int, side: str) -> None:
        turn = turn_numbered(turns_in(self._session.records), number)
        await self._go(turn.start, f"turn {number}", *SIDES[side])

    async def _go(
        self,
        seq: int,
        place: str,
        files: bool,
        conversation: bool,
        *,
        redo: bool = False,
        claim_all: bool = False,
    ) -> None:
        session = self._session
        since = session.records[-1].seq + 1
        history = await run_sync(History, list(session.records), self._ctx[Changes], seq, claim_all)
        restoration = Restoration(self._ctx, since)
        title = f"Rewind the files to before {place}"
        if files and not await self._restore(restoration, history, title):
            return
        is_stuck = bool(restoration.left) and not (restoration.restored or restoration.repaired)
        if is_stuck and conversation and not redo:
            question = "No file can go back. Drop the conversation all the same?"
            detail = restoration.summary()
            if not await confirm(self._ctx, "/rewind", question, detail, "Drop it", "Keep it"):
                raise Failure(f"Nothing was rewound. {detail}")
        if conversation:
            self._reset_conversation(seq)
            changed = {*restoration.left, *restoration.merged} if files else history.nets
            self._remind("These files have changed since the conversation above", changed)
        else:
            self._remind(PUT_BACK, restoration.restored)
        sides = {"files": files and not is_stuck, "conversation": conversation}
        what = " and ".join(side for side, is_rewound in sides.items() if is_rewound)
        said = [f"Rewound the {what} to before {place}."] if what else []
        if files:
            said.append(restoration.summary())
        what = what or "files"
        for note in restoration.repaired:
            session.append(events.Reminder("rewind", f"The user rewound the {what}. {note}"))
        for note in history.git_notes():
            session.append(events.Reminder("rewind", f"The user rewound the {what}. {note}"))
            said.append(note)
        if not redo and any(sides.values()):
            said.append(REDO)
        if restoration.has_replaced_files:
            said.append("`/recover` brings back what it removed or overwrote, also later.")
        session.append(Rewound(" ".join(said), since, files, conversation, redo, seq))

    def _mark_as_half_done(self, restoration: Restoration) -> None:
        self._remind(PUT_BACK, restoration.restored)
        text = (
            f"A rewind was interrupted. {restoration.summary()} The conversation is as it was. "
            "Give the command again to finish it, or `/redo` to take this part back."
        )
        self._session.append(Rewound(text, restoration.since, conversation=False))

    def _reset_conversation(self, seq: int) -> None:
        session = self._session
        shown = session.last(events.TodosWritten)
        then = Transcript(record.event for record in session.records if record.seq < seq)
        messages = then.request("").messages
        session.append(events.PrefixReset("rewind", messages=messages, back_to=seq))
        if (plan := session.last(events.TodosWritten)) != shown:
            session.append(plan or events.TodosWritten(()))  # for the editor

    def _remind(self, words: str, paths: Collection[str]) -> None:
        if paths:
            self._session.append(events.Reminder("rewind", f"{words}: {named(paths)}."))
