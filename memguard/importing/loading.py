"""Put what was read into a store: only what is new, and all of it or none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memguard.importing.files import Contents, Entry, difference, without_repeats
from memguard.importing.rows import FileError
from memguard.memory import TRUST_RANK, Memory, strictest
from memguard.reading.types import Reading, declared_action, rule_strictness, states_rule

if TYPE_CHECKING:
    from memguard.guard import MemGuard

Progress = Callable[[int, int], object]
"""Called with how many of the new memories have been read, and how many there are."""

_PREVIEW_STEP = 64


@dataclass(frozen=True)
class Finding:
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
    rules: tuple[Finding, ...]
    sensitive: tuple[Finding, ...]
    unread: int


def import_contents(
    guard: MemGuard, files: Sequence[Contents], *, dry_run: bool = False, progress: Progress | None = None
) -> Summary:
    """Add the memories of `files` that `guard` does not hold yet, in one transaction.

    Raises:
        FileError: A record contradicts another file or the store. Nothing was added.
    """
    everything = [entry for contents in files for entry in contents.entries]
    entries = without_repeats(everything)
    skipped = sum((contents.skipped for contents in files), Counter(repeat=len(everything) - len(entries)))
    new = _new_entries(guard, entries)
    readings = _read(guard, [entry.memory for entry in new], dry_run, progress or (lambda *_: None))
    pairs = list(zip(new, readings, strict=True))
    return Summary(
        dry_run=dry_run,
        added=len(new),
        already_stored=len(entries) - len(new),
        skipped=dict(skipped),
        rules=_findings(pairs, _strictness),
        sensitive=_findings(pairs, _classes),
        unread=sum(reading.unread for reading in readings),
    )


def _new_entries(guard: MemGuard, entries: Sequence[Entry]) -> list[Entry]:
    namespaces = sorted({entry.memory.namespace for entry in entries})
    stored = {(name, memory.id): memory for name in namespaces for memory in guard.memories(name)}
    new = []
    for entry in entries:
        memory = entry.memory
        if (older := stored.get((memory.namespace, memory.id))) is None:
            new.append(entry)
        elif name := difference(entry, older):
            cause = f"{memory.id!r} is in the store already, and its {name} differs. Nothing is overwritten"
            raise FileError(entry.place, f"{cause}: give this record a new id, and supersedes {memory.id!r}")
    known = stored | {(entry.memory.namespace, entry.memory.id): entry.memory for entry in new}
    for entry in new:
        _check_replacement(entry, known)
    return new


def _check_replacement(entry: Entry, known: Mapping[tuple[str, str], Memory]) -> None:
    """The store refuses these too, but it cannot name the line, and a dry run never asks it."""
    memory = entry.memory
    if memory.supersedes is None:
        return
    older = known.get((memory.namespace, memory.supersedes))
    if older is None or older is memory:
        cause = "which is no other memory in the files or the store; check the id"
    elif TRUST_RANK[memory.trust] < TRUST_RANK[older.trust]:
        cause = f"which has {older.trust} trust, more than its own {memory.trust}; remove supersedes"
    else:
        return
    raise FileError(entry.place, f"supersedes {memory.supersedes!r}, {cause}")


def _read(guard: MemGuard, memories: Sequence[Memory], dry_run: bool, progress: Progress) -> list[Reading]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, len(memories))

    advance(0)
    if not dry_run:
        guard.add_many(memories, progress=advance)
        return [guard.reading(memory.id, namespace=memory.namespace) for memory in memories]
    readings: list[Reading] = []
    for start in range(0, len(memories), _PREVIEW_STEP):
        readings += guard.preview(memories[start : start + _PREVIEW_STEP])
        advance(len(readings) - done)
    return readings


def _findings(
    pairs: Sequence[tuple[Entry, Reading]], describe: Callable[[Memory, Reading], str]
) -> tuple[Finding, ...]:
    described = ((entry, describe(entry.memory, reading)) for entry, reading in pairs)
    return tuple(Finding(e.memory.id, e.memory.namespace, str(e.place), what) for e, what in described if what)


def _strictness(memory: Memory, reading: Reading) -> str:
    if not states_rule(memory, reading):
        return ""
    actions = [rule_strictness(memory, passage) for passage in reading.rules]
    return str(strictest(actions) if actions else declared_action(memory))


def _classes(_: Memory, reading: Reading) -> str:
    return ", ".join(sorted({str(span.kind) for span in reading.spans}))
