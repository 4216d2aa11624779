"""A session as a regression test: its recorded replies, against real tools in a scratch copy."""

import difflib
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import structs

from dsh_acp.acp.probe_session import Nobody
from dsh_acp.boot import boot
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.sessions.beginning import commands_left_out
from dsh_acp.cli.sessions.recording import Recording
from dsh_acp.cli.sessions.scratch import copy_as_it_began
from dsh_acp.kernel import Context, Failure, Layer, Next, Scope
from dsh_acp.lib.runner import play
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.lib.wording import listed, shortened
from dsh_acp.seams import events
from dsh_acp.seams.config import Config, Home
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Text, text_of
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.store import Store
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import PreExecute, Tools, Verdict
from dsh_acp.seams.trust import Trust
from dsh_acp.seams.turns import standing
from dsh_acp.seams.user import User

MAX_DIFF_LINES = 40
MAX_NAMED = 10
MAX_NAME_CHARACTERS = 60


class Replayed:
    def __init__(self) -> None:
        self.results: dict[str, events.ToolFinished] = {}
        self.tools: set[str] = set()
        self.rows: set[str] = set()


async def replay(process: Scope, arguments: Namespace) -> None:
    recording = Recording(process[Sessions], arguments.id)
    header = recording.header
    with tempfile.TemporaryDirectory(prefix="dsh-acp-replay-") as name:
        scratch = Path(name).resolve()
        copy = scratch / "workspace"
        local = process.child()
        await local.load([process[Config].resolve().rows["files"]])
        blobs = process[Store].folder(header)
        with closing(SnapshotStore.of(process[Home].data, header.cwd)) as store:
            await copy_as_it_began(local[Files], copy, recording.records, store, blobs)
        for number, script in enumerate(recording.scripts(copy)):
            (scratch / f"{number}.jsonl").write_bytes(script)
        home = structs.replace(process[Home], data=scratch / "home")
        replayed = await _run(recording, arguments, home, scratch)

    def lines(result: events.ToolFinished | None) -> list[str]:
        text = _said(result).replace(str(copy), header.cwd)
        return recording.moved(text, header.cwd).split("\n")

    # The copy is not trusted and has no editor, so it lacks the servers that came with those.
    absent = {n for n in recording.names.values() if n.startswith("mcp__")} - replayed.tools
    ran = (id for id in recording.calls if id in recording.ran)
    compared = [id for id in ran if recording.names[id] not in absent]
    for sentence in _left_out(process, recording, replayed, absent):
        print(harmless(sentence), file=sys.stderr)
    differing = 0
    for id in compared:
        then, now = lines(recording.results.get(id)), lines(replayed.results.get(id))
        if then != now:
            differing += 1
            diff = list(difflib.unified_diff(then, now, "recorded", "replayed", lineterm=""))
            print(harmless("\n".join([f"✗ {recording.titles[id]}", *diff[:MAX_DIFF_LINES], ""])))
    if differing:
        raise Failure(f"Results that differ: {differing} of {len(compared)}.")
    print(f"Results that are the same: {len(compared)} of {len(compared)}.")


def _left_out(
    process: Scope, recording: Recording, replayed: Replayed, absent: set[str]
) -> Iterator[str]:
    workspace, records = Path(recording.header.cwd), recording.records
    is_trusted = process[Trust].trusts_config(workspace)
    files = process[Trust].config_files(workspace) if is_trusted else []
    setups = (r.event for r in records if isinstance(r.event, events.SetupNoted))
    rows = {row for setup in list(setups)[-1:] for row in setup.rows} - replayed.rows - {"models"}
    skipped = (id for id in recording.calls if id not in recording.ran)
    kinds = {
        "the workspace's hooks, servers and plugins": [
            str(file.relative_to(workspace) if file.is_relative_to(workspace) else file)
            for file in files
        ],
        "rows that do not run here": sorted(rows),
        "calls to servers that do not run here": sorted(absent),
        "calls that never ran, were stopped or need the user": [
            recording.titles.get(id, "a call") for id in skipped
        ],
    }
    for kind, names in kinds.items():
        if names:
            shown = [code(shortened(name, MAX_NAME_CHARACTERS)) for name in names]
            yield f"Left out, {kind}: {listed(shown, MAX_NAMED)}."
    if len(standing(records)) < len(records):
        yield "Left out: the turns that were rewound."
    yield from commands_left_out(records)


async def _run(recording: Recording, arguments: Namespace, home: Home, scratch: Path) -> Replayed:
    replayed = Replayed()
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
        process.owner.on(events.ToolFinished)(lambda end: replayed.results.update({end.id: end}))
        scope = await process[Sessions].open(Opening(scratch / "workspace"), attach)
        if scope.get(Target):
            raise Failure("A scratch copy cannot be made on a target. Replay without `target`.")
        session, prompts = scope[Session], list(recording.prompts())

        def unanswered() -> Iterator[events.Prompted]:
            while (done := len(session.all(events.Replied))) < len(prompts):
                yield events.Prompted((Text(prompts[done]),))
                if len(session.all(events.Replied)) == done:
                    raise Failure("A prompt did not reach the recorded model. A hook may block it.")

        # A cap ends one `play`. An error at the very end means that the recording was cut short.
        while len(session.all(events.Replied)) < len(prompts):
            outcome, _ = await play(scope, unanswered())
            if len(session.all(events.Replied)) < len(prompts) and (
                outcome.reason == "error" or not outcome.steps
            ):
                raise Failure(outcome.explanation)
        replayed.tools = set(scope[Tools].offered)
        replayed.rows = {id for id, mount in scope.mounts.items() if mount.state == "running"}
    return replayed


def _said(result: events.ToolFinished | None) -> str:
    if result is None:
        return "(It was not called.)"
    text = text_of(result.content)
    return f"{text}\n(It failed.)" if result.failed else text
