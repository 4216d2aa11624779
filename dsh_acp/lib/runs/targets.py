"""The places that a check is pointed at, such as `../other` in `make -C ../other test`."""

import os
import re

from dsh_acp.lib.runs import LOST
from dsh_acp.lib.shell.programs import Words

_FOLDER_OPTION = re.compile(r"-C|--(prefix|directory|dir|cwd|chdir|project)")
# The value of these is a place for output, a tool or a pattern, and so is not what is checked.
_OTHER_OPTION = re.compile(
    r"-[okt]|--?(run|skip|grep|python[\w-]*|basetemp|target-dir|ignore[\w-]*|exclude|html"
    r"|[\w-]*(out|junit|report|profile|cache|log|coverage|result)[\w.-]*)",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"\$\{?\w+\}?/")
_NOT_KNOWN = f"/{LOST}"


def targets_of(words: Words, check: str, folder: str) -> tuple[str, ...]:
    """The folder that its options move it to, and then its arguments that may lead out of that."""
    if not check:
        return ()
    pairs = _with_options(words)
    for option, value in pairs:
        if _FOLDER_OPTION.fullmatch(option):
            folder = _resolved(value, folder)
    # What stands before the check's name, such as the path of a Python, only starts it.
    names = [os.path.basename(value) for _, value in pairs]
    program = check.split()[0]
    arguments = pairs[names.index(program) + 1 :] if program in names else pairs[1:]
    paths = [
        _resolved(value, folder)
        for option, value in arguments
        if _may_lead_out(value)
        and not _FOLDER_OPTION.fullmatch(option)
        and not _OTHER_OPTION.fullmatch(option)
    ]
    return (folder, *paths)


def _with_options(words: Words) -> list[tuple[str, str]]:
    """Each word that is no option, after the option whose value it may be."""
    pairs = []
    for before, word in zip(("", *words), words, strict=False):
        if attached := re.fullmatch(r"(-[\w.-]+)=(.*)", word) or re.fullmatch(r"(-C)(.+)", word):
            pairs.append((attached[1], attached[2]))
        elif not word.startswith("-"):
            pairs.append((before, word))
    return pairs


def _may_lead_out(word: str) -> bool:
    if word.startswith("/dev/"):
        return False
    return word.startswith(("/", "~")) or ".." in word.split("/") or bool(_VARIABLE.match(word))


def _resolved(word: str, folder: str) -> str:
    word = re.sub(r"^\$(PWD\b|\{PWD\}|\(pwd\))", ".", word)
    if word.startswith(("$", "`")):
        return _NOT_KNOWN
    return os.path.normpath(os.path.join(folder, os.path.expanduser(word)))
