"""One persistent shell on a target, which answers questions about files and ends our programs.

The rules it keeps:
- A question costs one round trip, and questions are answered in order.
- A caller that stops waiting never leaves the shell in the middle of an answer.
- When the connection drops, each open question fails, and the next one connects again.
"""

import errno
import os
import shlex
from collections import deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import anyio

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.streams import Tail
from dsh_plugins.remote.targets.routes import Pipes, Route

SILENT_SECONDS = 60
SLOW_SECONDS = 2
_PIECE = 2**18


class Question:
    def __init__(self, words: tuple[object, ...], data: bytes = b"") -> None:
        self.line, self.data = command(*words), data
        self.answer: tuple[int, bytes] | OSError | None = None
        self.settled = anyio.Event()

    def settle(self, answer: tuple[int, bytes] | OSError) -> None:
        self.answer = answer
        self.settled.set()


class TargetShell:
    def __init__(self, ctx: Context, name: str, route: Route) -> None:
        self._ctx, self.name, self.route = ctx, name, route
        self.tag = f"DSH_ACP_{new_mark().upper()}"
        """The name of a variable that all our programs there inherit."""
        self._waiting: deque[Question] = deque()
        self._asked = anyio.Event()
        self._state: Literal["down", "connecting", "up"] = "down"
        self._stderr, self._failure, self._resting_until = Tail(), "", 0.0

    async def ask(self, *words: object, data: bytes = b"") -> tuple[int, bytes]:
        """Call a function of far_end.sh, and give its status and output."""
        if anyio.current_time() < self._resting_until:
            raise self.lost(self._failure)
        question = self._enqueue(Question(words, data))
        try:
            await question.settled.wait()
        finally:
            question.settled.set()  # if it has not been sent yet, it never will be
        if isinstance(question.answer, OSError):
            raise question.answer
        assert question.answer
        return question.answer

    async def ready(self) -> None:
        if self._state != "up":
            await self.ask(":")

    def tell(self, *words: object) -> anyio.Event:
        """Like `ask`, but the caller need not wait, and trouble is ignored."""
        return self._enqueue(Question(words)).settled

    def lost(self, why: str) -> OSError:
        why = why.strip() or "It gave no reason."
        text = f"The connection to the target `{self.name}` failed; the next call tries again."
        return ConnectionResetError(errno.ECONNRESET, f"{text} {why}")

    def _enqueue(self, question: Question) -> Question:
        self._waiting.append(question)
        self._asked.set()
        if self._state == "down":
            self._state = "connecting"
            self._ctx.spawn(self._run)
        return question

    async def _run(self) -> None:
        self._stderr, why, began = Tail(), "", anyio.current_time()
        try:
            async with self.route.first_shell() as shell:
                with anyio.fail_after(SILENT_SECONDS) as timeout:
                    await self._use(shell, timeout)
        except TimeoutError:
            why = f"It was silent for {SILENT_SECONDS} s."
        except Exception as error:
            why = str(Failure.of(error))
        finally:
            self._failure = f"{self._stderr.text} {why}"
            # A turn opens with a burst of questions, which must not each wait for a dead host.
            if self._state != "up" and (waited := anyio.current_time() - began) > SLOW_SECONDS:
                self._resting_until = began + waited + 1
            self._state = "down"
            while self._waiting:
                self._waiting.popleft().settle(self.lost(self._failure))

    async def _use(self, shell: Pipes, timeout: anyio.CancelScope) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._converse, shell, timeout)
            await self._stderr.follow(shell.stderr)  # it ends with the connection, even an idle one
            tasks.cancel_scope.cancel()

    async def _converse(self, shell: Pipes, timeout: anyio.CancelScope) -> None:
        async def exchange(data: bytes, mark: str, trailing: int) -> bytearray:
            for start in range(0, len(data), _PIECE):
                timeout.deadline = anyio.current_time() + SILENT_SECONDS
                await shell.stdin.send(data[start : start + _PIECE])
            received = bytearray()
            while not received.endswith(mark.encode(), 0, -trailing):
                received += await shell.stdout.receive()
                timeout.deadline = anyio.current_time() + SILENT_SECONDS
            return received

        with suppress(anyio.EndOfStream, anyio.BrokenResourceError, ConnectionError):
            await exchange(opening("serve", self.tag), self.tag, trailing=1)
            self._state = "up"
            while True:
                while not self._waiting:
                    self._asked, timeout.deadline = anyio.Event(), float("inf")
                    await self._asked.wait()
                question, mark = self._waiting[0], new_mark()
                if not question.settled.is_set():
                    line = os.fsencode(f"{self.tag} {mark} {question.line}\n")
                    answer = await exchange(line + question.data, mark, trailing=3)
                    question.settle((int(answer[-3:]), bytes(answer[: -len(mark) - 3])))
                self._waiting.popleft()


def new_mark() -> str:
    return os.urandom(8).hex()


def command(*words: object) -> str:
    """The words as one line of shell."""
    if any("\0" in str(word) for word in words):
        raise ValueError("embedded null byte")
    return shlex.join(map(str, words)).replace("\n", "'\"$nl\"'")


def opening(*words: object) -> bytes:
    """The first line for a new shell: far_end.sh, and a call of one of its functions."""
    return os.fsencode(f"nl=$(printf '\\n.'); nl=${{nl%.}}; {_far_end()}; {command(*words)}\n")


@cache
def _far_end() -> str:
    lines = Path(__file__).with_name("far_end.sh").read_text().splitlines()
    return command("eval", "\n".join(line.strip() for line in lines if not line.startswith("#")))
