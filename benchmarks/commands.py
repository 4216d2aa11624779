"""What each typed command costs: in a small project, and in a large one with a long session."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from compare import make_repository
from harness import World, call
from harness.git import git
from harness.rewinding import answer

SIZES = {"100 files, 5 turns": (100, 5), "100,000 files, 200 turns": (100_000, 200)}

# Each with words that its answer has when it worked.
TYPED = {
    "/status": "auto",
    "/diff": "notes.txt",
    "/why notes.txt:1": "Turn 0",
    "/check": "passed",
    "/undo": "Rewound",
    "/commit Add notes": "Committed",
}
IN_A_TERMINAL = {"sessions list": "Turn 0", "sessions search Turn": "Turn", "doctor": "sandbox"}


def work(world: World, files: int, turns: int) -> str:
    """A session in which each turn edits a line and runs a command."""
    world.write("notes.txt", "".join(f"line {n}.\n\n\n" for n in range(turns)))
    world.write("Makefile", "test:\n\ttest -s notes.txt\n")
    make_repository(world.workspace, files)
    git(world.workspace, "config", "user.name", "Benchmark")
    git(world.workspace, "config", "user.email", "benchmark@example.org")
    editor, session = world.open("--mode", "auto")
    for n in range(turns):
        edit = call("edit", file_path="notes.txt", old_string=f"line {n}.", new_string=f"new {n}.")
        world.turn(editor, session, edit, call("bash", command="make test"), prompt=f"Turn {n}")
    editor.request("session/close", sessionId=session)
    return session


def seconds(world: World, session: str) -> Iterator[tuple[str, float]]:
    start = time.perf_counter()
    editor = world.launch("--mode", "auto")
    editor.reopen(session)
    yield "start, and open the thread", time.perf_counter() - start
    for line, expected in (TYPED | IN_A_TERMINAL).items():
        start = time.perf_counter()
        said = answer(editor, session, line) if line in TYPED else world.run(*line.split()).stdout
        yield f"`{line}`", time.perf_counter() - start
        assert expected in said, said


def main() -> None:
    columns = []
    for files, turns in SIZES.values():
        with tempfile.TemporaryDirectory() as root, World(Path(root).resolve()) as world:
            columns.append(dict(seconds(world, work(world, files, turns))))
    print(f"| ms | {' | '.join(SIZES)} |\n|---|--:|--:|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name] * 1000:,.0f}' for column in columns)} |")


if __name__ == "__main__":
    main()
