"""Put what was read into a store: only what is new, and all of it or none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from memguard.errors import InputError
from memguard.export_format import History, Published
from memguard.importing.erased import history_without
from memguard.importing.files import Contents, Entry, difference, without_repeats
from memguard.importing.rows import FileError
from memguard.memory import TRUST_RANK, Memory, strictest

if TYPE_CHECKING:
    from memguard import MemGuard, Reading

Progress = Callable[[int, int], object]
"""Called with how many of the new memories have been read, and how many there are."""

_PREVIEW_STEP = 64


@dataclass(frozen=True)
class Notable:
    """A rule, with its strictness as `what`; or a sensitive memory, with its classes."""

    id: str
    namespace: str
    place: str
    what: str


@dataclass(frozen=True)
class Summary:
    """What an import did, or would do. It holds no memory's text, and its findings are of new memories."""

    dry_run: bool
    added: int
    already_stored: int
    skipped: dict[str, int]
    rules: tuple[Notable, ...]
    sensitive: tuple[Notable, ...]
    unread: int
    restored: dict[str, int]
    """How many events of each kind (retract, overrule and so on) are new to the store."""
    namespaces: dict[str, int]
    """How many of the new memories go to each namespace."""
    below_owner: int
    """How many of them are somebody else's words, which state no rules."""
    private: int
    """How many of them only one caller may recall."""


def import_contents(
    guard: MemGuard,
    files: Sequence[Contents],
    *,
    dry_run: bool = False,
    include_erased: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Add the memories of `files` that `guard` does not hold yet and has not erased, in one transaction.

    `include_erased` brings back what was erased, for when that was a mistake.
    With `dry_run`, nothing is stored. `progress` is called with how many new memories have been read, of all.

    Raises:
        FileError: A record contradicts another file or the store. Nothing was added.
    """
    history = next((contents.history for contents in files if contents.history), None)
    if history and len(files) > 1:
        raise InputError("An export of a store is imported by itself. Import the other files in a second run.")
    files = [_with_items(guard, contents) for contents in files]
    everything = [_keyed(guard, entry) for contents in files for entry in contents.entries]
    entries = without_repeats(everything)
    skipped = sum((contents.skipped for contents in files), Counter(repeat=len(everything) - len(entries)))
    new, erased = _new_entries(guard, entries, history, include_erased)
    memories = [entry.memory for entry in new]
    skipped += Counter({"erased from this store": len(erased)})
    history = history_without([entry.memory for entry in erased], memories, history)
    advance = _counter(progress, len(new))
    restored = guard.restore(memories, history, dry_run=dry_run, progress=advance) if history else {}
    if not (history or dry_run):
        guard.add_many(memories, progress=advance)
    if history and "policy" not in restored and any(isinstance(change, Published) for change in history.changes):
        skipped["policy, since the store has had one published"] += 1
    if dry_run:
        readings = _preview(guard, memories, advance)
    else:
        readings = [guard.reading(memory.id, namespace=memory.namespace) for memory in memories]
    pairs = list(zip(new, readings, strict=True))
    return Summary(
        dry_run=dry_run,
        added=len(new),
        already_stored=len(entries) - len(new) - len(erased),
        skipped=dict(skipped),
        rules=_findings(pairs, _strictness),
        sensitive=_findings(pairs, _classes),
        unread=sum(reading.unread for reading in readings),
        restored=restored,
        namespaces=dict(Counter(memory.namespace for memory in memories)),
        below_owner=sum(memory.trust != "owner" for memory in memories),
        private=sum(memory.private_to is not None for memory in memories),
    )


def _with_items(guard: MemGuard, contents: Contents) -> Contents:
    entries, skipped = list(contents.entries), contents.skipped.copy()
    for item, place in contents.items:
        try:
            memory = guard.items.preview_copy(item)
        except InputError as error:
            raise FileError(place, f"key {item.key!r} of {item.path!r} cannot be copied. {error}") from None
        if memory is None:
            skipped["item that has a later or more trusted version here"] += 1
        else:
            entries.append(Entry(memory.model_dump(), memory, place))
    return replace(contents, entries=entries, skipped=skipped)


def _keyed(guard: MemGuard, entry: Entry) -> Entry:
    """An id is shown beside the masked text, and a plain digest would let anyone test guesses at a masked PIN."""
    plain = {name: str(getattr(entry.memory, name)) for name in entry.derived}
    keyed = {name: f"{value.partition('-')[0]}-{guard.document_id(value)[-16:]}" for name, value in plain.items()}
    return replace(entry, memory=entry.memory.model_copy(update=keyed)) if keyed else entry


def _said(memory: Memory) -> tuple[object, ...]:
    return (
        memory.namespace,
        tuple(memory.text.split()),
        memory.speaker,
        memory.thread,
        memory.created_at,
        memory.private_to,
    )


def _new_entries(
    guard: MemGuard, entries: Sequence[Entry], history: History | None, include_erased: bool
) -> tuple[list[Entry], list[Entry]]:
    """The entries that the store lacks: those to add, and those that were erased from it."""
    namespaces = sorted({entry.memory.namespace for entry in entries})
    stored = {(name, memory.id): memory for name in namespaces for memory in guard.memories(name)}
    # A note that came here in an export has an id under the other store's key.
    moved = {_said(memory): memory for memory in stored.values() if memory.id.startswith("m-") and not memory.thread}
    new: list[Entry] = []
    erased: list[Entry] = []
    gone = [False] * len(entries) if include_erased else guard.erased([entry.memory for entry in entries])
    for entry, was_erased in zip(entries, gone, strict=True):
        memory = entry.memory
        if "id" in entry.derived and (twin := moved.get(_said(memory))):
            memory = memory.model_copy(update={"id": twin.id})
        older = stored.get(memory.key)
        name = older and difference(replace(entry, memory=memory), older)
        if older is None or (was_erased and name == "text"):  # Another memory may have taken an erased one's id.
            (erased if was_erased else new).append(entry)
        elif name:
            cause = f"its id is in the store already, and its {name} differs. Nothing is overwritten"
            raise FileError(entry.place, f"{cause}: give this record a new id, and the old one as supersedes")
    known = stored | {entry.memory.key: entry.memory for entry in (*new, *erased)}
    for entry in (*new, *erased):
        memory = entry.memory
        replaces = history.added[memory.namespace, memory.id].replaces if history else memory.supersedes
        _check_replacement(entry, replaces, known)
    return new, erased


def _check_replacement(entry: Entry, replaces: str | None, known: Mapping[tuple[str, str], Memory]) -> None:
    """The store refuses these too, but it cannot name the line, and a dry run never asks it."""
    memory = entry.memory
    if replaces is None:
        return
    older = known.get((memory.namespace, replaces))
    if older is None or older is memory:
        cause = "names no other memory in the files or the store; check the id"
    elif TRUST_RANK[memory.trust] < TRUST_RANK[older.trust]:
        cause = f"names a memory with {older.trust} trust, more than its own {memory.trust}; remove it"
    else:
        return
    raise FileError(entry.place, f"supersedes {cause}")


def _counter(progress: Progress | None, total: int) -> Callable[[int], None]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, total)

    advance(0)
    return advance


def _preview(guard: MemGuard, memories: Sequence[Memory], advance: Callable[[int], None]) -> list[Reading]:
    readings: list[Reading] = []
    for start in range(0, len(memories), _PREVIEW_STEP):
        batch = memories[start : start + _PREVIEW_STEP]
        readings += guard.preview(batch)
        advance(len(batch))
    return readings


def _findings(
    pairs: Sequence[tuple[Entry, Reading]], describe: Callable[[Memory, Reading], str]
) -> tuple[Notable, ...]:
    described = ((entry, describe(entry.memory, reading)) for entry, reading in pairs)
    return tuple(Notable(e.memory.id, e.memory.namespace, str(e.place), what) for e, what in described if what)


def _strictness(memory: Memory, reading: Reading) -> str:
    actions = reading.rules_in(memory).values()
    return str(strictest(actions)) if actions else ""


def _classes(_: Memory, reading: Reading) -> str:
    return ", ".join(sorted({str(span.kind) for span in reading.spans}))
