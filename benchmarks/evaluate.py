"""Coding tasks with hidden checks, put to any ACP agent.

The agent gets your environment, so it uses your model and your keys. Every request for permission
is granted, and the hidden checks run the agent's code outside any sandbox.
"""

# A task is a TOML file, and a set is a folder of them.
#   prompt    what the user types
#   files     the workspace at the start
#   check     Python that runs in the workspace afterwards, with the agent's words in ANSWER
#   solution  the files that a right attempt writes. A question has `answer` instead, and
#             `wrong_answers`, which its check must refuse.
#   strict    if true, collateral damage fails the attempt, even when the check passes

import argparse
import difflib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import wait
from pathlib import Path

import anyio

from dsh_acp.boot import boot
from dsh_acp.kernel import Failure, Layer
from dsh_acp.lib.runner import limits, play
from dsh_acp.seams.config import Home
from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Prompted, Replied, ToolCalled
from dsh_acp.seams.messages import Text
from dsh_acp.seams.records import to_line
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.user import User
from harness.editor import AgentError, Editor, allow_once

SETS = {
    folder.name: {
        file.stem: tomllib.loads(file.read_text("utf-8")) for file in sorted(folder.glob("*.toml"))
    }
    for folder in sorted(Path(__file__).with_name("tasks").glob("*/"))
}
COLUMNS = ("solved", "steps", "tool calls", "tokens", "cost", "seconds")
NOT_SOURCE = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
NOTICE = re.compile(r"(\n\n)?(> .*\n)+\n")
"""dsh-acp sends a notice as one chunk that is a whole quoted paragraph."""
SECONDS_TO_CANCEL = 30
ENDINGS = {"max_steps": "step limit", "timeout": "time limit"}


def attempt(task, options, keep):
    """An attempt gives its figures and how its turn ended. Unreported figures are None."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "project").resolve()
        write_files(workspace, task["files"])
        commit(workspace)
        prompt = task["prompt"].strip()
        if options.agent:
            figures, ending, kept = ask_another_agent(workspace, prompt, options)
        else:
            figures, ending, kept = anyio.run(ask_dsh_acp, workspace, prompt, options)
        kept["changes.diff"] = diff_of(task["files"], read_files(workspace))
        failure = grade(task, workspace, kept["answer.txt"])
    if keep:
        write_files(keep, kept | {"result.txt": f"{ending}\n{failure or 'solved'}\n"})
    return dict.fromkeys(COLUMNS) | figures | {"solved": int(not failure)}, ending


class Agreeable(User):
    sees_unprompted_turns = False

    async def choose(self, card, answers, note=""):
        return next((answer.id for answer in answers if answer.kind == "allow_once"), None)


async def ask_dsh_acp(workspace, prompt, options):
    """dsh-acp runs in this process, by the runner of `sessions rerun` and `sessions replay`."""
    chosen = {name: value for name in ("model", "preset") if (value := getattr(options, name))}
    layers = [Layer("the flags", chosen), limits(options.steps, options.seconds)]
    folder = workspace.with_name("home")
    async with boot("sdk", (), layers, Home(folder, folder) if options.model else None) as process:
        try:
            opening = Opening(workspace)
            scope = await process[Sessions].open(opening, lambda c: c.provide(User, Agreeable()))
        except Failure as failure:
            print(f"The agent did not start: {failure}", file=sys.stderr)
            return {}, "error", {"answer.txt": ""}
        outcome, seconds = await play(scope, [Prompted((Text(prompt),), prompt)], options.seconds)
        session = scope[Session]
        lines = [session.header, *map(to_line, session.records)]
    if outcome.error:
        print(f"The turn failed: {outcome.error}", file=sys.stderr)
    figures = {
        "steps": outcome.steps,
        "tool calls": len(session.all(ToolCalled)),
        "tokens": outcome.spent.input + outcome.spent.output or None,
        "cost": outcome.spent.cost or None,
        "seconds": round(seconds, 1),
    }
    kept = {
        "answer.txt": "\n\n".join(reply.message.text for reply in session.all(Replied)).strip(),
        "session.jsonl": "".join(f"{encode(line).decode()}\n" for line in lines),
    }
    return figures, ENDINGS.get(outcome.reason, outcome.ending), kept


def ask_another_agent(workspace, prompt, options):
    seconds = 0
    with Editor(shlex.split(options.agent), dict(os.environ), workspace) as editor:
        editor.answer = allow_once
        try:
            editor.initialize()
            ending, seconds = run_turn(editor, editor.new_session(), prompt, options)
        except (AgentError, OSError) as error:
            print(f"The agent did not start: {error!r}\n{editor.stderr()}", file=sys.stderr)
            ending = "error"
    editor.process.wait()
    usage = editor.updates("usage_update")
    figures = {
        "steps": len(usage) or None,
        "tool calls": len(editor.updates("tool_call")),
        "tokens": sum(update["used"] for update in usage) or None,
        "cost": usage[-1].get("cost", {}).get("amount") if usage else None,
        "seconds": round(seconds, 1),
    }
    return figures, ending, {"answer.txt": own_words(editor), "stderr.txt": editor.stderr()}


def run_turn(editor, session, prompt, options):
    """A turn runs until it ends or passes a limit, and gives its ending and its seconds."""
    began, limit = time.monotonic(), None
    turn = editor.start_prompt(session, prompt)
    while not limit and not wait([turn], 0.1).done:
        if options.steps and len(editor.updates("usage_update")) > options.steps:
            limit = "step limit"
        elif time.monotonic() - began > options.seconds:
            limit = "time limit"
    seconds = time.monotonic() - began
    try:
        if limit:
            editor.cancel(session)
        reason = turn.result(SECONDS_TO_CANCEL)["stopReason"]
    except (AgentError, OSError) as error:
        print(f"The turn failed: {error!r}", file=sys.stderr)
        reason = "error"
    return limit or reason, seconds


def own_words(editor):
    """The agent's own words are its messages without its notices and its closing line."""
    texts = (
        chunk["content"].get("text", "")
        for chunk in editor.updates("agent_message_chunk")
        if "dsh-acp/footnote" not in (chunk.get("_meta") or {})
    )
    return "".join("\n\n" if NOTICE.fullmatch(text) else text for text in texts).strip()


def grade(task, workspace, answer):
    """The result says why the attempt failed, and is empty if it solved the task."""
    if task.get("strict") and (damage := collateral_damage(task, read_files(workspace))):
        return damage
    # Bytecode can hide an edit that kept the file's size, within the same second.
    for stale in list(workspace.rglob("__pycache__/*.pyc")):
        stale.unlink()
    source = f"ANSWER = {answer!a}\n{task['check']}"
    try:
        run = subprocess.run(
            [sys.executable, "-B", "-"],
            input=source.encode(),
            cwd=workspace,
            capture_output=True,
            timeout=30,
        )
    except subprocess.TimeoutExpired:
        return "The check timed out."
    return f"The check failed.\n{run.stderr.decode(errors='replace')}" if run.returncode else ""


def collateral_damage(task, files):
    """Collateral damage is a change to what the solution leaves alone.

    That is any other file, and the lines of any untouched paragraph of the solution's files,
    except imports. New files are allowed, unless the task is a question.
    """
    solution = task.get("solution", {})
    if not solution and (added := files.keys() - task["files"].keys()):
        return f"A question added {', '.join(sorted(added))}."
    for name, before in task["files"].items():
        if name not in solution:
            if files.get(name) != before:
                return f"{name} should not have changed."
            continue
        lines = {line.rstrip() for line in files.get(name, "").splitlines()}
        for paragraph in paragraphs(before):
            if paragraph not in paragraphs(solution[name]):
                continue
            for line in paragraph.splitlines():
                if line not in lines and not line.startswith(("import ", "from ")):
                    return f"{name} lost the line {line!r}."
    return ""


def paragraphs(text):
    return re.split(r"\n{2,}", text.strip("\n"))


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def read_files(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        str(name): (folder / name).read_text("utf-8", errors="replace")
        for name in names
        if NOT_SOURCE.isdisjoint(name.parts)
    }


def commit(workspace):
    # The user's hooks, signing and GIT_DIR must not apply here.
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=eval", "-c", "user.email=eval@example.invalid"]
    for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], cwd=workspace, env=env, check=True)


def diff_of(before, after):
    lines = []
    for name in sorted(before.keys() | after.keys()):
        old, new = (files.get(name, "").splitlines() for files in (before, after))
        lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def total(rows):
    """A total sums the figures that were reported, so that one failed turn does not hide it."""
    reported = {
        column: [row[column] for row in rows if row[column] is not None] for column in COLUMNS
    }
    return {column: sum(values) if values else None for column, values in reported.items()}


def print_row(name, figures, ending="-"):
    cells = ("-" if value is None else f"{round(value, 4):,}" for value in figures.values())
    print("|", " | ".join([name, *cells, ending]), "|", flush=True)


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--agent", help="the command of another agent than dsh-acp")
    add("--model", help="dsh-acp's model; it then runs without your config and saved keys")
    add("--preset", help="dsh-acp's preset")
    add("--set", nargs="+", choices=SETS, default=list(SETS), help="default: all")
    add("--only", nargs="+", metavar="TASK", help="run only these tasks")
    add("--runs", type=positive, default=1, help="attempts at each task")
    add("--steps", type=positive, help="end a turn after this many steps")
    add("--seconds", type=positive, default=600, help="cancel a turn after this long (600)")
    add("--keep", type=Path, metavar="DIR", help="save each attempt's log, words and diff")
    options = parser.parse_args()
    if options.agent and (options.model or options.preset):
        parser.error("--model and --preset are for dsh-acp; put another agent's flags in --agent")
    if options.agent and not shutil.which(program := shlex.split(options.agent)[0]):
        parser.error(f"{program} was not found; check --agent")
    if options.keep and (options.keep.is_file() or any(options.keep.glob("run-*"))):
        parser.error(f"{options.keep} is in use; give --keep a new folder")
    tasks = {name: task for chosen in options.set for name, task in SETS[chosen].items()}
    for name in options.only or []:
        if name not in tasks:
            parser.error(f"there is no task {name} in {', '.join(options.set)}")
    return options, {name: tasks[name] for name in options.only or tasks}


def main():
    options, tasks = parse_options()
    print("| task |", " | ".join(COLUMNS), "| ending |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    rows = []
    for run in range(1, options.runs + 1):
        for name, task in tasks.items():
            keep = options.keep and options.keep / f"run-{run}" / name
            figures, ending = attempt(task, options, keep)
            rows.append(figures)
            print_row(name, figures, ending)
        if options.runs > 1:
            print_row(f"run {run}, all {len(tasks)}", total(rows[-len(tasks) :]))
    print_row(f"all {len(rows)}", total(rows))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
