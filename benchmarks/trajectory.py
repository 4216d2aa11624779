"""How a Trajectory of 10,000 events opens and scrolls, in headless Chromium."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from harness import Reply, World
from harness.web import Served, chromium

EVENTS = 10_000
FRAMES = 300
SCROLL = """async ([pixels, frames]) => {
  const tree = document.querySelector("[role=tree]");
  const nextFrame = () => new Promise(requestAnimationFrame);
  const times = [];
  for (let last = await nextFrame(); times.length < frames; last += times.at(-1)) {
    tree.scrollTop = (tree.scrollTop + pixels) % (tree.scrollHeight - tree.clientHeight);
    times.push((await nextFrame()) - last);
  }
  return times;
}"""


def long_session(world: World) -> str:
    world.write("a.py", "def parse(text):\n    return text.split()\n" * 200)
    editor, session = world.open()
    reads = [("read", {"file_path": "a.py", "offset": n + 1, "limit": 20}) for n in range(9)]
    while True:
        world.turn(editor, session, *(Reply(["Reading on."], [read]) for read in reads))
        if len(world.log(session)) >= EVENTS:
            return session


def measure(page: Page, name: str, address: str) -> None:
    start = time.perf_counter()
    page.goto(address)
    page.locator(".row").first.wait_for()
    opened = (time.perf_counter() - start) * 1000
    browser = page.context.new_cdp_session(page)
    browser.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu_ms() -> float:
        metrics = browser.send("Performance.getMetrics")["metrics"]
        return next(m["value"] for m in metrics if m["name"] == "TaskDuration") * 1000

    for pixels in (100, 3000):  # a fast wheel, and a drag that replaces every row
        before = cpu_ms()
        times = page.evaluate(SCROLL, [pixels, FRAMES])
        cpu = (cpu_ms() - before) / FRAMES
        figures = statistics.median(times), statistics.quantiles(times, n=20)[-1], max(times), cpu
        print(f"| {name} | {opened:.0f} | {pixels} |", *(f"{ms:.1f} |" for ms in figures))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as root,
        World(Path(root).resolve()) as world,
        sync_playwright() as playwright,
    ):
        session, file = long_session(world), world.root / "export.html"
        world.run("sessions", "export", session, "-o", str(file))
        log, export = (path.stat().st_size / 1e6 for path in (world.log_file(session), file))
        print(f"{len(world.log(session))} events: a log of {log:.1f} MB, an export of {export:.1f}")
        print("\n| ms | to open | pixels a frame | median frame | 95% | longest | main thread |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        served = Served(world)
        page = chromium(playwright).new_page(viewport={"width": 1440, "height": 900})
        page.goto(served.link)
        page.locator(".session").wait_for()
        measure(page, "the page", f"{served.origin}/#/{session}/trajectory")
        measure(page, "the export", file.as_uri())
        print(f"\nLoad average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
