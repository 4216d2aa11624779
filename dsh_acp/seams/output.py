"""Output of any length, in bounded memory: the model gets both ends, and a file gets the whole."""

import codecs
import hashlib
import os
from typing import BinaryIO, Self

from dsh_acp.seams.events import ToolOutput
from dsh_acp.seams.session import Session

HEAD_BYTES = 10_000
TAIL_BYTES = 20_000
SHOWN_BYTES = 200_000
SAVED_BYTES = 256 * 2**20


class Output:
    """A context manager. With `call_id`, `feed` also shows the output on that call's card."""

    def __init__(self, session: Session, call_id: str | None = None) -> None:
        self._session, self._call_id = session, call_id
        self._head = self._tail = b""
        self._size = 0
        self._file: BinaryIO | None = None
        self._hash = hashlib.sha256()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file and not self._file.closed:
            self._file.close()
            os.unlink(self._file.name)

    async def feed(self, data: bytes) -> None:
        room = SHOWN_BYTES - self._size
        self._keep(data)
        if self._call_id and room > 0 and (text := self._decoder.decode(data[:room])):
            await self._session.stream(ToolOutput(self._call_id, text))

    def finish(self) -> str:
        """The text for the model."""
        if self._file is None:
            return (self._head + self._tail).decode(errors="replace")
        self._file.close()
        path = self._session.file(self._hash.hexdigest())
        os.replace(self._file.name, path)
        saved = "The whole output is" if self._size <= SAVED_BYTES else "Its first 256 MB are"
        gap = f"\n[{self._size - HEAD_BYTES - TAIL_BYTES} bytes left out. {saved} in {path}]\n"
        head, tail = self._head.decode(errors="replace"), self._tail.decode(errors="replace")
        if self._call_id and (unseen := self._size - SHOWN_BYTES) > 0:
            rest = self._tail[-unseen:].decode(errors="replace")
            self._session.append(ToolOutput(self._call_id, gap * (unseen > TAIL_BYTES) + rest))
        return head + gap + tail

    def _keep(self, data: bytes) -> None:
        if self._file is None and self._size + len(data) > HEAD_BYTES + TAIL_BYTES:
            self._file = self._session.file(f"{os.urandom(8).hex()}.part").open("wb")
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
