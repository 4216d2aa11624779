"""What is known of programs by their names: which only read, and how wide a grant may be."""

import re
import shlex
from collections.abc import Iterator
from os.path import basename

from dsh_plugins.safety.policy.syntax import Words, every_command

_WRAPPERS = re.compile(
    r"(ba|da|z|k|c|tc|fi|a)?sh|busybox|eval|exec|command|builtin|env|sudo|doas|su|nice|ionice|nohup"
    r"|time|timeout|watch|xargs|parallel|find|setsid|stdbuf|flock|strace|script|ssh|npx|uvx|bunx"
)
# A prefix is granted only where the words after it cannot name other code to run. No list of
# interpreters is ever complete, so it is the other programs that are listed.
_PREFIXES = re.compile(
    r"git (status|diff|log|show|blame|add|commit|branch|switch|stash|tag|mv|rm)"
    r"|cargo (build|check|test|clippy|fmt|doc|bench|fetch)|go (build|test|vet|fmt|mod|list)"
    r"|(npm|pnpm|yarn) (test|ci)|(dotnet|swift|zig) (build|test)|mix (compile|test)"
    r"|pytest|ruff|mypy|pyright|black|isort|flake8|pylint|eslint|prettier|tsc|jest|vitest|biome"
    r"|gofmt|golangci-lint|rustfmt|shellcheck|rspec|rubocop|ctest|clang-format|stylua"
    r"|grep|ls|cat|head|tail|wc|cut|tr|uniq|diff|jq|tree|file|stat|du|mkdir|touch"
)
_READERS = re.compile(
    r"ls|cat|head|tail|wc|cut|tr|nl|pwd|which|stat|grep|rg|find|sort|diff|basename|dirname"
    r"|git (status|diff|log|show|blame|ls-files|rev-parse)"
)
_WRITES_OR_RUNS = {
    "find": r"-(exec|ok|delete|fprint|fls|files0-from).*",
    "rg": r"--(pre|hostname-bin|search-zip|follow).*|-[^-]*[zL].*",
    "grep": r"--der.*|-[^-]*R.*",
    "sort": r"--(o|co|t|fil).*|-[^-]*[oT].*",
    "git": r"--(ou|ext|textc|show-sig|help).*",
}


def prefix(words: Words) -> Words | None:
    """The leading words that may be granted with any arguments."""
    return _leading(_PREFIXES, words)


def only_reads(words: Words) -> bool:
    forbidden = _WRITES_OR_RUNS.get(words[0])
    if forbidden and any(re.fullmatch(forbidden, word) for word in words[1:]):
        return False
    return bool(_leading(_READERS, words))


def paths_in(words: Words) -> Iterator[str]:
    """Whatever in the arguments might name a file."""
    for word in words[1:]:
        if not word.startswith("-"):
            yield word
        elif attached := re.search(r"=(.+)|([./].*)", word):
            yield attached[1] or attached[2]


def commands_in(line: str, depth: int = 3) -> Iterator[Words]:
    """Every command in a line, with those that it hands to a shell as text."""
    for words in every_command(line):
        yield words
        if depth and words and _WRAPPERS.fullmatch(basename(words[0])):
            for word in words[1:]:
                if " " in word:
                    yield from commands_in(word, depth - 1)


def resembles(words: Words, rule: str) -> bool:
    """Errs towards yes: `git push` is found in `sudo /bin/git -C app push -f`."""
    program, *arguments = shlex.split(rule)
    names = list(map(basename, words))
    if not names or not _WRAPPERS.fullmatch(names[0]):
        names = names[:1]
    if basename(program) not in names:
        return False
    return set(arguments) <= set(words[names.index(basename(program)) + 1 :])


def _leading(pattern: re.Pattern[str], words: Words) -> Words | None:
    starts = (words[:count] for count in (2, 1))
    return next((start for start in starts if pattern.fullmatch(shlex.join(start))), None)
