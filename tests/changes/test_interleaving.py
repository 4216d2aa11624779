"""Two threads and a user change the same files by turns. Then one thread is undone or committed.

Every line is unique, and begins with its author's letter, so the test knows whose each one is.
"""

import itertools
import os
import random
from collections import defaultdict

import pytest

from harness.rewinding import commit_all, git
from harness.threads import Thread

NAMES = ("one.txt", "dir/two words.txt")
SEEDS = int(os.environ.get("INTERLEAVINGS", "8"))


class Story:
    def __init__(self, world, seed):
        self.world, self.chance, self.count = world, random.Random(seed), itertools.count()
        self.overlaps = seed % 4 >= 2
        """Whether they may change each other's lines."""
        self.removed = defaultdict(set)
        for name in NAMES:
            world.write(name, "".join(self.line("H") for _ in range(14)))
        commit_all(world)
        self.first = self.now()
        editor = world.launch("--mode", "auto")
        self.threads = {who: Thread(world, editor) for who in "AB"}

    def line(self, who):
        return f"{who}{next(self.count)}\n"

    def read(self, name):
        return (self.world.workspace / name).read_text().splitlines(keepends=True)

    def now(self):
        return {line for name in NAMES for line in self.read(name)}

    def in_git(self, where):
        shown = (git(self.world, "show", f"{where}:{name}").decode() for name in NAMES)
        return {line for text in shown for line in text.splitlines(keepends=True)}

    def tell(self, steps):
        for who in ["A", *self.chance.choices("AABU", k=steps)]:
            name = self.chance.choice(NAMES)
            lines = self.read(name)
            start, end = self.place(lines, who)
            self.removed[who].update(lines[start:end])
            added = self.chance.randint(0 if end > start else 1, 2)
            lines[start:end] = [self.line(who) for _ in range(added)]
            if who == "U":
                self.world.write(name, "".join(lines))
            elif self.chance.random() < 0.2:
                self.threads[who].run(f"printf '{''.join(lines)}' >'{name}'")
            else:
                self.threads[who].write(name, "".join(lines))

    def place(self, lines, who):
        if self.overlaps:
            start = self.chance.randint(0, len(lines))
            return start, min(len(lines), start + self.chance.randint(0, 2))
        # Each has every third of the first lines, so their edits are side by side.
        own = [
            n for n, line in enumerate(lines) if line[0] == "H" and "ABU"[int(line[1:]) % 3] == who
        ]
        start = self.chance.choice(own) if own else len(lines)
        return start, start + bool(own)


def by(who, lines):
    return {line for line in lines if line[0] == who}


@pytest.mark.parametrize("seed", range(0, SEEDS, 2))
def test_undoing_a_thread_loses_nobody_elses_line(world, seed):
    story = Story(world, seed)
    story.tell(12)
    before = story.now()
    said = story.threads["A"].type("/rewind 1 files")
    after = story.now()
    assert by("A", before) >= before - after
    assert story.removed["A"] >= after - before
    assert all(len(lines) == len(set(lines)) for lines in map(story.read, NAMES))
    if "left alone" not in said.lower():
        assert not by("A", after) and after >= story.removed["A"] - by("A", story.removed["A"])
    assert story.overlaps or "left alone" not in said.lower()
    story.threads["A"].type("/redo")
    assert story.now() == before


@pytest.mark.parametrize("seed", range(1, SEEDS, 2))
def test_committing_a_thread_commits_nobody_elses_line(world, seed):
    story = Story(world, seed)
    for who in "ABA":
        story.tell(5)
        if story.chance.random() < 0.5:
            git(world, "add", NAMES[0])
        if story.chance.random() < 0.7:
            story.threads[who].run("git stash")
            story.threads[who].run("git stash pop")
        files, head, staged = [*map(story.read, NAMES)], story.in_git("HEAD"), story.in_git("")
        said = story.threads[who].type("/commit Mine")
        new_head, new_staged = story.in_git("HEAD"), story.in_git("")
        assert [*map(story.read, NAMES)] == files
        for old, new in ((head, new_head), (staged, new_staged)):
            assert by(who, story.now()) >= new - old
            assert story.removed[who] >= old - new
        if "cannot be parted" not in said:
            assert by(who, story.now()) <= new_head and not story.removed[who] & new_head
        # A later `git commit` by hand must not take back what the thread has just committed.
        assert story.overlaps or new_head - head <= new_staged
        assert story.overlaps or "cannot be parted" not in said
