"""Which tests a session added, changed, deleted or skipped, from each file's two versions."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePath
from typing import Literal

from msgspec import Struct

Language = Literal["python", "javascript", "go", "rust"]

_TEST_FILES: dict[Language, str] = {
    "python": r"(^|/)(tests?|test_?[^/]*|[^/]*_test)\.py$",
    "javascript": r"([._](test|spec)|(^|/)(__tests__|tests?)/.*)\.[cm]?[jt]sx?$",
    "go": r"_test\.go$",
    "rust": r"\.rs$",
}
_BELONGS_TO_TESTS = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|fixtures)/"
    r"|(^|/)(conftest\.py|tests?\.(py|rs)|test_[^/]*)$|[._](test|spec)\.\w+$"
)
_HEADINGS: dict[Language, str] = {
    "javascript": r"^[ \t]*[xf]?(?:it|test)(?:\.\w+)*\(\s*(?P<q>['\"`])(?P<name>.+?)(?<!\\)(?P=q)",
    "go": r"^func (?P<name>(?:Test(?!Main\b)|Example|Fuzz)\w*)\(",
    "rust": r"^[ \t]*#\[(?:\w+::)?test\b.*?\](?:\s*#\[.*\])*\s*(?:pub |async )*fn (?P<name>\w+)",
}
_SKIPS = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|expectedFailure)|@skip|\bskipTest\("
    r"|\b(?:it|test|describe)\.(?:skip|todo|only|fails)|\bx(?:it|test|describe)\(|\bskip: true"
    r"|\b[tb]\.Skip|#\[ignore|@Disabled|@Ignore"
)
_RUST_TESTS = re.compile(r"(?ms)^#\[cfg\(test\)\]\s*mod \w+ \{$.*?^\}$")


class ChangedTests(Struct, frozen=True):
    """The tests of one file, sorted by what happened to them."""

    path: str
    language: Language | None
    added: tuple[str, ...]
    changed: tuple[str, ...]
    unchanged: tuple[str, ...]
    deleted: tuple[str, ...]
    skips_more: bool
    with_old_code: str | None = None
    """If it holds code as well as tests: the file with only its tests changed."""

    @property
    def to_try(self) -> tuple[str, ...]:
        return (*self.added, *self.changed)


def belongs_to_tests(path: str) -> bool:
    """Whether a file holds tests, or their helpers or data, and so is no part of the change."""
    return bool(_BELONGS_TO_TESTS.search(path)) or language_of(path) in ("python", "javascript")


def language_of(path: str) -> Language | None:
    """The language of a file that may hold tests, or None for any other file."""
    name = PurePath(path).as_posix()
    return next((each for each, form in _TEST_FILES.items() if re.search(form, name)), None)


def compared(path: str, before: str, now: str) -> ChangedTests:
    language = language_of(path)
    old, new = (dict(_tests(language, version)) for version in (before, now))
    if language == "python" and _tree(now) is None:
        new = old  # it does not parse, which the checks will show
    return ChangedTests(
        path,
        language,
        added=tuple(name for name in new if name not in old),
        changed=tuple(name for name in new if old.get(name, new[name]) != new[name]),
        unchanged=tuple(name for name in new if old.get(name) == new[name]),
        deleted=tuple(name for name in old if name not in new),
        skips_more=len(_SKIPS.findall(now)) > len(_SKIPS.findall(before)),
        with_old_code=None if belongs_to_tests(path) else _with_old_code(before, now),
    )


def _with_old_code(before: str, now: str) -> str | None:
    modules = _RUST_TESTS.findall(now)
    return "\n".join([_RUST_TESTS.sub("", before), *modules, ""]) if modules else None


def _tests(language: Language | None, source: str) -> Iterator[tuple[str, str]]:
    """Each test's name, and its text."""
    if language == "python":
        if tree := _tree(source):
            yield from _python_tests(tree.body, "")
    elif language:
        headings = list(re.finditer(_HEADINGS[language], source, re.MULTILINE))
        ends = [following.start() for _, following in pairwise(headings)]
        for heading, end in zip(headings, [*ends, len(source)], strict=False):
            yield heading["name"], _block(source[heading.start() : end])


def _block(text: str) -> str:
    """Up to the line that closes it, at the depth of its first."""
    indent = text[: len(text) - len(text.lstrip(" \t"))]
    closing = re.search(rf"(?m)^{indent}\}}.*", text)
    return text[: closing.end()] if closing else text.partition("\n")[0]


def _tree(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _python_tests(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, str]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _python_tests(node.body, f"{prefix}{node.name}::")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[:4] == "test":
            yield prefix + node.name, ast.dump(node)
