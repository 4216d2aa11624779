"""The `hooks` of Claude Code's settings files."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from dsh_acp.kernel import Failure
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Reach
from dsh_acp.seams.setup_files import read_json, skipped

EVENTS = (
    *("SessionStart", "UserPromptSubmit", "Stop", "SubagentStop"),
    *("PreToolUse", "PostToolUse", "PostToolUseFailure"),
)


class Handler(Struct, frozen=True, rename="camel"):
    type: str = "command"
    command: str = ""
    timeout: Annotated[float, Meta(gt=0)] | None = None
    condition: str = field(default="", name="if")
    background: bool = field(default=False, name="async")
    async_rewake: bool = False


class Group(Struct, frozen=True):
    hooks: list[Handler]
    matcher: str | None = None


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    handler: Handler
    reach: Reach

    def matches(self, names: Sequence[str], arguments: Json) -> bool:
        """`names` are those of the tool, or of whatever else the event is about."""
        plain = re.fullmatch(r"[\w|-]*", self.matcher)
        test = re.fullmatch if plain else re.search
        named = not (self.matcher and names) or any(test(self.matcher, n, re.I) for n in names)
        return named and self._meets_condition(names, arguments)

    def _meets_condition(self, names: Sequence[str], arguments: Json) -> bool:
        """A rule such as `Bash(git push:*)`. It errs towards running the hook."""
        tool, _, pattern = self.handler.condition.removesuffix(")").partition("(")
        subject = arguments.get("command") or arguments.get("file_path")
        pattern = pattern.removesuffix(":*").removesuffix(" *").replace("**/", "").lstrip("./")
        fits = not subject or fnmatchcase(str(subject), f"*{pattern}*")
        return not tool or (tool in names and fits)


class Loaded(Struct):
    hooks: list[Hook]
    problems: list[str]

    def describe(self) -> str:
        lines = (
            f"- {hook.event}{f' {code(hook.matcher)}' * bool(hook.matcher)}: "
            + code(hook.handler.command)
            for hook in self.hooks
        )
        return "\n\n".join(["\n".join(lines), *self.problems]).strip()


def load(own: Sequence[Path], shared: Sequence[Path]) -> Loaded:
    """The user's hooks run on this machine, and the workspace's where the workspace is."""
    loaded, disabled = Loaded([], []), False
    for path in dict.fromkeys([*own, *shared]):
        try:
            settings = read_json(path)
            disabled = bool(settings.get("disableAllHooks", disabled))
            loaded.problems += _add(loaded.hooks, settings, path, path in own)
            loaded.problems += _unheeded(settings, path)
        except (Failure, OSError) as error:
            loaded.problems.append(skipped(str(path), error))
    return Loaded([], []) if disabled else loaded


def _unheeded(settings: Json, path: Path) -> Iterator[str]:
    """Whoever wrote such rules counts on them, so they are not dropped in silence."""
    rules = settings.get("permissions")
    if isinstance(rules, dict) and (rules.get("deny") or rules.get("ask")):
        yield (
            f"The deny and ask rules in {code(str(path))} are not applied. "
            "Write them under `[permissions]` in `config.toml`."
        )


def _add(hooks: list[Hook], settings: Json, path: Path, own: bool) -> Iterator[str]:
    table = settings.get("hooks", settings if path.name == "hooks.json" else None) or {}
    if not isinstance(table, dict):
        raise Failure("its `hooks` is not an object")
    events, unsupported = {event.lower(): event for event in EVENTS}, []
    for name, groups in table.items():
        if not (event := events.get(name.lower())):
            unsupported.append(code(name))
            continue
        try:
            for group in msgspec.convert(groups, list[Group], strict=False):
                matcher = (group.matcher or "").strip()
                if re.fullmatch(r"[\w, |-]*", matcher):  # a list of names
                    matcher = "|".join(re.findall(r"[\w-]+", matcher))
                re.compile(matcher := "" if matcher == "*" else matcher)
                for handler in group.hooks:
                    if handler.type.strip().lower() == "command" and handler.command:
                        hooks.append(
                            Hook(event, matcher, handler, "host" if own else "unsandboxed")
                        )
                    else:
                        unsupported.append(
                            f"{event} of type {code(handler.type)} or with no command"
                        )
        except (msgspec.ValidationError, re.error) as error:
            yield f"{event} hooks in {code(str(path))} are skipped: {error}."
    if unsupported:
        yield f"These hooks in {code(str(path))} are not supported: {', '.join(unsupported)}."
