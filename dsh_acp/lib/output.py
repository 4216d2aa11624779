"""Output of any length, in bounded memory: the model gets both ends, and a file gets the whole.

Both get it as a terminal would leave it. The editor has a terminal of its own, and gets it raw.
"""

import codecs
import fcntl
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from dsh_acp.kernel import Failure
from dsh_acp.lib.card_output import CardOutput
from dsh_acp.lib.screen import Screen
from dsh_acp.lib.secrets.stream import MaskedStream
from dsh_acp.seams.events import ToolOutput
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError

HEAD_BYTES = 10_000
TAIL_BYTES = 20_000
SAVED_BYTES = 256 * 2**20
MAX_WHOLE_BYTES = 32 * 2**20
OUTPUT_FOLDER = "output"
"""In the session's folder. What is in it expires."""

_BINARY = "[Binary output is left out. To see it, use a program such as `file` or `xxd`.]"
_NOT_UTF_8 = "(This output is not UTF-8. \ufffd stands for bytes that cannot be shown.)"
_NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1f\ufffd]")


class Output:
    """A context manager. With `call_id`, `feed` also shows the output on that call's card."""

    def __init__(self, session: Session, call_id: str | None = None) -> None:
        self._session = session
        self._card = CardOutput(session, call_id) if call_id else None
        self._screen = Screen()
        # Twice, since a key that is drawn in parts is whole only on the screen.
        self._raw, self._plain = MaskedStream(), MaskedStream()
        self._head = self._tail = b""
        self._size = 0
        self._file: BinaryIO | None = None
        self._saved: Path | None = None
        self._hash = hashlib.sha256()
        self._validator = codecs.getincrementaldecoder("utf-8")()
        self._is_utf_8 = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._card:  # it was stopped, and the card still shows how far it came
            with suppress(OSError, Failure):
                self.finish()
        if self._file and not self._file.closed:
            self._file.close()
            os.unlink(self._file.name)

    async def feed(self, data: bytes) -> None:
        self._session.refresh_secrets(data)
        if shown := self._take(self._raw.feed(data)):
            await self._session.stream(shown)

    def _take(self, data: bytes) -> ToolOutput | None:
        self._validate(data)
        self._keep(self._plain.feed(self._screen.feed(data)))
        return self._card.take(data) if self._card else None

    def finish(self) -> str:
        """The text for the model."""
        if shown := self._take(self._raw.rest()):
            self._session.append(shown)
        self._validate(b"", is_last=True)
        text = self._both_ends()
        if self._is_utf_8 or "\ufffd" not in text:
            return text
        return f"{text.rstrip()}\n{_NOT_UTF_8}"

    async def whole(self) -> str:
        """The whole output, for a program to read. Call it after `finish`."""
        if self._size > MAX_WHOLE_BYTES:
            raise ToolError(f"The output is over {MAX_WHOLE_BYTES >> 20} MB. Filter it first.")
        if not self._is_utf_8:
            raise ToolError("The output is not UTF-8. Pipe it through `iconv` or `base64`.")
        data = self._saved.read_bytes() if self._saved else self._head + self._tail
        return data.decode(errors="replace")

    def _validate(self, data: bytes, is_last: bool = False) -> None:
        try:
            if self._is_utf_8:
                self._validator.decode(data, is_last)
        except UnicodeDecodeError:
            self._is_utf_8 = False

    def _both_ends(self) -> str:
        self._keep(self._plain.feed(self._screen.rest()) + self._plain.rest())
        if self._file is None:
            self._close_card(None)
            return _readable(self._head + self._tail)
        self._file.flush()
        path = self._saved = Path(self._file.name).with_name(self._hash.hexdigest())
        os.replace(self._file.name, path)
        self._file.close()
        saved = "The whole output is" if self._size <= SAVED_BYTES else "Its first 256 MB are"
        gap = f"\n[{self._size - HEAD_BYTES - TAIL_BYTES} bytes left out. {saved} in {path}]\n"
        self._close_card(path)
        return _readable(self._head) + gap + _readable(self._tail)

    def _close_card(self, saved: Path | None) -> None:
        card, self._card = self._card, None
        if card:
            card.close(saved)

    def _keep(self, data: bytes) -> None:
        if self._file is None and self._size + len(data) > HEAD_BYTES + TAIL_BYTES:
            self._file = create_output(self._session, f"{os.urandom(8).hex()}.part")
            self._save(self._head + self._tail)
        if self._size < SAVED_BYTES:
            self._save(data)
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-TAIL_BYTES:]
        self._size += len(data)

    def _save(self, data: bytes) -> None:
        if self._file:
            self._file.write(data)
            self._hash.update(data)


def create_output(session: Session, name: str) -> BinaryIO:
    """An empty file for output, which does not expire while it is open."""
    folder = session.file(OUTPUT_FOLDER)
    folder.mkdir(exist_ok=True)
    (folder / name).unlink(missing_ok=True)
    file = (folder / name).open("xb")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def as_on_a_terminal(data: bytes) -> str:
    """What is left of a short output once its colours and redraws are gone."""
    screen = Screen()
    return (screen.feed(data) + screen.rest()).decode(errors="replace")


def _readable(data: bytes) -> str:
    """A NUL alone does not make it binary, since `find -print0` puts one after each name."""
    text = data.decode(errors="replace")
    if "\0" not in text:
        return text
    odd = [match.start() for match in _NOT_TEXT.finditer(text)]
    start, end = odd[0], odd[-1] + 1
    if len(odd) > 8 and len(odd) > 0.3 * (end - start):
        text = f"{text[:start]}{_BINARY}{text[end:]}"
    return text.replace("\0", "␀")
