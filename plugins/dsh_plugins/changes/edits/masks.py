"""Files as the model sees them, with masks, and the way back to their real bytes.

A mask is turned back only in the file that holds its value. Anywhere else, the model could move a
key into a commit without ever seeing it.
"""

import re
from pathlib import Path

from msgspec import structs

from dsh_acp.lib import text
from dsh_acp.lib.folder_index import may_hold_secrets
from dsh_acp.lib.secrets import known, redact
from dsh_acp.lib.secrets.masks import MASK
from dsh_acp.seams.edits import Edit
from dsh_acp.seams.tools import ToolError


class MaskedFiles:
    def __init__(self) -> None:
        self._versions: dict[Path, tuple[bytes, bytes]] = {}

    def view(self, path: Path, data: bytes) -> bytes:
        view = text.transformed(data, redact)
        if view != data:
            self._versions[path] = view, data
        else:
            self._versions.pop(path, None)
        return view

    def real(self, path: Path, view: bytes) -> bytes:
        latest, data = self._versions.get(path, (view, view))
        return data if view == latest else view

    def unmasked(self, edit: Edit, name: str) -> Edit:
        old = edit.old and self.real(edit.path, edit.old)
        before = text.decode(old or b"")
        new = edit.new and text.transformed(edit.new, lambda t: _restored(t, before, name))
        return structs.replace(edit, old=old, new=new)


def has_numbered_mask(view: bytes) -> bool:
    return b"[secret:" in view and any("#" in mask for mask in known().masks_in(text.decode(view)))


def _restored(new: str, old: str, name: str) -> str:
    values = {mask: old[start:end] for start, end, mask in known().spans(old)}
    for mask in known().masks_in(new):
        if mask in values and mask in old:
            raise ToolError(
                f"{name} holds both a secret and its mask, {mask}. Ask the user to edit it."
            )
        if mask not in values and mask not in old:
            raise ToolError(
                f"{mask} is a mask, and {name} does not hold its value, so nothing was written. "
                "Have the code read the variable, or write a placeholder for the user to fill in."
            )
    if not values:
        return new
    restored = re.sub(MASK, lambda found: values.get(found[0], found[0]), new)
    lost = [mask for mask, value in values.items() if value not in restored]
    if lost and restored.count("[secret") > old.count("[secret"):
        raise ToolError(f"That would write over a secret in {name}. Copy {lost[0]} exactly.")
    if may_hold_secrets(Path(name).name):
        _learn_new_names(restored)
    if redact(restored) != redact(new):
        raise ToolError(f"Leave each mask in {name} after the name that it has, or it would show.")
    return restored


def _learn_new_names(dotenv: str) -> None:
    """A short value is masked only after its name, which this edit may change."""
    from dsh_acp.lib.secrets.finding import in_file

    known().add(*(secret for secret in in_file(dotenv) if secret.value in known().values))
