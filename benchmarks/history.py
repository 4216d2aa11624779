"""What time travel costs: a snapshot against `git status`, and 5,000 sessions against 50."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import anyio

from dsh_acp.boot import boot
from dsh_acp.seams.archive import Archive
from dsh_acp.seams.config import Home
from dsh_acp.seams.processes import Processes
from dsh_plugins.sessions.rewind.snapshots import Snapshots
from dsh_plugins.sessions.rewind.states import blob_name
from harness import World, call

FILES, FILES_PER_FOLDER = 50_000, 20
ROUNDS = 15
SETTLE_SECONDS = 2.5  # git, and the indexes, look twice at what was written just now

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


async def snapshots(world: World) -> None:
    def git(*words: str) -> None:
        who = ("-c", "user.name=b", "-c", "user.email=b@example.org", "-c", "gc.auto=0")
        packed = ("-c", "core.bigFileThreshold=1") * (words[0] == "add")
        command = ["git", *who, *packed, *words]
        subprocess.run(command, cwd=world.workspace, env=world.env, check=True, capture_output=True)

    async def status() -> None:
        git("status")

    for n in range(FILES):
        folder = n // FILES_PER_FOLDER
        world.write(f"p{folder // 50}/m{folder}/f{n}.py", f"value = {n}\n" * 20)
    await anyio.sleep(SETTLE_SECONDS)
    for words in (("init",), ("add", "."), ("commit", "-m", "All")):
        git(*words)
    async with boot("sdk", home=Home(world.home, world.home)) as scope:
        for which in ("workspace", "later session"):
            shots = Snapshots(scope[Processes], world.home / "snapshots/a", world.workspace, [])
            print(f"First snapshot of a {which}: {await once_ms(partial(shots.take, None)):.0f} ms")
            if which == "workspace":
                shots.close()

        def change() -> None:
            world.write("p0/m0/f0.py", os.urandom(8).hex())
            world.write(f"p1/m50/{os.urandom(8).hex()}.py", "new")

        print("\n| 50,000 files, ms | git status | snapshot | ratio |\n|---|--:|--:|--:|")
        take = partial(shots.take, blob_name)
        await compare("nothing changed", status, take)
        await compare("one file changed, one new", status, take, change)
        shots.close()


def fill(world: World, count: int) -> None:
    world.write("a.py", "def parse(text):\n    return text.split()\n" * 20)
    with world.launch() as editor:
        session = editor.new_session()
        world.turn(editor, session, call("read", file_path="a.py"), prompt="Mend the parser NUMBER")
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
        folders = [Path(tempfile.mkdtemp(dir=root)).resolve() for _ in range(3)]
        with World(folders[0]) as world:
            await snapshots(world)
        with World(folders[1]) as few, World(folders[2]) as many:
            await sessions(few, many)


if __name__ == "__main__":
    anyio.run(main)
