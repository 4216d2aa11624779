"""How dsh-acp's costs grow: each figure at a usual size, and at ten times that."""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from compare import Bench, memory_mb, since
from harness.model import call, say

Figures = Iterator[tuple[str, float]]


def peak_mb(editor) -> float:
    status = Path(f"/proc/{editor.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def cpu_ms(editor) -> float:
    threads = Path(f"/proc/{editor.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


def opened(editor) -> str:
    editor.initialize()
    return editor.new_session()


def steps(bench: Bench, count: int) -> Figures:
    """A step lasts from the end of one reply until the next request starts to arrive."""
    times = []

    def read(request):
        times.append(request)
        request.body["messages"].clear()  # or the scripted server would keep every history
        return call("read", file_path=f"m{len(times) % 50}.py", limit=1)

    with bench.editor() as editor:
        session = opened(editor)
        for _ in range(count // 100):
            bench.model.script(*[read] * 100, say("ok"))
            editor.prompt(session, "Read", timeout=600)
    gaps = [after.began - before.answered for before, after in pairwise(times[-50:])]
    yield "step 500 and 5,000, ms", statistics.median(gaps) * 1000


def log_size(bench: Bench, megabytes: int) -> Figures:
    with bench.editor() as editor:
        session = opened(editor)
        for n in range(megabytes * 5):
            bench.model.script(call("bash", command=f"seq {n} 99999 | head -c 140000"), say("ok"))
            editor.prompt(session, "Count")
            bench.model.requests.clear()
    with bench.editor() as editor:
        editor.initialize()
        start = time.perf_counter()
        editor.reopen(session)
        yield "load a log of 5 and 50 MB, ms", since(start)
        yield "peak memory for that, MB", peak_mb(editor)


def output(bench: Bench, megabytes: int) -> Figures:
    with bench.editor() as editor:
        session = opened(editor)
        editor.prompt(session, "Warm up")
        bench.model.script(
            call("bash", command=f"yes output | head -c {megabytes}000000"), say("ok")
        )
        start = time.perf_counter()
        editor.prompt(session, "Flood")
        yield "command output of 10 and 100 MB, ms", since(start)
        yield "peak memory for that output, MB", peak_mb(editor)


def sessions(bench: Bench, count: int) -> Figures:
    with bench.editor() as editor:
        editor.initialize()
        for _ in range(count):
            editor.prompt(editor.new_session(), "Hello")
        yield "memory with 5 and 50 sessions, MB", memory_mb(editor)
        time.sleep(1)
        before = cpu_ms(editor)
        time.sleep(3)
        yield "CPU in 3 idle seconds with those, ms", cpu_ms(editor) - before


def files(bench: Bench, count: int) -> Figures:
    for n in range(count):
        os.makedirs(folder := bench.workspace / f"d{n // 100}", exist_ok=True)
        (folder / f"f{n}.py").touch()
    times = []
    for _ in range(5):
        with bench.editor() as editor:
            editor.prompt(opened(editor), "Hello")
            times.append(since(editor.started))
    yield "start to first answer with 5,000 and 50,000 files, ms", statistics.median(times)


def main() -> None:
    print("| | usual | ten times | ratio |\n|---|---|---|---|")
    for measure, size in {steps: 500, log_size: 5, output: 10, sessions: 5, files: 5000}.items():
        runs = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as root:
                runs.append(dict(measure(Bench("dsh-acp", Path(root)), size * scale)))
        for figure, usual in runs[0].items():
            large = runs[1][figure]
            ratio = f"{large / usual:.1f}" if usual else "-"
            print(f"| {figure} | {usual:.1f} | {large:.1f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
