"""Small coding tasks with hidden tests, put to any ACP agent.

The agent gets your environment, so it uses your model and your keys. Every request for permission
is granted, and the hidden tests run the agent's code outside any sandbox.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from harness.editor import AgentError, Editor, allow_once

TASKS = {
    file.stem: tomllib.loads(file.read_text("utf-8"))
    for file in sorted(Path(__file__).with_name("tasks").glob("*.toml"))
}
COLUMNS = ("solved", "steps", "tool calls", "tokens", "cost")


def attempt(task, command, env, seconds=600):
    """One row of figures. Those that the agent does not report are None."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in task["files"].items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text, "utf-8")
        with Editor(command, env, Path(folder)) as editor:
            editor.answer = allow_once
            try:
                editor.initialize()
                editor.prompt(editor.new_session(), task["prompt"].strip(), seconds)
            except (AgentError, TimeoutError) as error:
                print(f"the turn failed: {error!r}", file=sys.stderr)
        solved = passes(task["check"], folder)
    usage = editor.updates("usage_update")
    return {
        "solved": int(solved),
        "steps": len(usage) or None,
        "tool calls": len(editor.updates("tool_call")),
        "tokens": sum(update["used"] for update in usage) or None,
        "cost": usage[-1].get("cost", {}).get("amount") if usage else None,
    }


def passes(check, folder):
    try:
        run = subprocess.run(
            [sys.executable, "-c", check], cwd=folder, capture_output=True, timeout=30
        )
    except subprocess.TimeoutExpired:
        return False
    return run.returncode == 0


def print_row(name, values):
    cells = ("-" if value is None else f"{round(value, 4):,}" for value in values)
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", default=shlex.join([sys.executable, "-m", "dsh_acp"]))
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS), metavar="TASK")
    options = parser.parse_args()
    print("| task |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    rows = []
    for name in options.only:
        rows.append(attempt(TASKS[name], shlex.split(options.agent), dict(os.environ)))
        print_row(name, rows[-1].values())
    columns = ([row[column] for row in rows] for column in COLUMNS)
    print_row(f"all {len(rows)}", (None if None in values else sum(values) for values in columns))


if __name__ == "__main__":
    main()
