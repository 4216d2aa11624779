"""Which calls a rule is about: a rule of the config, of Claude Code, of a skill or a hook's `if`.

What holds a call back asks `finds`, which errs towards yes. What lets a call run asks `covers`,
which errs towards no. A pattern finds all that it covers.
"""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from os.path import basename, normpath
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from dsh_acp.kernel import Failure
from dsh_acp.lib import globs
from dsh_acp.lib.claude_names import is_named
from dsh_acp.lib.shell import SimpleCommand
from dsh_acp.lib.shell.invocation import Invocation, commands_in
from dsh_acp.lib.shell.programs import Words, by_name
from dsh_acp.seams.data import Json, encode

READ_TOOLS = ("read", "grep", "glob")
WRITE_TOOLS = ("edit", "write", "multiedit", "notebookedit")
NAMED_BY = {"agent": "agent", "task": "agent", "skill": "name"}
"""The argument that a pattern such as `Agent(Explore)` is about."""

_RULE_COVERS = {"read": READ_TOOLS, "edit": ("edit", "write")}
_CONTENT = ("command", "file_path", "path", "notebook_path", "url")
_BASH_PARAMETERS = ("run_in_background", "description")


class Subject(Struct, dict=True):
    """A call, as patterns see it."""

    tools: Sequence[str] = ()
    """The names of its tool."""
    arguments: Json = field(default_factory=dict)
    line: str = ""
    reads: list[Path] = field(default_factory=list)
    writes: list[Path] = field(default_factory=list)
    hosts: Sequence[str] = ()
    effects: Sequence[str] = ()
    roots: Collection[Path] = ()
    """Where relative globs start."""

    @cached_property
    def commands(self) -> list[tuple[SimpleCommand, Invocation]]:
        return list(commands_in(self.line)) if self.line else []


class Pattern(Struct, frozen=True):
    kind: Literal["commands", "reads", "writes", "hosts", "effects", "tool"]
    text: str = "*"
    """A glob. For a command it is the whole of one, and only `*` is special."""
    tool: str = ""
    """A glob for the name of the tool, if the pattern is only about some."""
    parameter: str = ""
    """For the kind `tool`, the argument that `text` is about, if any."""
    first_words: Words = ()
    """For a command, these with any arguments. They take the place of `text`."""

    def finds(self, call: Subject) -> bool:
        if self.tool and not is_named(call.tools, _RULE_COVERS.get(self.tool, [self.tool])):
            return False
        if self.kind != "commands":
            return any(self._matches(call))
        if "|" in self.text and _fits(call.line.split(), self.text):
            return True  # a pattern such as `curl * | sh` spans two commands
        return any(self._finds_command(invocation) for _, invocation in call.commands)

    def covers(self, call: Subject) -> bool:
        """Whether this pattern covers all of a call. Commands are matched one by one elsewhere."""
        return self.kind != "commands" and self.finds(call) and all(self._matches(call))

    def covers_command(self, command: Invocation) -> bool:
        if self.first_words:
            return any(form[: len(self.first_words)] == self.first_words for form in command.forms)
        return self.kind == "commands" and any(_fits(form, self.text) for form in command.forms)

    def _finds_command(self, command: Invocation) -> bool:
        """`git push` is found in `sudo /bin/git -C app push -f`."""
        forms = [*command.forms, *map(by_name, command.forms)]
        if self.first_words:
            program, *arguments = by_name(self.first_words)
            if command.is_wrapper and program in (names := list(map(basename, command.tool))):
                forms.append((program, *command.tool[names.index(program) + 1 :]))
            return any(f[:1] == (program,) and set(arguments) <= set(f[1:]) for f in forms)
        texts = [self.text]
        if command.is_wrapper:
            texts += [f"* {self.text}", f"*/{self.text}"]
        return any(_fits(form, text) for form in forms for text in texts)

    def _matches(self, call: Subject) -> list[bool]:
        """One answer for each path, host or name in the call: whether this pattern matches it."""
        if self.kind in ("reads", "writes"):
            paths = call.reads if self.kind == "reads" else call.writes
            if not paths:
                return []
            return list(map(globs.matcher([self.text], call.roots), map(normpath, paths)))
        if self.kind != "tool":
            names = call.hosts if self.kind == "hosts" else call.effects
        elif self.parameter:
            default = "general-purpose" if self.parameter == "agent" else None
            given = call.arguments.get(self.parameter)
            given = default if given in (None, "") else given
            if given is None:
                return []
            names = [given if isinstance(given, str) else encode(given).decode()]
        else:
            return [True]
        return [fnmatchcase(n.lower().rstrip("."), self.text.lower().rstrip(".")) for n in names]


def command_pattern(text: str, tool: str = "") -> Pattern:
    """A pattern such as `git push *`, in which a final ` *` may also be nothing."""
    plain = re.fullmatch(r"([^*|'\"\\]+) \*", text)
    return Pattern("commands", text, tool, first_words=tuple(plain[1].split()) if plain else ())


def claude_pattern(written: object, anchor: str = ".") -> Pattern:
    """A pattern in Claude Code's syntax, such as `Bash(git push:*)`. `Failure` says what is wrong.

    `anchor` is where a path with one leading slash starts.
    """
    parts = re.fullmatch(r"([\w*.-]+)(?:\((.*)\))?", str(written).strip(), re.DOTALL)
    if not parts or not isinstance(written, str):
        raise Failure("it is not `Tool` or `Tool(pattern)`")
    tool, text = parts[1].lower(), (parts[2] or "").strip()
    if tool.startswith("mcp__"):
        tool = tool.replace(".", "_")  # as in the names that models get
    if text in ("", "*"):
        return Pattern("tool", tool=tool)
    parameter, colon, value = (piece.strip() for piece in text.partition(":"))
    if colon and parameter in _CONTENT and value != "*":
        raise Failure(f"leave out `{parameter}:`")
    if tool == "bash" and not (colon and parameter in _BASH_PARAMETERS):
        return command_pattern(" ".join(re.sub(r":\*$", " *", text).split()), tool)
    if tool in (*READ_TOOLS, *WRITE_TOOLS):
        if text.startswith(("!", "$")):
            raise Failure("a path cannot begin with `!` or a variable")
        if text.startswith("/"):
            text = text[1:] if text.startswith("//") else anchor + text
        return Pattern("reads" if tool in READ_TOOLS else "writes", text, tool)
    if tool == "webfetch":
        if parameter != "domain" or not re.fullmatch(r"[\w*.-]+", value):
            raise Failure("write `domain:` and a host's name")
        return Pattern("hosts", value.lower().rstrip("."), tool)
    if tool == "skill" or (tool in NAMED_BY and not colon):  # a plugin's skill has a colon
        return Pattern("tool", re.sub(r"\s*:\s*\*$| \*$", "", text), tool, NAMED_BY[tool])
    if colon and parameter.isidentifier():
        return Pattern("tool", value, tool, parameter)
    raise Failure("that tool takes no such pattern")


def _fits(words: Sequence[str], text: str) -> bool:
    glob = re.sub(r"[\[?]", r"[\g<0>]", re.sub("[\"']", "", text))
    return any(fnmatchcase(" ".join(words), each) for each in (glob, glob.removesuffix(" *")))
