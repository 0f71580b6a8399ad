"""From a path to validated records: choose the reader, settle names and types, give ids."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from memguard.errors import InputError
from memguard.export_format import History
from memguard.importing import names
from memguard.importing.chatgpt import is_chatgpt, parse_chatgpt
from memguard.importing.chroma import DATABASE, parse_chroma
from memguard.importing.counting import check_count, check_size
from memguard.importing.dates import order_shown
from memguard.importing.decoding import read_text, unfenced
from memguard.importing.exports import is_export, parse_export
from memguard.importing.fields import convert_values, rename_fields
from memguard.importing.knowledge_graph import is_graph, parse_graph
from memguard.importing.langgraph import is_sqlite, parse_langgraph
from memguard.importing.letta import is_letta, parse_letta
from memguard.importing.notes import parse_notes
from memguard.importing.rows import EmptyFileError, FileError, Format, Place, ReadOptions, Row, Rows, without_values
from memguard.importing.shapes import find_rows
from memguard.importing.syntax import parse_json, parse_yaml
from memguard.importing.tables import parse_table
from memguard.items.copying import Copied
from memguard.memory import TRUST_RANK, Memory
from memguard.validation import in_utc

_FORMATS: dict[str, Format] = {
    ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
    ".yaml": "yaml", ".yml": "yaml", ".md": "markdown", ".mdc": "markdown", ".markdown": "markdown",
    ".txt": "text", ".text": "text", ".af": "letta", ".cursorrules": "markdown",
}  # fmt: skip
# Programs whose JSON is known by its shape, whatever the file is called.
_PROGRAMS = ((is_chatgpt, parse_chatgpt), (is_graph, parse_graph), (is_letta, parse_letta))


@dataclass(frozen=True)
class Entry:
    """A record that `MemGuard.add_many` accepts, the memory that it makes, and where it was found."""

    record: dict[str, Any]
    memory: Memory
    place: Place
    derived: tuple[str, ...] = ()
    """The fields that are plain digests of the text. A store gets them only under its own key."""


@dataclass(frozen=True)
class LeftOut:
    """A file or folder that was passed over in reading a folder."""

    path: Path
    reason: str
    detail: str = ""
    keeps_memories: bool = True
    """Whether a sync leaves alone what was imported from it before, since nobody knows what it says now."""


@dataclass(frozen=True)
class Contents:
    """What a file or a folder holds: its entries in order, and a count of what was left out, by reason."""

    entries: list[Entry]
    skipped: Counter[str]
    history: History | None = None
    """Set where the file is an export of a store."""
    items: Sequence[tuple[Copied, Place]] = ()
    """Those of a LangGraph store. They become entries only in view of the store that receives them."""
    path: Path | None = None
    """The file or folder, if it is one that a sync can follow: no export, and no database."""
    options: ReadOptions = field(default_factory=ReadOptions)
    left_out: Sequence[LeftOut] = ()

    @property
    def records(self) -> list[dict[str, Any]]:
        """The records alone."""
        return [entry.record for entry in self.entries]


def read_file(path: str | Path, options: ReadOptions | None = None) -> Contents:
    """Read a file of memories, a Chroma folder or a LangGraph store's SQLite file. Every record is valid and has an id.

    Raises:
        FileError: Something is wrong or ambiguous, or there is no memory at all. It names the line.
    """
    path, options = Path(path), options or ReadOptions()
    if is_chroma := options.format == "chroma" or path.is_dir() or path.name == DATABASE:
        found = parse_chroma(path, options.collection, options.rename)
    elif is_sqlite(path):
        items, expired = parse_langgraph(path, options)
        if not items:
            raise FileError(Place(str(path)), "holds no item that has not expired; check that it is the right file")
        return Contents([], expired, items=items)
    elif is_export(text := read_text(path, encoding=options.encoding, max_mb=options.max_mb)):
        memories, history, left_out = parse_export(text, Place(str(path)), options)
        return Contents([Entry(memory.model_dump(), memory, place) for memory, place in memories], left_out, history)
    else:
        found = _parse(path, text, options)
    if not found.rows:
        skipped = ", ".join(f"{reason}: {count}" for reason, count in found.skipped.items())
        cause = f"holds no memories{f' (skipped {skipped})' if skipped else ''}; check that it is the right file"
        raise EmptyFileError(Place(str(path)), cause)
    check_count(len(found.rows), Place(str(path)))
    entries = to_entries(found.rows, options)
    distinct = without_repeats(entries)
    left_out = found.skipped + Counter({"repeat": len(entries) - len(distinct)})
    return Contents(distinct, left_out, path=None if is_chroma else path, options=options)


def has_known_format(path: Path) -> bool:
    """Whether the file's name tells how to read it."""
    return (path.suffix or path.name).lower() in _FORMATS


def _parse(path: Path, text: str, options: ReadOptions) -> Rows:
    kind = options.format or _format_of(path, text)
    place, rename = Place(str(path), 1), options.rename
    are_notes = kind in ("markdown", "text")
    text = text if are_notes else unfenced(text)
    check_size(text, kind, place)
    if are_notes:
        return parse_notes(text, place, rename, plain=kind == "text")
    if kind in ("csv", "tsv"):
        skipped: Counter[str] = Counter()
        found = find_rows(list(parse_table(text, place, rename, skipped)), place, rename)
        return Rows(found.rows, found.skipped + skipped)
    values = (parse_yaml if kind == "yaml" else parse_json)(text, place)
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if kind == "letta":
        return parse_letta(items, place)
    for recognises, parse in _PROGRAMS:
        if any(recognises(item) and not names.has_text(item, rename) for item in items):
            return parse(items, place)
    return find_rows(values, place, rename)


def _format_of(path: Path, text: str) -> Format:
    kind = _FORMATS.get((path.suffix or path.name).lower())
    if kind is None:
        choices = ", ".join(get_args(Format))
        raise FileError(Place(str(path)), f"its name does not tell its format; pass --format: {choices}")
    if kind == "text":
        # Excel and Notepad both like to end a name in .txt. Read as notes, records lose their labels.
        if re.match(r'\s*(\[\s*)?\{\s*"', text):
            return "json"
        header = text.lstrip().partition("\n")[0].split("\t")
        if len(header) > 1 and names.has_text(header, {}):
            return "tsv"
    return kind


def to_entries(rows: Sequence[Row], options: ReadOptions) -> list[Entry]:
    """Each of one file's `rows` as a valid entry."""
    renamed = [rename_fields(row, options.rename) for row in rows]
    order = options.date_order or order_shown(r.fields.get(n) for r in renamed for n in names.DATE_FIELDS)
    entries = [_entry(convert_values(row, order), row, options) for row in renamed]
    users: dict[str, str] = {}
    for row, entry in zip(rows, entries, strict=True):
        if row.agent and users.setdefault(entry.memory.namespace, row.agent) != row.agent:
            fix = "name no namespace, and each agent gets its own"
            raise FileError(row.place, f"would share a namespace with another agent's memories; {fix}")
        if row.user and users.setdefault(entry.memory.namespace, row.user) != row.user:
            fix = "name no namespace, and each user gets their own; to share them, pass --map user_id=about"
            raise FileError(row.place, f"would share a namespace with another user's memories; {fix}")
    return entries


def _entry(record: dict[str, Any], row: Row, options: ReadOptions) -> Entry:
    if options.namespace is not None and record.setdefault("namespace", options.namespace) != options.namespace:
        cause = f"belongs to another namespace than {options.namespace!r}"
        raise FileError(row.place, f"{cause}; leave out --namespace, or remove that field")
    if options.private_to is not None and record.setdefault("private_to", options.private_to) != options.private_to:
        raise FileError(row.place, f"is private to another caller than {options.private_to!r}; leave out --private-to")
    if row.agent:
        record.setdefault("namespace", row.agent)
    if row.user:
        record = {"namespace": row.user, "about": row.user} | record
    derived = ("id",) * ("id" not in record) + ("thread",) * row.own_thread
    record.setdefault("id", derive_id(record, row.follows))
    most = min(options.trust or "owner", row.most_trust, key=TRUST_RANK.__getitem__)
    try:
        memory = Memory.from_record(record)
        if TRUST_RANK[memory.trust] > TRUST_RANK[most]:
            record["trust"] = most
            memory = Memory.from_record(record)
    except InputError as error:
        raise FileError(row.place, without_values(error)) from None
    return Entry(record, memory, row.place, derived)


def derive_id(record: dict[str, Any], follows: str = "") -> str:
    """An id from what was said, by whom and when. The file's name, format and order play no part."""
    said_at = record.get("created_at")
    parts = [
        record["text"].split(),
        *(record.get(name) for name in ("speaker", "thread")),
        said_at and in_utc(datetime.fromisoformat(said_at)).isoformat(),  # One moment, in whatever zone it is written.
        follows,
        *([record["private_to"]] if "private_to" in record else []),  # Two people may keep the same words.
    ]
    return "m-" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def without_repeats(entries: Sequence[Entry]) -> list[Entry]:
    """`entries` with each id once.

    Raises:
        FileError: Two entries share an id and differ.
    """
    first: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        earlier = first.setdefault((entry.memory.namespace, entry.memory.id), entry)
        if earlier is not entry and (name := difference(entry, earlier.memory)):
            same = "id" if name == "text" else "memory"
            cause = f"is the same {same} as {earlier.place}, but its {name} differs; keep one, or give two ids"
            raise FileError(entry.place, cause)
    return list(first.values())


def difference(entry: Entry, other: Memory) -> str | None:
    """The first field that matters to the gate in which `entry` is not `other`."""
    if entry.memory.text.split() != other.text.split():
        return "text"
    compared = (name for name in Memory.model_fields if name not in ("text", "source", "metadata"))
    return next((name for name in compared if getattr(entry.memory, name) != getattr(other, name)), None)
