"""What the tests of rewind share."""

import os
import stat
import subprocess

from harness.editor import wait_for
from harness.model import call
from harness.programs import need


def tree(root, without=None):
    found = {}
    for path in root.rglob("*"):
        if without in path.relative_to(root).parts:
            continue
        mode = path.lstat().st_mode
        read = os.readlink if stat.S_ISLNK(mode) else type(path).read_bytes
        found[str(path.relative_to(root))] = mode, None if stat.S_ISDIR(mode) else read(path)
    return found


def bash(line, **options):
    return call("bash", command=line, **options)


def git(world, *words, cwd=""):
    command = [need("git"), "-c", "user.name=t", "-c", "user.email=t@example.org", *words]
    folder = world.workspace / cwd
    return subprocess.run(
        command, cwd=folder, env=world.env, check=True, capture_output=True
    ).stdout


def commit_all(world, cwd=""):
    for words in (["init"], ["add", "."], ["commit", "--allow-empty", "-m", "All"]):
        git(world, *words, cwd=cwd)
    for key, value in (("user.name", "t"), ("user.email", "t@example.org")):
        git(world, "config", key, value, cwd=cwd)


def answer(editor, session, prompt):
    before = len(editor.text())
    editor.prompt(session, prompt)
    return editor.text()[before:]


class Gate:
    """Holds a command until the test lets it go. Its signs are in a cache, so are no change."""

    def __init__(self, world, name="gate"):
        self.reached, self.opened = (f"node_modules/{name}-{sign}" for sign in ("reached", "open"))
        self.world = world
        self.line = f"touch {self.reached}; until [ -e {self.opened} ]; do sleep .01; done"
        world.write("node_modules/.keep", "")

    def wait(self):
        assert wait_for((self.world.workspace / self.reached).exists, 20)

    def open(self):
        self.world.write(self.opened, "")
