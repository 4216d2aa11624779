"""Which first words "always" grants for a command, and when it grants only the exact one."""

import re

from dsh_acp.lib.shell import programs
from dsh_acp.lib.shell.invocation import git_parts
from dsh_acp.lib.shell.programs import Words, by_name, leading

_RUNS_OTHER_CODE = re.compile(
    r"--?(exec|toolexec|vettool|eval|upload-pack|receive-pack|script-shell|node-options|config)"
    r"(=.*)?|:::",
    re.DOTALL,
)
# With these flags, git does what a rewind cannot take back, runs a command, skips the user's hooks
# or takes files that it is to ignore.
_GIT_RISKS = {
    "add": ("f", "force"),
    "commit": ("n", "amend no-verify"),
    "reset": ("", "hard merge keep"),
    "push": ("fd", "force force-with-lease force-if-includes delete mirror prune"),
    "branch": ("DfMCd", "force delete"),
    "tag": ("df", "force delete"),
    "checkout": ("fBpm23", "force patch merge conflict ours theirs pathspec-from-file"),
    "restore": ("W", "worktree"),
    "switch": ("fC", "force force-create discard-changes"),
    "worktree": ("fB", "force"),
    "fetch": ("f", "force"),
    "rm": ("f", "force"),
    "mv": ("f", "force"),
    "rebase": ("x", "exec"),
    "clone": ("uc", "upload-pack config template"),
    "stash": ("a", "all"),
    "remote": ("", ""),
}
_GIT_RISKY_WORDS = {
    "stash": r"drop|clear",
    "push": r"[+:].*",
    "remote": r"rm|remove|prune",
    "worktree": r"remove",
    "checkout": r"--|[.:].*|.*[*?\[\\].*",  # paths, since no branch has such a name
}
_SENDS_TO_GITHUB = re.compile(r"(-i?[XfF]|--(method|field|raw-field|input)).*", re.DOTALL)
_TASK_RUNNER_FLAG = re.compile(r"-[jsknBq]\d*|--(silent|quiet|keep-going|offline|no-daemon)")
_NAME = re.compile(r"[a-zA-Z][\w:-]*|\.(/\w[\w-]*)*/?")
_FLAG_BEFORE_A_SUBCOMMAND = re.compile(r"-[sqr]|--(silent|quiet|offline|locked|frozen)|\+\w+")
_SELECTS_A_PACKAGE = ("--filter", "-F", "--workspace", "-w")


def needs_exact_grant(words: Words) -> bool:
    """Whether no grant of its first words may cover the command."""
    words = by_name(words)
    if "=" in words[0]:
        return True
    if words[0] == "git":
        return _is_risky_git(git_parts(words).words)
    if words[:2] == ("gh", "api"):
        return any(map(_SENDS_TO_GITHUB.fullmatch, words))
    if words[0] == "cp" and any(re.fullmatch(r"--der.*|-[^-]*[Lsl].*", word) for word in words):
        return True
    if leading(words, programs.TOOL):
        return False
    return bool(leading(words, programs.EXACT)) or any(map(_RUNS_OTHER_CODE.fullmatch, words))


def has_risky_flags(words: Words) -> bool:
    """Whether a word that the shell expands could make the command need an exact grant."""
    words = by_name(words)
    if words[0] == "git":
        rest = _without_messages(git_parts(words).words)
        if rest[:1] == ("commit",):  # its message is often made by a command
            return any(re.search(r"[$`{]", word) for word in rest)
        # The files to add are often a glob or a command's output.
        return "".join(rest[:1]) in _GIT_RISKS.keys() - {"add"}
    return bool(leading(words, f"gh api|{programs.TASK_RUNNER}"))


def is_known(words: Words) -> bool:
    """Whether a program is in our tables. Any other may be an interpreter, so it gets no prefix."""
    rows = (programs.TOOL, programs.HAS_SUBCOMMANDS, programs.TASK_RUNNER)
    return any(leading(words, row) for row in rows)


def prefixes(written: Words) -> list[Words]:
    """The first words to grant, for each task that it runs. Nothing, if it must be exact."""
    words = by_name(written)
    program, arguments = words[0], words[1:]
    if needs_exact_grant(words):
        return []
    if leading(words, programs.TOOL):
        return [written[:1]]
    if leading(words, programs.TASK_RUNNER):
        tasks = [word for word in arguments if not _TASK_RUNNER_FLAG.fullmatch(word)]
        return [(written[0], task) for task in tasks] if all(map(_NAME.fullmatch, tasks)) else []
    if not is_known(words) and any(map(_looks_like_code, arguments, arguments[1:])):
        return []
    if words[:2] == ("yarn", "workspace"):
        arguments = arguments[2:]
    arguments = git_parts(words).words if program == "git" else _from_subcommand(arguments)
    count = 2 if leading((program, *arguments[:2]), programs.HAS_TWO_SUBCOMMANDS) else 1
    names = arguments[:count]
    if not is_known(words) and "".join(names).startswith("."):
        names = ()
    if names and all(map(_NAME.fullmatch, names)) and not needs_exact_grant((program, *arguments)):
        return [(written[0], *names)] if len(names) == count else []
    return [] if is_known(words) else [written[:1]]


def family_of(prefix: Words) -> str:
    """The family that "always" grants in place of these first words, if any.

    A program that is named by its path could be any file, unless it is the project's wrapper.
    """
    text = re.sub(r"^\./(?=(gradlew|mvnw) )", "", " ".join(prefix))
    return next((name for name, row in programs.FAMILIES.items() if re.fullmatch(row, text)), "")


def is_in_family(prefix: Words, name: str) -> bool:
    is_a_check_tool = bool(re.fullmatch(programs.CHECK_TOOL, " ".join(prefix)))
    return family_of(prefix) == name or (name == "checks" and is_a_check_tool)


def _from_subcommand(arguments: Words) -> Words:
    while arguments:
        if arguments[0] in _SELECTS_A_PACKAGE:
            arguments = arguments[2:]
        elif _FLAG_BEFORE_A_SUBCOMMAND.fullmatch(arguments[0]):
            arguments = arguments[1:]
        else:
            break
    if arguments[:1] == ("run",):
        return ("run", *(word for word in arguments[1:] if word not in ("-s", "--silent")))
    return arguments


def _looks_like_code(flag: str, value: str) -> bool:
    return flag in ("-c", "-e", "-E", "-r") and bool(re.search(r"[\s(;]", value))


def _without_messages(words: Words) -> Words:
    """A `git commit` or `git stash` without its options' values, which may look like flags."""
    if words[:1] not in (("commit",), ("stash",)):
        return words
    kept, rest = [], iter(words)
    for word in rest:
        if word == "--message" or re.fullmatch(r"-[aeinpqsv]*m", word):
            next(rest, None)
        attached = re.match(r"-[aeinpqsv]*m|--message=|-u(?=no)", word)
        kept.append(attached[0] if attached else word)
    return tuple(kept)


def _is_risky_git(words: Words) -> bool:
    if not words or words[0].startswith("-") or leading(("git", words[0]), programs.EXACT):
        return True
    if words[0] == "restore" and words[1:2] not in (("--staged",), ("-S",)):
        return True
    letters, names = _GIT_RISKS.get(words[0], ("", ""))
    for word in _without_messages(words)[1:]:
        if word.startswith("--") and word != "--":
            # Git takes any start of a long option.
            start = word[2:].partition("=")[0]
            long_options = (*names.split(), "exec", "upload-pack", "receive-pack")
            if any(name.startswith(start) for name in long_options):
                return True
        elif (word.startswith("-") and set(letters) & set(word)) or re.fullmatch(
            _GIT_RISKY_WORDS.get(words[0], "(?!)"), word
        ):
            return True
    return False
