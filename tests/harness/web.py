"""The page's server as a process, a real Chromium to open it in, and ways about the page."""

import subprocess

from playwright.sync_api import expect
from websockets.sync.client import connect

from harness.model import say
from harness.programs import need
from harness.world import COMMAND

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


class Served:
    """`dsh-acp web`, until the world ends."""

    def __init__(self, world, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*COMMAND, "web", *arguments]
        self.process = world.enter_context(
            subprocess.Popen(command, env=world.env, cwd=world.workspace, **pipes)
        )
        world.callback(self.process.terminate)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.link = line.split()[-1]
        self.origin, self.token = self.link.split("/#token=")
        self.host = self.origin.removeprefix("http://")
        self.port = self.host.split(":")[1]

    def socket(self, path, **changes):
        """A WebSocket that is opened as the page opens it, but for `changes`."""
        options = {"origin": self.origin, "subprotocols": ["dsh-acp", self.token]} | changes
        return connect(f"ws://{self.host}{path}", proxy=None, max_size=None, **options)

    def stop(self):
        self.process.terminate()
        self.process.wait(20)


def chromium(playwright):
    return playwright.chromium.launch(executable_path=need("chromium"), args=QUIET.split())


def send(page, text):
    page.get_by_label("Prompt").fill(text)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def row(page, text):
    return page.get_by_role("treeitem").filter(has_text=text)


def open_panel(page, label):
    button(page.get_by_role("group", name="Panels"), label).click()
    return page.get_by_role("complementary", name=label)


def run_turn(world, page, prompt, *replies):
    """Send a prompt to which the model makes these calls, and wait for the turn's end."""
    last = f"Done {len(world.model.requests)}."
    world.model.script(*replies, say(last))
    send(page, prompt)
    expect(page.locator(".reply").last).to_have_text(last)
    expect(button(page.locator(".composer"), "Stop")).to_be_hidden()
