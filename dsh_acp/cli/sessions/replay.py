"""A session as a regression test: its recorded replies, against real tools in a scratch copy."""

import difflib
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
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
        self.titles = {e.id: e.title for e in everything if isinstance(e, events.ToolCalled)}
        self.results = {e.id: e for e in everything if isinstance(e, events.ToolFinished)}
        started = {e.id for e in everything if isinstance(e, events.ToolStarted)}
        self.ran = {
            id for id, result in self.results.items() if id in started and not result.stopped
        }
        replies = (e.message for e in everything if isinstance(e, events.Replied))
        self.calls = [call.id for message in replies for call in message.calls]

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
            script = _script(log).replace(encode(header.cwd)[1:-1], encode(str(copy))[1:-1])
            (scratch / f"{number}.jsonl").write_bytes(script)
        home = structs.replace(process[Home], data=scratch / "home")
        results = await _run(recording, arguments, home, scratch)
    compared = [id for id in recording.calls if id in recording.ran]
    differing = 0
    for id in compared:
        then, now = (
            _lines(found.get(id), str(copy), header.cwd) for found in (recording.results, results)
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


def _lines(result: events.ToolFinished | None, copy: str, workspace: str) -> list[str]:
    if result is None:
        return ["(It was not called.)"]
    text = text_of(result.content).replace(copy, workspace)
    return [*text.split("\n"), *["(It failed.)"] * result.failed]
