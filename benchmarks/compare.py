"""What each agent adds to the model's own time, measured over ACP in one run.

The scripted model answers at once, so every millisecond is the agent's. A first, unmeasured
start warms each home. Figures are medians over the runs, with the agents interleaved.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from agents import AGENTS, prepare
from harness.editor import AgentError, Editor, allow_once, wait_for
from harness.model import Model, say

STEPS, CHUNKS, TURNS = 50, 20_000, 100
FILES, CHANGES = 10_000, 15
TARGETS = {
    "start to open session, ms": 0.6,
    "start to first answer, ms": 0.7,
    "first prompt, KB": 0.52,
    "read step, ms": 0.15,
    "memory after 50 steps, MB": 0.25,
    "relay 20,000 chunks, ms": 0.4,
    "cancel, ms": 1,
    "turn 100, ms": 0.45,
    "start to 100 turns replayed, ms": 0.6,
    "first command, ms": 1.5,
    "command step, ms": 0.6,
    "write step, ms": 0.35,
}
Figures = Iterator[tuple[str, float]]


class Bench:
    def __init__(self, name: str, root: Path) -> None:
        self.model = Model()
        self.agent = prepare(name, self.model.url, root / "home")
        self.workspace = root / "workspace"
        self.workspace.mkdir()
        for n in range(STEPS):
            lines = (f"value_{n}_{line} = {line}\n" for line in range(100))
            (self.workspace / f"m{n}.py").write_text("".join(lines))

    def editor(self, workspace: Path | None = None) -> Editor:
        editor = Editor(self.agent.command, self.agent.env, workspace or self.workspace)
        editor.answer = allow_once
        return editor


def since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def memory_mb(editor: Editor) -> float:
    """Proportional set size of the agent and its descendants."""
    total = 0
    for pid in editor.family():
        try:
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total += int(rollup.split("\nPss:")[1].split()[0])
        except (OSError, IndexError):
            continue
    return total / 1024


def cold_start(bench: Bench) -> Figures:
    bench.model.requests.clear()
    bench.model.script(say("ready"))
    with bench.editor() as editor:
        editor.initialize()
        session = editor.new_session()
        yield "start to open session, ms", since(editor.started)
        editor.prompt(session, "Hello")
        assert "ready" in editor.text(), "the reply never reached the editor"
        yield "start to first answer, ms", since(editor.started)
        yield "first prompt, KB", bench.model.requests[0].prompt_bytes / 1000


def working(bench: Bench) -> Figures:
    model = bench.model
    with bench.editor() as editor:
        editor.initialize()
        session = editor.new_session()
        model.requests.clear()
        model.script(
            *(bench.agent.read(bench.workspace / f"m{n}.py") for n in range(STEPS)), say("ok")
        )
        editor.prompt(session, "Read them all", timeout=120)
        assert f"value_{STEPS - 1}_99" in json.dumps(model.requests[-1].body), (
            "the files were not read"
        )
        gaps = [after.arrived - before.answered for before, after in pairwise(model.requests)]
        yield "read step, ms", statistics.median(gaps) * 1000
        yield "memory after 50 steps, MB", memory_mb(editor)

        session = editor.new_session()
        words = [f"w{n} " for n in range(CHUNKS)]
        model.script(say(*words))
        editor.prompt(session, "Talk", timeout=120)
        yield "relay 20,000 chunks, ms", since(model.requests[-1].answered)
        assert editor.text().endswith("".join(words)), "streamed text was lost"

        session = editor.new_session()
        model.script(say(*["word "] * 500, pause=0.02))
        asked = len(model.requests)
        turn = editor.start_prompt(session, "Talk slowly")
        assert wait_for(lambda: len(model.requests) > asked, 20)
        time.sleep(0.3)
        start = time.perf_counter()
        editor.cancel(session)
        turn.result(20)
        yield "cancel, ms", since(start)


def long_session(bench: Bench) -> Figures:
    times = []
    with bench.editor() as editor:
        editor.initialize()
        session = editor.new_session()
        for n in range(TURNS):
            bench.model.script(say(*[f"answer{n} "] * 100))
            start = time.perf_counter()
            editor.prompt(session, f"Question {n}")
            times.append(since(start))
    yield "turn 100, ms", statistics.median(times[-10:])
    with bench.editor() as editor:
        if editor.initialize()["agentCapabilities"].get("loadSession"):
            editor.reopen(session)
            assert wait_for(lambda: f"answer{TURNS - 1} " in editor.text(), 10), (
                "history was not replayed"
            )
            yield "start to 100 turns replayed, ms", since(editor.started)


def make_repository(folder: Path, files: int) -> None:
    for n in range(files):
        path = folder / f"package{n % (files // 100)}" / f"module{n}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value_{n} = {n}\n" * 100)
    git = ["git", "-c", "user.name=b", "-c", "user.email=b@example.org", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    os.sync()  # or the first agent to sync its log would wait for all of this


def changing(bench: Bench, files: int = FILES) -> Figures:
    """Steps with effects, each approved at once, in a repository that the agent has not seen."""
    model, agent = bench.model, bench.agent
    with tempfile.TemporaryDirectory(dir=bench.workspace.parent) as name:
        folder = Path(name)
        make_repository(folder, files)
        commands = [agent.shell(f"touch made{n}.txt") for n in range(CHANGES)]
        writes = [agent.write(folder / f"written{n}.txt", "text\n") for n in range(CHANGES)]
        with bench.editor(folder) as editor:
            editor.initialize()
            session = editor.new_session()
            model.requests.clear()
            model.script(*commands, *writes, say("ok"))
            editor.prompt(session, "Change things", timeout=180)
        assert len(list(folder.glob("*.txt"))) == 2 * CHANGES, "the files were not made"
    gaps = [(after.arrived - before.answered) * 1000 for before, after in pairwise(model.requests)]
    yield "first command, ms", gaps[0]
    yield "command step, ms", statistics.median(gaps[1:CHANGES])
    yield "write step, ms", statistics.median(gaps[CHANGES:])


PARTS: dict[str, Callable[[Bench], Figures]] = {
    "start": cold_start,
    "work": working,
    "long": long_session,
    "change": changing,
}


def measure(names: list[str], runs: int, parts: list[str]) -> dict[str, dict[str, float]]:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        benches = {name: Bench(name, Path(root, name)) for name in names}
        for bench in benches.values():
            list(cold_start(bench))
        for part in parts * runs:
            for name, bench in benches.items():
                try:
                    for figure, value in list(PARTS[part](bench)):
                        samples[figure][name].append(value)
                except (AgentError, AssertionError, TimeoutError) as error:
                    print(f"{name}: {part} failed: {error!r}")
    return {f: {n: statistics.median(v) for n, v in row.items()} for f, row in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("agents", nargs="+", choices=AGENTS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    table = measure(options.agents, options.runs, options.parts)
    if options.json:
        options.json.write_text(json.dumps(table, indent=1))
    print("| |", " | ".join(options.agents), "| ratio | target |")
    print("|---" * (len(options.agents) + 3) + "|")
    for figure, row in table.items():
        cells = [f"{row[name]:.1f}" if name in row else "-" for name in options.agents]
        print(f"| {figure} |", " | ".join([*cells, *against_peers(figure, row)]), "|")


def against_peers(figure: str, row: dict[str, float]) -> tuple[str, str]:
    """Our ratio to the best peer, and whether that meets the target."""
    # dsh shows nothing until a reply is whole, so it relays no stream.
    left_out = ("dsh-acp", "dsh") if figure.startswith("relay") else ("dsh-acp",)
    peers = [value for name, value in row.items() if name not in left_out]
    if not peers or "dsh-acp" not in row:
        return "-", "-"
    ratio = row["dsh-acp"] / min(peers)
    return f"{ratio:.2f}", f"{TARGETS[figure]}, {'met' if ratio <= TARGETS[figure] else 'missed'}"


if __name__ == "__main__":
    main()
