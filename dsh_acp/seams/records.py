"""Between records and the lines of a log."""

from collections.abc import Iterable, Iterator

import msgspec

from dsh_acp.seams.data import Json
from dsh_acp.seams.events import EVENT_TYPES, Event, Record
from dsh_acp.seams.store import StoreError


def to_line(record: Record) -> Json:
    kind = type(record.event)
    data = msgspec.to_builtins(record.event)
    line = {"seq": record.seq, "time": record.time, "type": kind.type, "data": data}
    if kind.for_model is not Event.for_model:
        line["plugin"] = kind.__module__
    return line


def from_lines(id: str, lines: Iterable[Json]) -> Iterator[Record]:
    """The records of session `id`, less those of plugins that are gone and can be done without."""
    for number, line in enumerate(lines, start=2):
        try:
            if kind := EVENT_TYPES.get(line["type"]):
                yield Record(line["seq"], line["time"], msgspec.convert(line["data"], kind))
            elif "plugin" in line:
                raise StoreError(
                    f"Session {id} needs the plugin `{line['plugin']}`, which wrote part of what "
                    "the model sees. Add it to the config again."
                )
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            raise StoreError(
                f"Line {number} of the log of session {id} is damaged: {error}. "
                "The log was left as it is."
            ) from None
