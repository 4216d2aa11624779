"""Between the policy, which predicts what a command needs, and the sandbox, which holds it to that.

A wrong prediction therefore costs a failed command, and never a change or a secret.
"""

import re
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dsh_acp.kernel import Point, Question
from dsh_acp.seams.tools import Call, Intent

_HARMLESS_GIT_SETTING = (
    r"branch\..+\.(remote|pushremote|merge|rebase|description|vscode-merge-base|gh-merge-base)"
    r"|remote\..+\.(url|pushurl|fetch|push|tagopt|prune|gh-resolved)|user\.(name|email)"
    r"|submodule\..+\.(url|active)|pull\.(rebase|ff)|push\.(default|autosetupremote)"
    r"|core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode|autocrlf|eol|quotepath)|lfs\.(repositoryformatversion|.+\.(access|locksverify))"
)


def is_harmless_git_setting(key: str, value: str) -> bool:
    """Whether git would never run it. An address such as `ext::sh` names a program."""
    names_a_program = re.match(r"[\w+.-]+::|-", value)
    return bool(re.fullmatch(_HARMLESS_GIT_SETTING, key, re.IGNORECASE)) and not names_a_program


class Terms(Struct, frozen=True):
    """How one command's sandbox differs from the usual one of its mode. Paths are real ones."""

    only_reads: bool = False
    """It can write only in the temp folder, and has no network at all."""
    visible: tuple[Path, ...] | None = None
    """If given, all that it can read besides the boundary's folders and the system's programs."""
    hidden: tuple[Path, ...] = ()
    approved: tuple[Path, ...] = ()
    """What the user has let it change, though that is protected or outside the workspace."""
    reviewed: tuple[Path, ...] = ()
    """Protected paths that it may write. The user is then asked whether the change stays."""
    git_settings: tuple[str, ...] = ()
    """The keys that the user has let it set in git's config, in lower case."""
    downloads: bool = False
    """Whether it may add to the packages that Cargo and Go keep for all of the user's projects."""
    shown: tuple[Path, ...] = ()
    """What the user has let it read, though it is in their home or is secret. A link that lies in
    the home keeps its own name here."""

    def narrowed(self, other: "Terms") -> "Terms":
        """The terms that allow only what both of these allow."""
        visible = other.visible if self.visible is None else self.visible
        if self.visible is not None and other.visible is not None:
            visible = (*_inside(self.visible, other.visible), *_inside(other.visible, self.visible))
        return Terms(
            only_reads=self.only_reads or other.only_reads,
            visible=visible and tuple(dict.fromkeys(visible)),
            hidden=tuple(dict.fromkeys((*self.hidden, *other.hidden))),
            approved=tuple(path for path in self.approved if path in other.approved),
            reviewed=tuple(path for path in self.reviewed if path in other.reviewed),
            git_settings=tuple(key for key in self.git_settings if key in other.git_settings),
            downloads=self.downloads and other.downloads,
            shown=tuple(path for path in self.shown if path in other.shown),
        )


def _inside(paths: tuple[Path, ...], folders: tuple[Path, ...]) -> list[Path]:
    return [p for p in paths if ".." not in p.parts and any(map(p.is_relative_to, folders))]


class Confine(Point[Terms]):
    """An allowed command is about to run. Middleware can narrow its terms, but not widen them."""

    stages = ("policy", "outer", "rows")
    call: Call
    intent: Intent
    terms: Terms = Terms()
    """What the innermost `next` gives. The policy sets it."""


class Remark(Question[list[str]]):
    """Listeners return what the model should know about a job, such as what blocked it."""

    call: Call
    """The call that started it."""
    output: str
    """The end of what it has printed."""
    for_user: bool = False
    """Whether the user asks, with `/jobs`. They get no advice that is meant for the model."""


class Temp(Protocol):
    """The session's temp folder, which commands and file tools both know as `/tmp`."""

    def meant(self, path: Path) -> Path:
        """Where a path under `/tmp` really is. Any other path is itself."""

    def holds(self, path: Path) -> bool: ...
