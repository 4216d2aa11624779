"""What history costs: commands among many files, a large undo, and 5,000 sessions against 50."""

import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import anyio

from compare import FILES, Bench, changing, make_repository
from dsh_acp.boot import boot
from dsh_acp.seams.archive import Archive
from dsh_acp.seams.config import Home
from harness import World, call, say

ROUNDS = 15
SETTLE_SECONDS = 2.5  # the indexes look twice at what was written just now

Work = Callable[[], Awaitable[object]]


async def once_ms(work: Work) -> float:
    start = time.perf_counter()
    await work()
    return (time.perf_counter() - start) * 1000


async def compare(name: str, base: Work, other: Work, prepare: Callable[[], object] = int) -> None:
    """The two take turns, so that a busy machine slows both."""
    pairs = []
    for _ in range(ROUNDS):
        prepare()
        pairs.append((await once_ms(base), await once_ms(other)))
    one, two = map(statistics.median, zip(*pairs, strict=True))
    print(f"| {name} | {one:.1f} | {two:.1f} | {two / one:.2f} |", flush=True)


def commands(root: Path) -> None:
    bench = Bench("dsh-acp", root)
    small, large = (dict(changing(bench, files)) for files in (FILES, 10 * FILES))
    print("| | 10,000 files | 100,000 | ratio |\n|---|--:|--:|--:|")
    for figure, one in small.items():
        print(f"| {figure} | {one:.1f} | {large[figure]:.1f} | {large[figure] / one:.2f} |")


def undoing(world: World) -> None:
    """Another session is asked something all the while, to show whether the process is held up."""
    make_repository(world.workspace, FILES)
    editor, session = world.open("--mode", "auto")
    other = editor.new_session()

    def measure(name: str, prompt: str) -> None:
        start, waits = time.perf_counter(), [0.0]
        turn = editor.start_prompt(session, prompt)
        while not turn.done():
            asked = time.perf_counter()
            editor.choose(other, "mode", "auto")
            waits.append(time.perf_counter() - asked)
            time.sleep(0.02)
        print(f"| {name} | {(time.perf_counter() - start) * 1000:.0f} | {max(waits) * 1000:.0f} |")

    world.turn(editor, session, call("bash", command="touch first"))
    world.model.script(call("bash", command="rm -r package*"), say("Done."))
    print("\n| ms | in all | longest wait of another session |\n|---|--:|--:|")
    measure("deleting 10,000 files", "Go")
    measure("undoing that", "/undo")
    assert len(list(world.workspace.glob("package*/*"))) == FILES


def fill(world: World, count: int) -> None:
    world.write("a.py", "def parse(text):\n    return text.split()\n" * 20)
    with world.launch() as editor:
        session = editor.new_session()
        world.turn(editor, session, call("read", file_path="a.py"), prompt="Fix the parser NUMBER")
    original = world.log_file(session)
    text = original.read_text()
    for n in range(count):
        id = f"{n:016x}"
        original.with_stem(id).write_text(
            text.replace(session, id).replace("NUMBER", f"ticket{n}x")
        )
    original.unlink()
    world.verifies = False  # the copies' prompts are not the ones that were sent


async def sessions(few: World, many: World) -> None:
    async def command(world: World, *words: str) -> None:
        assert world.run("sessions", *words).stdout

    async def listed(editor, world: World) -> None:
        assert len(editor.request("session/list", cwd=str(world.workspace))["sessions"]) == 50

    async def found(scope, world: World, text: str) -> None:
        assert await scope[Archive].search(text, world.workspace)

    fill(few, 50)
    fill(many, 5000)
    await anyio.sleep(SETTLE_SECONDS)
    print()
    for words in (("list",), ("search", "parser")):
        took = await once_ms(partial(command, many, *words))
        print(f"First `sessions {words[0]}` of 5,000, which builds its index: {took:.0f} ms")
        await command(few, *words)
    print("\n| ms | 50 sessions | 5,000 | ratio |\n|---|--:|--:|--:|")
    for words in (("list",), ("search", "parser"), ("search", "ticket7x")):
        runs = (partial(command, world, *words) for world in (few, many))
        await compare(f"`sessions {' '.join(words)}`", *runs)
    async with (
        boot("sdk", home=Home(few.home, few.home)) as small,
        boot("sdk", home=Home(many.home, many.home)) as large,
    ):
        for text, where in (("parser", "every session"), ("ticket7x", "one session")):
            runs = (partial(found, *pair, text) for pair in ((small, few), (large, many)))
            await compare(f"the search alone, for a word in {where}", *runs)
    editors = [(world.launch(), world) for world in (few, many)]

    def begin_another() -> None:
        for editor, world in editors:
            world.turn(editor, editor.new_session())

    lists = [partial(listed, *pair) for pair in editors]
    await compare("`session/list`", *lists)
    await compare("`session/list`, after a new session", *lists, begin_another)


async def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(tempfile.mkdtemp(dir=root)).resolve() for _ in range(4)]
        commands(folders[3])
        with World(folders[0]) as world:
            undoing(world)
        with World(folders[1]) as few, World(folders[2]) as many:
            await sessions(few, many)


if __name__ == "__main__":
    anyio.run(main)
