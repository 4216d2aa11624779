"""How long `/why` takes in a workspace with 1,000 sessions, which all changed the same file."""

import hashlib
import json
import statistics
import tempfile
import time
from pathlib import Path

from harness import World, call, say

SESSIONS = 1000
ROUNDS = 9


def source(version: int) -> bytes:
    """Each session rewrites one line, and the first session's line is the only one left alone."""
    lines = [f"value_{n} = {n}" for n in range(300)]
    if version:
        lines[10], lines[200] = "written_first = True", f"version = {version}"
    return "\n".join(lines).encode()


def fill(world: World) -> int:
    """Copies one real session, each copy with its own change. Gives the size of a log."""
    world.write("a.py", source(0))
    editor, session = world.open("--mode", "auto")
    reads = [call("read", file_path="a.py")] * 2
    world.turn(editor, session, *reads, call("write", file_path="a.py", content=source(1).decode()))
    world.model.script(say(*["word "] * 1000))
    editor.prompt(session, "Explain it")
    editor.crash()
    original = world.log_file(session)
    [changed] = (line for line in world.log(session) if line["type"] == "files/changed")
    log = original.read_text()
    for n in range(SESSIONS):
        folder = original.with_name(f"{n:016x}")
        folder.mkdir()
        before, after = (
            {"kind": "file", "content": save(folder, source(version))} for version in (n, n + 1)
        )
        changes = json.dumps([{"path": "a.py", "before": before, "after": after}])
        text = log.replace(changed["data"]["changes"], save(folder, changes.encode()))
        text = text.replace(f'"time":{changed["time"]}', f'"time":{changed["time"] + n}')
        folder.with_suffix(".jsonl").write_text(text.replace(session, folder.name))
    original.unlink()
    world.write("a.py", source(SESSIONS))
    world.verifies = False
    return len(log)


def save(folder: Path, data: bytes) -> str:
    name = hashlib.sha256(data).hexdigest()
    (folder / name).write_bytes(data)
    return name


def main() -> None:
    with tempfile.TemporaryDirectory() as root, World(Path(root).resolve()) as world:
        print(f"{SESSIONS:,} logs of {fill(world) / 1000:.0f} KB each")
        editor, session = world.open()
        editor.request("session/list", cwd=str(world.workspace))  # as an editor's history does

        def milliseconds(line: int, expected: str) -> float:
            start = time.perf_counter()
            editor.prompt(session, f"/why a.py:{line}")
            took = (time.perf_counter() - start) * 1000
            assert expected in editor.updates("agent_message_chunk")[-1]["content"]["text"]
            return took

        newest = f"{SESSIONS - 1:016x}"
        print(f"| The first use, which builds the index | {milliseconds(201, newest):.0f} |")
        for name, line, expected in (
            ("A line of the newest session", 201, newest),
            ("A line of the oldest session", 11, f"{0:016x}"),
            ("A line that the agent did not write", 1, "did not write"),
        ):
            took = statistics.median(milliseconds(line, expected) for _ in range(ROUNDS))
            print(f"| {name} | {took:.0f} |")


if __name__ == "__main__":
    main()
