"""Whatever commands, jobs, the user, a second process, rewinds and kills do, the promise holds."""

import random

import pytest

from harness import call, say
from harness.rewinding import Gate, bash, commit_all, git, tree
from harness.sandboxes import need_sandbox

NAMES = ["a", "b", "d/a", "data/a", "data/large", ".env"]
PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"


class Play:
    def __init__(self, world, seed):
        self.world, self.rng, self.count = world, random.Random(seed), 0
        self.promised = set()
        """The path and the bytes of each file that was there when a command began."""
        self.commits = set()
        self.written = {}
        """Who last wrote each path on purpose, while nothing else has changed it."""
        world.write(".gitignore", "data/\n.env\nnode_modules/\n")
        world.write("Makefile", "test:\n\tsh node_modules/test.sh\n")
        for name in NAMES:
            self.user_saves(name)
        commit_all(world)
        git(world, "branch", "work")
        self.agents = [world.open("--mode", "auto") for _ in range(2)]

    def fresh(self):
        self.count += 1
        return f"version-{self.count}"

    def files(self):
        found = tree(self.world.workspace, without=".git").items()
        return {p: data for p, (_, data) in found if data is not None and "node_modules" not in p}

    def line(self):
        one, two = self.rng.sample(NAMES, 2)
        lines = [
            f"echo {self.fresh()} > {one}",
            f"echo {self.fresh()} >> {one}",
            f"python3 -c \"open('{one}', 'w').write('{self.fresh()}')\"",
            *(f"{program} {one} {two}" for program in ("cp", "mv", "ln -f")),
            *(f"rm -rf {one}", "rm -rf data d", "git clean -fdxq -e node_modules"),
            *("git checkout .", "git stash", "git stash pop", f"git stash clear; {PRUNE}"),
            f"git commit -qam {self.fresh()}; git branch {self.fresh()}",
            f"git commit -q --amend --allow-empty -m {self.fresh()}; git branch -D work; {PRUNE}",
        ]
        return f"mkdir -p d data; {'; '.join(self.rng.sample(lines, 2))}"

    def overwrites(self, name, who):
        """Only what commands destroy is promised, and a save replaces a version on purpose."""
        self.promised.discard((name, self.files().get(name)))
        self.written[name] = who

    def user_saves(self, name=None):
        name = name or self.rng.choice(NAMES)
        self.overwrites(name, "the user")
        padding = self.rng.randbytes(2**19) if "large" in name else b""
        draft = self.world.write("node_modules/draft", self.fresh().encode() + padding)
        (self.world.workspace / name).parent.mkdir(exist_ok=True)
        draft.replace(self.world.workspace / name)

    def a_command_begins(self):
        self.promised |= self.files().items()
        self.commits |= set(git(self.world, "rev-list", "--all").split())
        self.commits |= set(git(self.world, "stash", "list", "--format=%H").split())
        self.written.clear()

    def command(self, agent):
        self.a_command_begins()
        self.world.turn(*self.agents[agent], bash(self.line()))

    def repository_is_removed(self, agent):
        editor, session = self.agents[agent]
        self.a_command_begins()
        self.world.turn(editor, session, bash(f"{self.line()}; rm -rf .git"))
        editor.prompt(session, "/undo")

    def edit(self, agent):
        name = self.rng.choice(NAMES[:3])
        file = self.world.workspace / name
        if file.exists() and (file.stat().st_nlink > 1 or file.stat().st_size > 1000):
            return
        self.overwrites(name, agent)
        write = call("write", file_path=name, content=self.fresh())
        self.world.turn(*self.agents[agent], call("read", file_path=name), write)

    def begin(self, agent, line, gate):
        self.a_command_begins()
        self.world.model.script(bash(line))
        turn = self.agents[agent][0].start_prompt(self.agents[agent][1], "Go")
        gate.wait()
        return turn

    def tests_run_while_others_work(self, agent):
        gate = Gate(self.world, self.fresh())
        self.world.write("node_modules/test.sh", gate.line)
        turn = self.begin(agent, "make test", gate)
        self.user_saves()
        self.edit(1 - agent)
        self.world.model.script(say("Done."))
        gate.open()
        turn.result(20)
        self.rewind(agent)

    def job(self, agent):
        gate, end = Gate(self.world, self.fresh()), Gate(self.world, self.fresh())
        line = f"{gate.line}; {self.line()}; {end.line}"
        editor, session = self.agents[agent]
        self.a_command_begins()
        self.world.turn(editor, session, bash(line, run_in_background=True))
        gate.wait()
        gate.open()
        end.wait()
        self.user_saves()
        editor.prompt(session, f"/jobs kill {len(self.world.log(session, 'job/start'))}")

    def kill(self, agent):
        gate = Gate(self.world, self.fresh())
        self.begin(agent, f"{self.line()}; {gate.line}", gate)
        editor, session = self.agents[agent]
        editor.crash()
        self.user_saves()
        self.agents[agent] = self.world.launch("--mode", "auto"), session
        self.agents[agent][0].reopen(session)

    def rewind(self, agent):
        editor, session = self.agents[agent]
        before = self.files()
        editor.prompt(session, self.rng.choice(["/undo", "/undo files", "/rewind 1"]))
        after = self.files()
        theirs = [name for name, who in self.written.items() if who != agent]
        assert [name for name in theirs if before.get(name) != after.get(name)] == []
        editor.prompt(session, self.rng.choice(["/redo", "/undo rest", "/diff"]))
        self.written.clear()

    def recover_everything(self):
        for prompt in ("/recover .", "/recover .git"):
            for editor, session in self.agents:
                editor.prompt(session, prompt)


@pytest.mark.parametrize(
    ("seed", "provider", "watch"),
    [
        (0, "bubblewrap", "true"),
        (1, "bubblewrap", "false"),
        (2, "landlock", "true"),
        (3, "landlock", "false"),
    ],
)
def test_every_promised_version_can_be_had_back(world, seed, provider, watch):
    need_sandbox(provider)
    world.configure(f'[sandbox]\nprovider = "{provider}"\n[plugins.snapshots]\nwatch = {watch}')
    play = Play(world, seed)
    moves = [play.command] * 5 + [play.rewind] * 2 + [play.edit, play.job, play.kill]
    moves += [play.tests_run_while_others_work, play.repository_is_removed]
    play.rng.shuffle(moves)
    for move in moves:
        play.user_saves()
        move(play.rng.randrange(2))
    play.recover_everything()
    held = set(play.files().values())
    assert len(play.promised) > 10
    assert [(name, data[:20]) for name, data in play.promised if data not in held] == []
    git(world, "rev-list", "--objects", *play.commits)  # it fails if any object is missing
