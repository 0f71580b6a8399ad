"""The files that `memguard export` writes. Their values are taken exactly, with none of the tidying that others get."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from memguard import export_format
from memguard.export_format import Added, Change, End, Header, History, Outdated, Overruled, Published, Retracted
from memguard.importing.rows import FileError, Place, ReadOptions, checked
from memguard.memory import TRUST_RANK, Memory

_Line = Added | Change | End
_LINES: dict[str, type[_Line]] = {
    "add": Added, "retract": Retracted, "outdated": Outdated, "overrule": Overruled,
    "policy": Published, "end": End,
}  # fmt: skip


def is_export(text: str) -> bool:
    """Whether `text` opens with an export's header, whatever the file is called."""
    return re.match(rf'[\s\[]*\{{[^{{}}]*"{export_format.MARK}"\s*:', text) is not None


def parse_export(
    text: str, file: Place, options: ReadOptions
) -> tuple[list[tuple[Memory, Place]], History, Counter[str]]:
    """The memories, the rest of the history, and a count of what the options leave out."""
    (first, top), *rest = _objects(text, file)
    if isinstance(version := first.get(export_format.MARK), int) and version > export_format.FORMAT:
        raise FileError(top, f"is an export of format {version}, from a newer memguard; upgrade memguard")
    header = checked(Header, first, top, "this line")
    lines = [(_line(value, place), place) for value, place in rest]
    end, last = lines.pop() if lines else (None, top)
    if not isinstance(end, End):
        raise FileError(last, "is not the end of an export, so the file was cut short; export the store again")
    if end.events != len(lines):
        raise FileError(last, f"counts {end.events} events, but {len(lines)} stand above it; export the store again")

    memories, added, changes = [], {}, list[Change]()
    skipped: Counter[str] = Counter()
    for line, place in lines:
        if isinstance(line, End):
            raise FileError(place, "ends the export before its last line; export the store again")
        if isinstance(line, Added):
            memories.append((_within_options(line.memory, place, options), place))
            added[line.memory.namespace, line.memory.id] = line
        elif not isinstance(line, Published) and export_format.subject_of(line) not in added:
            raise FileError(place, "is about a memory that is not above it; export the store again")
        elif options.trust not in (None, "owner") and isinstance(line, Overruled | Published):
            skipped[f"{line.event} from a file that is not trusted as the owner's"] += 1
        else:
            changes.append(line)
    return memories, History(header.preset, added, tuple(changes)), skipped


def _objects(text: str, file: Place) -> Iterator[tuple[dict[str, Any], Place]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise FileError(file.at(number), "is not one JSON object, so the export is damaged; export the store again")
        yield value, file.at(number)


def _line(value: dict[str, Any], place: Place) -> _Line:
    if (model := _LINES.get(str(value.get("event")))) is None:
        raise FileError(place, f"has no `event` that an export holds: {', '.join(_LINES)}")
    line: _Line = checked(model, value, place, "this line")
    return line


def _within_options(memory: Memory, place: Place, options: ReadOptions) -> Memory:
    if options.namespace not in (None, memory.namespace):
        cause = f"belongs to another namespace than {options.namespace!r}"
        raise FileError(place, f"{cause}; leave out --namespace")
    if options.private_to not in (None, memory.private_to):
        raise FileError(place, "is restored exactly as it was exported; leave out --private-to")
    if options.trust and TRUST_RANK[memory.trust] > TRUST_RANK[options.trust]:
        return memory.model_copy(update={"trust": options.trust})
    return memory
