"""Which program a command really runs. Rules, grants, hooks and the closing line all ask here."""

import re
from collections.abc import Iterator

from msgspec import Struct

from dsh_acp.lib.shell import SimpleCommand, parse, programs
from dsh_acp.lib.shell.programs import MAX_LEADING_WORDS, Words, by_name, joined, leading

MAX_LAUNCHERS = 8

_HARMLESS_LAUNCH = re.compile(rf"({programs.LAUNCHER})( ({programs.HARMLESS_OPTION}))* (?=[^-\s])")
_ANY_LAUNCHER = f"{programs.PREFIX}|{programs.LAUNCHER}|{programs.OTHER_LAUNCHER}"
_ANY_OPTIONS = re.compile(rf"(({programs.OPTION_WITH_VALUE}) \S+ |-\S+ |[\d.]+[smh]? )*")
_ONLY_ASKS = {"--version", "--help", "--collect-only", "--co", "--list", "--dry-run"}
_PROJECT_PROGRAM = re.compile(r"(?:\./)?(?:[\w.-]+/)*(?:\.?venv/bin|node_modules/\.bin)/([^/]+)")

_BUILD_CACHES = ("GOCACHE", "GOLANGCI_LINT_CACHE", "RUFF_CACHE_DIR", "MYPY_CACHE_DIR")
_RISKY_VARIABLE = re.compile(
    r"(LD|DYLD|GIT|SSH|XDG|NPM|YARN|PNPM|PIP|UV|GEM|BUNDLE|LUA|JAVA|JDK|CMAKE|MISE|GCONV)_.*"
    r"|(BASH|PERL|RUBY|RUSTC|RUSTUP|MAKE|LESS|CARGO(?!_TERM_)|CGO_(?!ENABLED)).*"
    r"|PYTHON(?!UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8|IOENCODING).*"
    r"|.*(PATH|HOME|ROOT|OPTS?|OPTIONS|FLAGS|ARGS|CONFIG|RCFILE|PLUGINS?|PRELOAD|PROXY|SHELL|PAGER"
    r"|EDITOR|BROWSER|COMMAND|CMD|PROGRAM|WRAPPER|RUNNER|EXEC|TOOLCHAIN|MODULE)"
    r"|ENV|IFS|PS\d|CC|CXX|AR|LD|VISUAL|TMPDIR|(OLD)?PWD|GOENV|GLOBIGNORE|VIRTUAL_ENV"
    r"|RANDOM|SRANDOM|OPTIND|SECONDS|HISTCMD|POSIXLY_CORRECT"
)


class Invocation:
    """One command, such as `timeout 60 uv run pytest -q`."""

    def __init__(self, written: Words) -> None:
        self.words = self.tool = unwrapped(written)
        """`words` is `uv run pytest -q`, and `tool` is `pytest -q`."""
        self.forms = [written, self.words]
        """The ways to write it that surely do the same. An allow rule may name any of them."""
        for _ in range(MAX_LAUNCHERS):
            inner = unwrapped(_launched(self.tool))
            if inner == self.tool:
                break
            self.tool = inner
            self.forms.append(inner)
        if self.tool[:1] == ("git",):
            self.forms.append(("git", *git_parts(self.tool).words))

    @property
    def is_wrapper(self) -> bool:
        """Whether a later word of this command may start another, as in `sudo -u me git push`."""
        return bool(leading(by_name(self.tool), programs.WRAPPER))

    @property
    def likely_tool(self) -> Words:
        """A guess that also goes behind options such as `uv run --with x`. It allows nothing."""
        words = by_name(self.tool)
        for _ in range(MAX_LAUNCHERS):
            launcher = leading(words, _ANY_LAUNCHER)
            rest = words[len(launcher) :]
            options = _ANY_OPTIONS.match(joined(rest[:MAX_LEADING_WORDS]))
            inner = rest[options[0].count(" ") :] if options else rest
            if not launcher or not inner:
                break
            words = by_name(Invocation(inner).tool)
        return words

    @property
    def is_chore(self) -> bool:
        """Whether this command only installs, asks or handles files, and so proves nothing."""
        tool = self.likely_tool
        if not tool or leading(tool, programs.INSTALL) or _ONLY_ASKS.intersection(tool):
            return True
        return bool(leading(tool, programs.CHORE)) and not self._check()

    @property
    def check(self) -> str:
        """The program or task, such as `pytest`, if it is known to test or check code."""
        return "" if self.is_chore else self._check()

    def _check(self) -> str:
        # In `pixi run test`, only the launcher shows that `test` is a task.
        found = (leading(by_name(w), programs.CHECK) for w in (self.likely_tool, *self.forms))
        return " ".join(next(filter(None, found), ()))


def commands_in(line: str, depth: int = 3) -> Iterator[tuple[SimpleCommand, Invocation]]:
    """Every command of a line, with those that it hands to a shell as text."""
    for command in parse(line).commands:
        invocation = Invocation(tuple(word.text for word in command.words))
        yield command, invocation
        for word in invocation.tool if invocation.is_wrapper else invocation.tool[:1]:
            if depth and re.search(r"[\s;&|]", word):
                yield from commands_in(word, depth - 1)


class GitParts(Struct, frozen=True):
    folders: Words
    """What `-C` names."""
    words: Words
    """From the subcommand on, or from the first option that is not known."""


def git_parts(words: Words) -> GitParts:
    folders: list[str] = []
    rest = words[1:]
    while rest and rest[0] in ("-C", "--no-pager", "-P", "--no-optional-locks"):
        if rest[0] == "-C":
            folders += rest[1:2]
        rest = rest[2 if rest[0] == "-C" else 1 :]
    return GitParts(tuple(folders), rest)


def is_harmless_variable(name: str, value: str | None) -> bool:
    """`value` is None for a variable of the shell's own, which no program gets."""
    if value is None:
        return not _RISKY_VARIABLE.fullmatch(name)
    if name in _BUILD_CACHES:
        return True
    return not _RISKY_VARIABLE.fullmatch(name.upper()) and bool(re.fullmatch(r"[\w.,:+-]*", value))


def unwrapped(words: Words) -> Words:
    """The command without the `time`, `timeout 5` or `env CI=1` before it."""
    start = 0
    while start < len(words) - 1:
        word, following = words[start], words[start + 1]
        name, is_variable, value = word.partition("=")
        if word in ("time", "env", "nice", "nohup") and not following.startswith("-"):
            start += 1
        elif word == "timeout" and re.fullmatch(r"[\d.]+[smh]?", following):
            start += 2
        elif start and is_variable and is_harmless_variable(name, value):
            start += 1
        else:
            break
    return words[start:]


def _launched(words: Words) -> Words:
    """The command behind one launcher that changes nothing about it, or else the same words."""
    if not words or words[0].startswith(("/tmp/", "..")):
        return words
    in_project = _PROJECT_PROGRAM.fullmatch(words[0])
    if in_project and ".." not in words[0].split("/"):
        return (in_project[1], *words[1:])
    if words[0] in ("pnpm", "yarn") and leading(words[1:], programs.TOOL):
        return words[1:]
    launch = _HARMLESS_LAUNCH.match(joined(words[:MAX_LEADING_WORDS]))
    return words[launch[0].count(" ") :] if launch else words
