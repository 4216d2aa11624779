"""The writes of one call: all of them are made, or those that were made are taken back."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import Struct, structs

from dsh_acp.seams.files import Files
from dsh_acp.seams.tools import ToolError

EDITOR_SECONDS = 1


class Step(Struct, frozen=True):
    """What happens to one path. A move is two steps."""

    path: Path
    old: bytes | None
    new: bytes | None
    mode: int | None = None
    """The permissions of the file that is moved or deleted."""


class Writing:
    """An edit's `Intent.run`. It is an object so that middleware can see how far it came."""

    def __init__(
        self,
        files: Files,
        label: Callable[[Path], str],
        steps: Sequence[Step],
        check: Callable[[], Awaitable[None]],
        report: Callable[[], Awaitable[str]],
    ) -> None:
        self._files, self._label, self._check, self._report = files, label, check, report
        # Removals come last, so that a crash leaves every content somewhere.
        self.steps = sorted(steps, key=lambda step: step.new is None)
        self.new_folders: set[Path] = set()
        self.written: set[Path] = set()
        """The paths that are known to have their new state."""
        self.before_first_write: Callable[[], Awaitable[None]] | None = None

    async def __call__(self) -> str:
        await self._check()
        await self._find_new_folders()
        if self.before_first_write:
            await self.before_first_write()
        await self._take_all()
        return await self._report()

    async def _take_all(self) -> None:
        begun = []
        try:
            for step in self.steps:
                begun.append(step)
                await self._take(step)
                self.written.add(step.path)
        except BaseException as error:
            with anyio.CancelScope(shield=True):
                # One write is whole or not made, and so needs no taking back.
                stuck = await self._take_back(begun if len(self.steps) > 1 else [])
            if len(self.steps) == 1 or not isinstance(error, OSError):
                raise
            name = self._label(begun[-1].path)
            raise ToolError(f"{name}: {error.strerror or error}. {self._outcome(stuck)}") from None

    def _outcome(self, stuck: Sequence[Path]) -> str:
        if not stuck:
            return "No file is changed."
        sentences = []
        if changed := [self._label(path) for path in stuck if path in self.written]:
            sentences.append(f"Changed, and could not be put back: {', '.join(changed)}.")
        if unsure := [self._label(path) for path in stuck if path not in self.written]:
            sentences.append(f"May or may not be changed: {', '.join(unsure)}.")
        return " ".join([*sentences, "No other file is changed."])

    async def _take(self, step: Step) -> None:
        if step.new is None:
            await self._files.remove(step.path)
        elif step.mode is None:
            await self._files.write(step.path, step.new)
        else:
            await self._files.write_saved(step.path, step.new)
            await self._files.chmod(step.path, step.mode)

    async def _find_new_folders(self) -> None:
        for path in (step.path for step in self.steps if step.old is None):
            for folder in path.parents:
                if folder in self.new_folders or await self._files.stat(folder):
                    break
                self.new_folders.add(folder)

    async def _take_back(self, steps: Sequence[Step]) -> list[Path]:
        """Returns the paths that could not be put back."""
        stuck = []
        deadline = anyio.current_time() + EDITOR_SECONDS
        for step in reversed(steps):
            try:
                if not await self._files.stat(step.path) and step.old is None:
                    continue
                # An editor that has fallen silent must not hold up Stop.
                with anyio.CancelScope(deadline=deadline) as timeout:
                    await self._undo(step)
                if timeout.cancelled_caught:
                    await self._undo_on_disk(step)
                self.written.discard(step.path)
            except OSError:
                stuck.append(step.path)
        for folder in sorted(self.new_folders, reverse=True):
            with suppress(OSError):  # it was never made, or is no longer empty
                await self._files.remove(folder)
        return stuck

    async def _undo(self, step: Step) -> None:
        exists = await self._files.stat(step.path)
        if (await self._files.read(step.path) if exists else None) != step.old:
            await self._take(structs.replace(step, old=step.new, new=step.old))

    async def _undo_on_disk(self, step: Step) -> None:
        if step.old is None:
            await self._files.remove(step.path)
            return
        await self._files.write_saved(step.path, step.old)
        if step.mode is not None:
            await self._files.chmod(step.path, step.mode)
