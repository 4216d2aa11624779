"""The page's server as a process, and a real Chromium to open it in."""

import subprocess

from harness.world import COMMAND, need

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


def chromium(playwright):
    return playwright.chromium.launch(executable_path=need("chromium"), args=QUIET.split())
