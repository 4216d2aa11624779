"""Puts the contents of files in the store, within a budget of bytes and time."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

from dsh_acp.lib.snapshot_store import MAX_ROW_BYTES, SnapshotStore
from dsh_plugins.changes.record.scanner.git import Git
from dsh_plugins.changes.record.scanner.index import Index
from dsh_plugins.changes.record.scanner.stamps import open_to_read
from dsh_plugins.changes.record.scanner.tree import Entry

MAX_SECONDS = 20
BATCH_BYTES = 2**21


class Copier:
    def __init__(self, root: Path, store: SnapshotStore, git: Git) -> None:
        self.added = 0
        """How many bytes it has passed to the store."""
        self.ran_out_of_time = False
        self._root, self._store, self._git = f"{root}/", store, git
        self._batch: list[tuple[Entry, bytes, bool]] = []
        self._batch_bytes = 0

    def let_objects_stand(self, files: dict[str, Entry], index: Index) -> None:
        """Take the files that git holds out of `files`."""
        blobs = {
            path: blob
            for path, entry in files.items()
            if (blob := index.blob_of(path, entry.stamp.size, entry.stamp.changed))
        }
        if not blobs:
            return
        converted = index.converted({path: files[path].stamp.size for path in blobs})
        objects = index.objects.name
        for path, blob in blobs.items():
            if path not in converted:
                entry = files.pop(path)
                entry.blob, entry.objects = blob, objects

    def copy(self, files: Mapping[str, Entry], room: int, by_command: bool) -> list[str]:
        """Copy the smallest first. Gives those that did not fit."""
        if not files:
            return []
        room = min(room, shutil.disk_usage(self._store.folder).free // 2)
        deadline, left = time.monotonic() + MAX_SECONDS, []
        for path, entry in sorted(files.items(), key=lambda pair: pair[1].stamp.size):
            is_late = time.monotonic() > deadline
            self.ran_out_of_time |= is_late
            if entry.stamp.size > room or is_late:
                left.append(path)
                continue
            room -= entry.stamp.size
            self._copy(path, entry, is_output=entry.is_made or (by_command and entry.ignored))
        self._flush()
        return left

    def take_from_git(self, entries: Iterable[Entry]) -> None:
        """Give a copy to each entry for which an object stands, since the log will name it."""
        groups: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.blob and not entry.content:
                groups[entry.objects].append(entry)
        for objects, group in groups.items():
            self._read_objects(self._store.folder / "git" / objects, group)
        self._flush()

    def _copy(self, path: str, entry: Entry, is_output: bool) -> None:
        size = entry.stamp.size
        try:
            file = open_to_read(self._root + path)
        except OSError:
            return  # with no content, its state is unknown
        try:
            if size <= MAX_ROW_BYTES:
                self._add(entry, os.read(file, size), is_output)
            else:
                with open(file, "rb", closefd=False) as stream:
                    entry.content = self._store.add_stream(stream, size, is_output)
                self.added += size
        except (IsADirectoryError, BlockingIOError):
            pass  # something else has taken its place, which the next scan will find
        finally:
            os.close(file)

    def _read_objects(self, git_dir: Path, entries: list[Entry]) -> None:
        with TemporaryFile(dir=self._store.folder) as asked:  # a pipe would fill up
            asked.write("".join(f"{entry.blob}\n" for entry in entries).encode())
            asked.seek(0)
            words = ("cat-file", "--buffer", "--batch=%(objectsize)")
            process = self._git.start(git_dir, *words, stdin=asked.fileno())
        with process:
            assert process.stdout
            for entry in entries:
                heading = process.stdout.readline().strip()
                if not heading.isdigit():
                    continue
                size = int(heading)
                if size == entry.stamp.size > MAX_ROW_BYTES:
                    entry.content = self._store.add_stream(process.stdout, size)
                    self.added += size
                else:
                    data = process.stdout.read(size)
                    if size != entry.stamp.size:  # it was checked out under a setting that is gone
                        data = data.replace(b"\n", b"\r\n")
                    if len(data) == entry.stamp.size:
                        self._add(entry, data, False)
                process.stdout.read(1)

    def _add(self, entry: Entry, data: bytes, is_output: bool) -> None:
        self._batch.append((entry, data, is_output))
        self._batch_bytes += len(data) + 1000  # so that many empty files fill a batch too
        if self._batch_bytes > BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._batch:
            names = self._store.add_all([(data, is_output) for _, data, is_output in self._batch])
            for (entry, data, _), name in zip(self._batch, names, strict=True):
                entry.content = name
                self.added += len(data)
        self._batch, self._batch_bytes = [], 0
