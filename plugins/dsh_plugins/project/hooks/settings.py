"""The `hooks` of Claude Code's settings files."""

import re
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from dsh_acp.kernel import Failure
from dsh_acp.lib.claude_plugins import ClaudePlugin
from dsh_acp.lib.patterns import Pattern, Subject, claude_pattern
from dsh_acp.lib.setup_files import read_json, skipped
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Reach
from dsh_acp.seams.setup import NEEDS_TRUST, SetupFile

GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
TOOL_EVENTS = (*GUARD_EVENTS, "PostToolUse", "PostToolUseFailure")
EVENTS = (
    *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "StopFailure", "Notification"),
    *("SubagentStart", "SubagentStop", "PreCompact", "PostCompact", *TOOL_EVENTS),
)
# These change nothing about what runs. Claude Code heeds `once` only in a skill's hooks.
REMARKS = {"statusMessage", "once", "description", "comment", "name", "id"}


class Handler(Struct, frozen=True, rename="camel"):
    type: str = "command"
    command: str = ""
    args: tuple[str, ...] | None = None
    """With these, `command` is a program, and no shell is involved."""
    shell: str = "bash"
    on_failure: Literal["continue", "block"] = "continue"
    timeout: Annotated[float, Meta(gt=0)] | None = None
    condition: str = field(default="", name="if")
    background: bool = field(default=False, name="async")
    async_rewake: bool = False

    @property
    def line(self) -> str:
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def pattern(self) -> Pattern | None:
        return claude_pattern(self.condition) if self.condition else None


class Group(Struct, frozen=True):
    hooks: list[Json]
    matcher: str | None = None


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    handler: Handler
    reach: Reach
    folder: str = "."
    """From the workspace to the project's folder that has it, where it runs."""
    plugin_root: str = ""

    def matches(self, names: Sequence[str], call: Subject) -> bool:
        """Whether this hook applies.

        `names` are the tool's, or those of the event's other subject.
        """
        plain = re.fullmatch(r"[\w|-]*", self.matcher)
        test = re.fullmatch if plain else re.search
        named = not (self.matcher and names) or any(test(self.matcher, n, re.I) for n in names)
        pattern = self.handler.pattern
        return named and (pattern is None or pattern.finds(call))


class Loaded(Struct):
    hooks: list[Hook]
    problems: list[str]
    files: list[SetupFile] = []
    unreadable: list[str] = []

    def describe(self) -> str:
        lines = []
        for hook in self.hooks:
            when = f"{hook.event} {code(hook.matcher)}" if hook.matcher else hook.event
            lines.append(f"- {when}: {code(hook.handler.line)}")
        return "\n\n".join(["\n".join(lines), *self.problems]).strip()


def load(
    own: Sequence[Path],
    shared: Mapping[Path, str],
    trusted: Container[Path],
    plugins: Sequence[ClaudePlugin],
) -> Loaded:
    """The user's hooks run on this machine, and the project's where the workspace is.

    Each of the `shared` files comes with the way from the workspace to its folder.
    """
    loaded, disabled = Loaded([], []), False

    def note_unreadable(path: Path, error: Exception) -> None:
        loaded.problems.append(skipped(str(path), error))
        loaded.files.append(SetupFile(path, "hooks", str(error)))
        loaded.unreadable.append(code(str(path)))

    for plugin in plugins:
        try:
            for table in plugin.tables("hooks", "hooks/hooks.json"):
                like = Hook("", "", Handler(), "host", plugin_root=str(plugin.root))
                _add(loaded, table, plugin.root, like)
        except (Failure, OSError) as error:
            note_unreadable(plugin.root, error)
    for path in dict.fromkeys([*own, *shared]):
        applies = path in own or path in trusted
        try:
            settings = read_json(path)
            table = settings.get("hooks", settings if path.name == "hooks.json" else None) or {}
            if applies:
                disabled = bool(settings.get("disableAllHooks", disabled))
                reach: Reach = "host" if path in own else "unsandboxed"
                like = Hook("", "", Handler(), reach, shared.get(path, "."))
                _add(loaded, table, path, like)
            if table:
                loaded.files.append(SetupFile(path, "hooks", "" if applies else NEEDS_TRUST))
        except (Failure, OSError) as error:
            if applies:
                note_unreadable(path, error)
    if disabled:
        files = [replace(file, obstacle="`disableAllHooks` is set") for file in loaded.files]
        return Loaded([], [], files)
    return loaded


def _add(loaded: Loaded, table: object, path: Path, like: Hook) -> None:
    if not isinstance(table, dict):
        raise Failure("its `hooks` is not an object")
    events, unsupported = {event.lower(): event for event in EVENTS}, []
    file = code(str(path))
    for name, groups in table.items():
        event = events.get(name.lower())
        if event is None:
            unsupported.append(code(name))
            continue
        for group in groups if isinstance(groups, list) else [groups]:
            try:
                for matcher, handler, obstacle in _handlers(event, group):
                    if obstacle:
                        unsupported.append(f"{event} {obstacle}")
                    else:
                        hook = replace(like, event=event, matcher=matcher, handler=handler)
                        loaded.hooks.append(hook)
            except (msgspec.ValidationError, re.error) as error:
                loaded.problems.append(f"Some {event} hooks in {file} are skipped: {error}.")
                if event in GUARD_EVENTS:
                    loaded.unreadable.append(file)
    if unsupported:
        listed = ", ".join(unsupported)
        loaded.problems.append(
            f"These hooks in {file} are not supported: {listed}. They do not run."
        )


def _handlers(event: str, value: object) -> Iterator[tuple[str, Handler, str]]:
    """A group's handlers, each with its matcher and with the reason, if any, why it cannot run."""
    written = msgspec.convert(value, Json)
    group = msgspec.convert(written, Group, strict=False)
    matcher = _pattern(group.matcher or "")
    for fields in group.hooks:
        handler = msgspec.convert(fields, Handler, strict=False)
        unknown = [*_unknown_fields(written, Group), *_unknown_fields(fields, Handler)]
        yield matcher, handler, _obstacle(event, handler, unknown)


def _pattern(matcher: str) -> str:
    matcher = matcher.strip()
    if re.fullmatch(r"[\w, |-]*|\*", matcher):  # a list of names, or all of them
        return "|".join(re.findall(r"[\w-]+", matcher))
    return re.compile(matcher).pattern


def _unknown_fields(written: Json, kind: type[Struct]) -> list[str]:
    known = {field.encode_name for field in msgspec.structs.fields(kind)}
    return sorted(written.keys() - known - REMARKS)


def _obstacle(event: str, handler: Handler, unknown: Sequence[str]) -> str:
    if handler.type.strip().lower() != "command" or not handler.command:
        return f"of type {code(handler.type)} or with no command"
    if unknown:
        return f"{code(handler.line)} with the unknown field {' and '.join(map(code, unknown))}"
    if handler.args is None and handler.shell.lower() != "bash":
        return f"{code(handler.line)} for the shell {code(handler.shell)}"
    try:
        if handler.pattern and event not in TOOL_EVENTS:
            raise Failure("this event has no tool")
    except Failure as reason:
        return f"{code(handler.line)} if {code(handler.condition)} ({reason})"
    return ""
