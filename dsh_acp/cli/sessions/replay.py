"""A session as a regression test: its recorded replies, against real tools in a scratch copy."""

import difflib
import os
import re
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from dsh_acp.boot import boot
from dsh_acp.cli.render import harmless
from dsh_acp.cli.sessions.scratch import copy_as_it_began
from dsh_acp.kernel import Context, Failure, Layer, Next, Scope
from dsh_acp.seams import events
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.config import Home
from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Event, Record
from dsh_acp.seams.messages import Text, text_of
from dsh_acp.seams.records import to_line
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.store import NoSuchSession, Store
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import PreExecute, Verdict
from dsh_acp.seams.turns import standing
from dsh_acp.seams.user import Answer, Unanswered, User

MAX_DIFF_LINES = 40
# These need the user, or what the user typed, and change nothing in the workspace.
TALK = ("ask_user_question", "exit_plan_mode", "update_goal", "memory")
# Not in the middle of `src/app`, but after an escaped newline or an option such as `-I`.
_PATH_BEGINS = r"(?:(?<![\w.])|(?<=\\[nt])|(?<=-\w))"


class Nobody(User):
    sees_unprompted_turns = False

    async def choose(
        self, card: events.ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        raise Unanswered("a replay asks nobody")


class Recording:
    """What stands of a session and its subagents."""

    def __init__(self, sessions: Sessions, id: str) -> None:
        self.header, self.records = sessions.read(id)
        stands = standing(self.records)
        self.logs = [[record.event for record in self.records if record.seq in stands]]
        for log in self.logs:
            for event in log:
                if isinstance(event, events.SubagentChanged) and not event.ended:
                    with suppress(NoSuchSession):
                        self.logs.append([r.event for r in sessions.read(event.session)[1]])
        everything = [event for log in self.logs for event in log]
        cards = [e for e in everything if isinstance(e, events.ToolCalled)]
        self.titles = {card.id: card.title for card in cards}
        self._spellings = _spellings(self.header.cwd, cards)
        self.results = {e.id: e for e in everything if isinstance(e, events.ToolFinished)}
        started = {e.id for e in everything if isinstance(e, events.ToolStarted)}
        started -= {card.id for card in cards if card.name in TALK}
        self.ran = {
            id for id, result in self.results.items() if id in started and not result.stopped
        }
        replies = (e.message for e in everything if isinstance(e, events.Replied))
        self.calls = [call.id for message in replies for call in message.calls]

    def moved(self, text: str, to: str, spell: Callable[[str], str] = str) -> str:
        """With `to` wherever the workspace is named."""
        names = "|".join(re.escape(spell(name)) for name in self._spellings)
        return re.sub(rf"{_PATH_BEGINS}(?:{names})(?![\w-])", lambda _: spell(to), text)

    def prompts(self) -> Iterator[str]:
        """For each reply, the prompt that it answered."""
        prompt = ""
        for event in self.logs[0]:
            if isinstance(event, events.Prompted):
                prompt = text_of(event.content)
            elif isinstance(event, events.Replied):
                yield prompt


async def replay(process: Scope, arguments: Namespace) -> None:
    recording = Recording(process[Sessions], arguments.id)
    header = recording.header
    with tempfile.TemporaryDirectory(prefix="dsh-acp-replay-") as name:
        scratch = Path(name).resolve()
        copy = scratch / "workspace"
        copy_as_it_began(Path(header.cwd), copy, recording.records, process[Store].folder(header))
        for number, log in enumerate(recording.logs):
            script = recording.moved(_script(log).decode(), str(copy), _as_in_json)
            (scratch / f"{number}.jsonl").write_bytes(script.encode())
        home = structs.replace(process[Home], data=scratch / "home")
        results = await _run(recording, arguments, home, scratch)
    compared = [id for id in recording.calls if id in recording.ran]
    differing = 0
    for id in compared:
        then, now = (
            recording.moved(_said(found.get(id)).replace(str(copy), header.cwd), header.cwd).split(
                "\n"
            )
            for found in (recording.results, results)
        )
        if then != now:
            differing += 1
            diff = list(difflib.unified_diff(then, now, "recorded", "replayed", lineterm=""))
            print(harmless("\n".join([f"✗ {recording.titles[id]}", *diff[:MAX_DIFF_LINES], ""])))
    if differing:
        raise Failure(f"Results that differ: {differing} of {len(compared)}.")
    print(f"Results that are the same: {len(compared)}, all.")


async def _run(
    recording: Recording, arguments: Namespace, home: Home, scratch: Path
) -> dict[str, events.ToolFinished]:
    results: dict[str, events.ToolFinished] = {}
    skipped = set(recording.calls) - recording.ran
    chosen = (r.event for r in recording.records if isinstance(r.event, events.OptionSet))
    options = {option.id: option.value for option in chosen}
    log, *children = (str(scratch / f"{n}.jsonl") for n in range(len(recording.logs)))
    settings = {
        "preset": options["preset"],
        "mode": arguments.mode,
        "plugins": {"recorded-model": {"log": log, "subagents": children}},
    }
    patches = [*arguments.patch, Path(__file__).with_suffix(".toml")]

    def attach(ctx: Context) -> None:
        ctx.provide(User, Nobody())

    async def skip_what_never_ran(point: PreExecute, next: Next[Verdict]) -> Verdict:
        return Verdict("deny") if point.call.id in skipped else await next()

    async with boot("sdk", patches, [Layer("the replay", settings)], home) as process:
        process.owner.wrap(PreExecute)(skip_what_never_ran)
        process.owner.on(events.ToolFinished)(lambda result: results.update({result.id: result}))
        scope = await process[Sessions].open(Opening(scratch / "workspace"), attach)
        if scope.get(Target):
            raise Failure("A scratch copy cannot be made on a target. Replay without `target`.")
        session, prompts = scope[Session], list(recording.prompts())
        while (done := len(session.all(events.Replied))) < len(prompts):
            session.append(events.Prompted((Text(prompts[done]),)))
            try:
                await scope[Agent].start().wait()
            except Failure:
                if len(session.all(events.Replied)) < len(prompts):
                    raise  # otherwise the recording was cut short, and has simply run out
            if len(session.all(events.Replied)) == done:
                raise Failure("A prompt did not reach the recorded model. A hook may block it.")
    return results


def _script(log: Sequence[Event]) -> bytes:
    said = (event for event in log if isinstance(event, events.Prompted | events.Replied))
    return b"".join(encode(to_line(Record(0, 0, event))) + b"\n" for event in said)


def _spellings(workspace: str, cards: Sequence[events.ToolCalled]) -> list[str]:
    """The workspace's names, longest first. The editor may have opened it through a link."""
    paths = {Path(at.path) for card in cards for at in card.locations}
    paths |= {Path(card.workdir) for card in cards if card.workdir}
    folders = {str(folder) for path in paths for folder in (path, *path.parents)}
    names = {workspace, *(name for name in folders if os.path.realpath(name) == workspace)}
    return sorted(names, key=len, reverse=True)


def _as_in_json(text: str) -> str:
    return encode(text)[1:-1].decode()


def _said(result: events.ToolFinished | None) -> str:
    if result is None:
        return "(It was not called.)"
    return text_of(result.content) + "\n(It failed.)" * result.failed
