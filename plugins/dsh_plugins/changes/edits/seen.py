"""What the model knows of each file, as a fold of the log."""

from pathlib import Path

from dsh_acp.seams.changes import UNKNOWN, Change, Changes, FilesChanged
from dsh_acp.seams.edits import FileSeen, FilesNoticed, LineRanges, Seen
from dsh_acp.seams.events import Event, PrefixReset, ToolCalled
from dsh_acp.seams.session import Session
from dsh_acp.seams.turns import standing


class SeenFiles:
    def __init__(self, session: Session, recorded: Changes | None) -> None:
        self._session, self._recorded = session, recorded
        self._files: dict[Path, Seen] = {}
        self._edit_calls: set[str] = set()
        self._folded = 0

    def now(self) -> dict[Path, Seen]:
        records = self._session.records
        new = records[self._folded :]
        if any(isinstance(r.event, PrefixReset) and r.event.back_to is not None for r in new):
            stands = standing(records)
            self._files, new = {}, [record for record in records if record.seq in stands]
        for record in new:
            self._fold(record.event)
        self._folded = len(records)
        return self._files

    def _fold(self, event: Event) -> None:
        match event:
            case FileSeen(path, hash, unseen):
                self._files.pop(Path(path), None)
                self._files[Path(path)] = Seen(hash, hash, unseen)
            case FilesNoticed(hashes):
                for path, hash in hashes.items():
                    self._expect(Path(path), hash)
            case ToolCalled() if event.diffs:
                self._edit_calls.add(event.id)
            case FilesChanged() if self._recorded:
                for change in self._recorded.load(event.changes):
                    if not change.contested and change.after.kind != "folder":
                        self._follow(change, is_edit=event.call in self._edit_calls)

    def _follow(self, change: Change, is_edit: bool) -> None:
        path = self._session.cwd / change.path
        known = self._files.get(path)
        if change.after == UNKNOWN:
            self._files.pop(path, None)
        # If somebody else had changed the file first, that is still news to the model.
        elif known.expected == change.before.content if known else is_edit:
            self._expect(path, change.after.content)

    def _expect(self, path: Path, hash: str) -> None:
        known = self._files.pop(path, Seen("", ""))
        self._files[path] = Seen(known.read, hash, known.unseen)


def in_both(ones: LineRanges, others: LineRanges) -> LineRanges:
    overlaps = ((max(a, c), min(b, d)) for a, b in ones for c, d in others)
    return tuple((first, last) for first, last in overlaps if first <= last)
