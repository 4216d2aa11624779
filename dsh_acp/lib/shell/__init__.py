"""What a bash line would run, as far as that can be told without running it."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct

Folders = frozenset[str]


class Word(Struct, frozen=True):
    text: str
    """Without its quotes. What the shell would expand stands as it was written."""
    kind: Literal["literal", "glob", "unknown"] = "literal"


class Redirection(Struct, frozen=True):
    file: Word
    writes: bool


class SimpleCommand(Struct, frozen=True):
    """One program with its arguments. A bare assignment or redirection has no words."""

    words: tuple[Word, ...]
    folders: Folders
    """Each folder that it may run in, from the line's own. A `cd` can fail, or be passed over."""
    variables: tuple[tuple[str, Word], ...] = ()
    redirections: tuple[Redirection, ...] = ()
    is_fed: bool = False
    """Whether it gets input from a pipe, a file or a here-document."""


class Line(Struct, frozen=True):
    commands: tuple[SimpleCommand, ...]
    is_sure: bool
    """Whether bash runs nothing but these. If not, they are only a good guess."""
    backgrounds: bool
    """Whether it starts something with `&`."""


class Pipeline(Struct, frozen=True):
    commands: tuple[str, ...]
    """As they were written, without the redirections that follow them."""
    operator: str
    """What joins it to the one before: `;`, `&&` or `||`."""


def pipelines(line: str) -> tuple[Pipeline, ...]:
    """The pipelines of a line of simple commands. A line with a block, `!` or `&` gives none."""
    from dsh_acp.lib.shell.tree import pipelines_of

    return pipelines_of(line)


@lru_cache(maxsize=8)  # the policy, the sandbox and the recorder each read the same line
def parse(line: str) -> Line:
    """Raises `Failure` for a line that is nested too deeply, or that holds a NUL."""
    from dsh_acp.lib.shell.reader import read  # it loads tree-sitter

    return read(line)
