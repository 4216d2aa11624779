"""A throw-away home and workspace, and the ways to start the agent in them."""

import json
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from harness import schema
from harness.editor import Editor
from harness.forked import Forkable, run_forked
from harness.model import Model, say
from harness.programs import PATH
from harness.verifying import verify_sessions

KEY = "sk-scripted-0123456789"
COMMAND = [sys.executable, "-m", "dsh_acp"]
EXAMPLES = {
    "loop": Path(__file__).parents[2] / "plugins/examples/plan_then_execute.py",
    "store": Path(__file__).parents[2] / "plugins/examples/sqlite_store.py",
}


class World(ExitStack):
    def __init__(self, root: Path, forks=False):
        super().__init__()
        self.root = root
        self.workspace = root / "my project"
        self.user_home = root / "home"
        self.home = root / "agent home"
        for folder in (self.workspace, self.user_home, self.home):
            folder.mkdir()
        self.forks = forks
        """Whether agents are forked. A test of what a new interpreter does turns it off."""
        self.verifies = True
        """Whether every session is verified at the end. A test that damages a log turns it off."""
        self.callback(lambda: self.verifies and verify_sessions(self))
        self.model = self.enter_context(Model())
        self.callback(self.model.shutdown)
        self.env = {
            "PATH": PATH,
            "HOME": str(self.user_home),
            "LANG": "C.UTF-8",
            "DSH_ACP_HOME": str(self.home),
            "DSH_ACP_LSP": "off",
            "DEEPSEEK_API_KEY": KEY,
            "DEEPSEEK_BASE_URL": self.model.url,
        }

    def write(self, name, content):
        """Make a file in the workspace, or at an absolute path."""
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, text):
        """Add to the user's config."""
        with (self.home / "config.toml").open("a") as file:
            file.write(f"{text}\n")

    def plugin(self, name, source, settings=""):
        path = self.write(self.home / f"{name}.py", source)
        self.configure(f'[plugins.{name}]\nuse = "{path.name}"\n{settings}')
        return path

    def use_example(self, row):
        """Replace the loop or the store with the example one, by config alone."""
        self.configure(f'[plugins.{row}]\nuse = "{EXAMPLES[row]}"')

    def start(self, *arguments, kind=Editor, **options):
        """An agent process that has not been spoken to."""
        editor = kind(self._command(arguments), self.env, self.workspace, **options)
        self.callback(schema.check, editor)
        return self.enter_context(editor)

    def launch(self, *arguments, **capabilities):
        editor = self.start(*arguments)
        editor.initialize(**capabilities)
        return editor

    def open(self, *arguments, **capabilities):
        editor = self.launch(*arguments, **capabilities)
        return editor, editor.new_session()

    def turn(self, editor, session, *replies, prompt="Go"):
        """Run a turn in which the model makes these calls. Gives their results."""
        self.model.script(*replies, say("Done."))
        assert editor.prompt(session, prompt) == "end_turn"
        count = sum(len(reply.calls) for reply in replies)
        return self.model.requests[-1].results[-count:] if count else []

    def run(self, *arguments, input="", cwd=None):
        """Run a subcommand to its end."""
        options = {"env": self.env, "cwd": cwd or self.workspace, "timeout": 100}
        command = self._command(arguments)
        if isinstance(command, Forkable):
            return run_forked(command.arguments, input, **options)
        return subprocess.run(command, input=input, capture_output=True, text=True, **options)

    def _command(self, arguments):
        # Python reads these variables only as it starts.
        is_usual = self.env.get("LANG") == "C.UTF-8" and not any(
            name.startswith(("PYTHON", "LC_")) for name in self.env
        )
        return (Forkable if self.forks and is_usual else list)([*COMMAND, *arguments])

    def log_file(self, session):
        [path] = self.home.glob(f"sessions/*/{session}.jsonl")
        return path

    def log(self, session, type=None):
        """The log's lines after the header, or the data of those of one type."""
        if (database := self.home / "sessions.db").exists():
            with closing(sqlite3.connect(database)) as db:
                rows = db.execute("select line from lines where id = ? order by seq", (session,))
                lines = [json.loads(line) for (line,) in rows]
        else:
            lines = list(map(json.loads, self.log_file(session).read_bytes().split(b"\n")[1:-1]))
        return [line["data"] for line in lines if line["type"] == type] if type else lines
