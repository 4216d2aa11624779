"""Which commands only read.

`looks_read_only` is a guess, and is enough for a line that runs in the read-only sandbox. Beside a
command that needs the usual sandbox, nothing enforces the guess, so there it must be `is_plain`.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from dsh_acp.lib.shell.invocation import git_parts, unwrapped
from dsh_acp.lib.shell.programs import FILE_TOOL, PRINTER, TEXT_TOOL, Words, joined, leading

MAX_INNER_COMMANDS = 20

_QUESTIONS = re.compile(
    r"command -[vV] .*|(ba|da)?sh -n ([^-+]\S* )+|mktemp (-d )?|go version |go env ([A-Z_]+ )*"
    r"|gofmt (-[lds] )*-[ld] ([^-]\S* )*|(python[\d.]*|node|npm|cargo|rustc|uv|gh) --version "
)
# Their words do not show all that they open or run.
_GUESSED = re.compile(
    r"(read|mktemp|yq|bat|zcat|zgrep|printenv|expr|bc|cloc|tokei|shellcheck|local|\[\[|shift) .*"
    r"|env |tar (-?t\w*|--list) .*|unzip -l .*|go (doc|list|version|mod (why|graph)) .*"
    r"|(python3? -m )?pip3? (list|show|freeze) (?!.*(-o|--outdated) ).*|(npm|pnpm) (ls|list) .*"
    r"|python3? -m json\.tool (\S+ )?|mise (tasks|ls) "
    r"|[\w.+-]+( [a-z][\w:-]*){0,2} --help |[\w.+-]+ --version "
)
_GIT_READERS = re.compile(
    r"(status|diff|log|show|blame|annotate|grep|shortlog|describe|ls-files|ls-tree|cat-file"
    r"|rev-parse|rev-list|merge-base|name-rev|for-each-ref|show-ref|show-branch|check-ignore"
    r"|check-attr|diff-tree|diff-index|diff-files|range-diff|cherry|count-objects|version) .*"
    r"|(stash (list|show)|worktree list|remote get-url|submodule status) .*|remote (-v )?"
    r"|reflog (?!expire|delete|drop).*|config (--\w+ )*(--get\S*|--list|-l|get|list) .*"
    r"|config (--(local|global) )?[\w-]+\.\S+ |symbolic-ref (--short |-q )*\S+ "
    r"|(branch|tag) (-[arvn]+ |--(all|remotes|verbose|show-current|sort=\S+|format=\S+) )*"
    r"((-l|--list|--(no-)?(contains|merged)|--points-at) ([^-]\S* |--(sort|format)=\S+ )*)?"
)
_WRITES_OR_RUNS = {
    "find": r"-(exec|ok|delete|fprint|fls).*",
    "fd": r"--exec.*|-[^-]*[xX].*",
    "rg": r"--(pre|hostname-bin|search-zip).*|-[^-]*z.*",
    "sed": r"--in.*|-[^-]*i.*",
    "sort": r"--(o|co).*|-[^-]*o.*",
    "shuf": r"--o.*|-[^-]*o.*",
    "tree": r"-[^-]*[oR].*",
    "base64": r"--o.*|-[^-]*o.*",
    "file": r"--(co|u).*|-[^-]*[CzZ].*",
    "yq": r"--in.*|-[^-]*i.*",
    "git": r"--(ou|ext-|textc|show-sig|op).*|-[^-]*O.*",
}
# Flags with which a program opens files that its words do not name, or changes the shell.
_NOT_PLAIN = {
    "find": r"-(L|follow|files0-from)",
    "fd": r"--follow|-[^-]*L.*",
    "rg": r"--follow|-[^-]*L.*",
    "grep": r"--der.*|-[^-]*[RS].*",
    "ls": r"--der.*|-[^-]*L.*",
    "du": r"--(der|fil).*|-[^-]*L.*",
    "tree": r"-[^-]*l.*",
    "file": r"--f.*|-[^-]*f.*",
    "sort": r"--(t|fil).*|-[^-]*T.*",
    "wc": r"--f.*",
    "diff": r"--(r|fr|to).*|-[^-]*r.*",
    "jq": r".*\b(import|include)\b.*|--from.*|-[^-]*f.*",
    "printf": r"-v.*",
    "test": r"-[vR]",
    "wait": r"-.*",
    "set": r"(?![-+][eux]*o?$|pipefail$).*",
    "sum": r"--c.*|-[^-]*c.*",
    "git": r"--help",
}
_FOLLOWS_LINKS = {
    "find": r"-(L|follow)",
    "grep": r"--der.*|-[^-]*[RS].*",
    "tree": r"-[^-]*l.*",
    "diff": r"--r.*|-[^-]*r.*",
    **dict.fromkeys(("fd", "rg", "ls", "du"), r"--(follow|der.*)|-[^-]*L.*"),
}
_SAME_AS = {"egrep": "grep", "fgrep": "grep", "gawk": "awk", "mawk": "awk", "[": "test"}
_TAKES_A_PATTERN = ("grep", "rg", "fd", "sed", "awk", "jq", "yq")
_FLAGS_BEFORE_TEXT = {
    "grep": r"-[eABCm]|--(regexp|include|exclude(-dir)?)",
    "rg": r"-[egtTABCm]|--(regexp|i?glob|type(-not)?|color|sort)",
    "fd": r"-[tdE]|--(type|exclude)",
    "git": r"-[eSGL]|--(grep|author|format|pretty)",
    "find": r"-i?(name|path|regex|wholename)|-printf",
    "sed": r"-e",
    "awk": r"-[Fv]",
    "cut": r"-d",
    "paste": r"-d",
    "date": r"-d",
    "sort": r"-t",
    "uniq": r"-[fsw]",
    "xxd": r"-[lscgo]",
}


class Named(Struct, frozen=True):
    """A word that names a file, or might."""

    text: str
    is_certain: bool
    """If not, it is more likely a pattern, and counts only if there is such a file."""


def looks_read_only(words: Words) -> bool:
    words = unwrapped(words)
    if not words:
        return True
    if words.count("xargs") + words.count("-exec") > MAX_INNER_COMMANDS:
        return False
    if words[0] == "xargs":
        return looks_read_only(_after_xargs(words))
    if words[0] == "find" and "-exec" in words:
        return _find_runs_readers(words)
    if _has_flag(_WRITES_OR_RUNS, words):
        return False
    return _is_known(words) or bool(_GUESSED.fullmatch(joined(words)))


def is_plain(words: Words) -> bool:
    """Whether a command changes nothing, runs nothing and opens only the files that it names."""
    if not _is_known(words) or _has_flag(_WRITES_OR_RUNS, words) or _has_flag(_NOT_PLAIN, words):
        return False
    match _program(words):
        case "sed":
            return has_plain_sed_script(words)
        case "awk":
            flags = [word for word in words[1:] if word.startswith("-")]
            script = " ".join(words)
            redirects = re.search("[>|]", script.partition("print")[2])
            acts = redirects or re.search("system|getline|ARGV|@", script)
            return not acts and all(flag.startswith(("-F", "-v")) for flag in flags)
    return True


def opens_no_file(words: Words) -> bool:
    """Whether a command only prints, whatever the shell expands its words to."""
    if words[0] == "printf":
        return len(words) > 1 and not re.match(r"[-$*?\[{]", words[1])
    return bool(leading(words, PRINTER))


def files_named(words: Words) -> Iterator[Named]:
    if words[:1] == ("xargs",):
        words = _after_xargs(words)
    if words[:1] == ("sed",):
        words = tuple(filter(None, words))  # as after BSD's `sed -i`
    if not words or opens_no_file(words) or words[0] in ("which", "type", "command"):
        return
    expects_pattern = _program(words) in _TAKES_A_PATTERN and not any(
        re.fullmatch(r"-[a-zA-Z]*[ef]|--(regexp|file|expression|from-file).*", w) for w in words
    )
    takes_flags, texts_to_come = True, 0
    for word in words[1:]:
        if texts_to_come:
            yield Named(word, is_certain=False)
            texts_to_come -= 1
        elif takes_flags and word.startswith("-") and word != "-":
            attached = re.search(r"=(.+)|([./].*)", word)
            if attached:
                yield Named(attached[1] or attached[2], is_certain=False)
            yield Named(word[2:], is_certain=False)
            takes_flags, texts_to_come = word != "--", _texts_after(word, _program(words))
        else:
            yield Named(word, is_certain=not expects_pattern)
            expects_pattern = False


def files_edited(words: Words) -> list[str]:
    """What `sed -i` rewrites."""
    if words[:1] != ("sed",) or not _has_flag(_WRITES_OR_RUNS, words):
        return []
    return [name.text for name in files_named(words) if name.is_certain]


def files_changed(words: Words) -> list[str]:
    """What a file tool such as `cp` or `rm` writes or removes."""
    names = [word for word in words[1:] if not word.startswith("-")]
    if not leading(words, f"{FILE_TOOL}|ln|tee"):
        return []
    return {"cp": names[-1:], "ln": names[-1:], "chmod": names[1:]}.get(words[0], names)


def searches_folders(words: Words) -> bool:
    if _program(words) == "grep":
        return any(re.fullmatch(r"--(rec|dir).*|-[^-]*[rRd].*", word) for word in words)
    return words[0] in ("rg", "fd")


def follows_links(words: Words) -> bool:
    """Whether a command follows the links in the folders that it searches."""
    return _has_flag(_FOLLOWS_LINKS, words)


def _texts_after(flag: str, program: str) -> int:
    if program == "jq" and flag in ("--arg", "--argjson"):
        return 2
    return 1 if re.fullmatch(_FLAGS_BEFORE_TEXT.get(program, ""), flag) else 0


def _regex(delimiter: str) -> str:
    # In brackets sed takes the delimiter for a letter, so none is allowed there.
    brackets = rf"\[\^?+\]?+(?:\[:\w+:\]|[^][{delimiter}\n])*\]"
    return rf"(?:\\.|{brackets}|[^\\[{delimiter}\n])*"


_ADDRESS = rf"(?:[+~]?\d+(?:~\d+)?|\$|/{_regex('/')}/I?)"
_SUBSTITUTION = "|".join(
    rf"s{mark}{_regex(mark)}{mark}(?:\\.|[^\\{mark}\n])*{mark}[gpiI\d]*"
    for mark in ("/", r"\|", "#", ",", "@")
)
_SED_SCRIPT = re.compile(
    rf"[\s;]*+(?:(?:{_ADDRESS}(?:,{_ADDRESS})?)? *+!? *+"
    rf"(?:\{{|(?:[pdqnNPD=}}]|{_SUBSTITUTION}) *+(?=[;}}\n]|$))[\s;]*+)*+"
)


def has_plain_sed_script(words: Words) -> bool:
    """Whether a `sed` command's scripts only select, print, delete and substitute."""
    flags = [word for word in words[1:] if word.startswith("-")]
    if not all(re.fullmatch(r"-[nErsz]*e?|-[nE]*i(\.\w+)?|--quiet", flag) for flag in flags):
        return False
    scripts = [w for flag, w in pairwise(words) if re.match(r"-\w*e$", flag)]
    others = [word for word in words[1:] if word and not word.startswith("-")]
    return all(_SED_SCRIPT.fullmatch(script) for script in scripts or others[:1])


def _is_known(words: Words) -> bool:
    if words[0] == "git":
        rest = git_parts(words).words
        return rest in (("--version",), ("--exec-path",)) or bool(
            _GIT_READERS.fullmatch(joined(rest))
        )
    if words[0] in ("uniq", "xxd"):  # a second file is written
        return sum(name.is_certain for name in files_named(words)) < 2
    return bool(leading(words, TEXT_TOOL) or _QUESTIONS.fullmatch(joined(words)))


def _after_xargs(words: Words) -> Words:
    rest = list(words[1:])
    while rest and rest[0].startswith("-"):
        takes_a_value = rest[0] in ("-I", "-n", "-P", "-L", "-d", "-s", "-E")
        del rest[: 2 if takes_a_value else 1]
    return tuple(rest)


def _find_runs_readers(words: Words) -> bool:
    start = words.index("-exec")
    end = next((n for n in range(start, len(words)) if words[n] in (";", "+")), len(words))
    rest = (*words[:start], *words[end + 1 :])
    return looks_read_only(words[start + 1 : end]) and looks_read_only(rest)


def _program(words: Words) -> str:
    return "sum" if words[0].endswith("sum") else _SAME_AS.get(words[0], words[0])


def _has_flag(table: dict[str, str], words: Words) -> bool:
    flags = table.get(_program(words))
    return bool(flags and any(re.fullmatch(flags, word, re.DOTALL) for word in words[1:]))
