"""Put what was read into a store: only what is new, and all of it or none."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from memguard.errors import InputError
from memguard.export_format import History, Published
from memguard.importing import syncing
from memguard.importing.erased import history_without
from memguard.importing.files import Contents, Entry, difference, without_repeats
from memguard.importing.origins import Places, origin_of, with_origins
from memguard.importing.rows import FileError
from memguard.memory import TRUST_RANK, Memory, strictest
from memguard.validation import checked_name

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
class Edit:
    """One thing that a sync does to the store."""

    what: Literal["added", "changed", "retired"]
    id: str
    namespace: str
    place: str
    old_rules: tuple[str, ...] = ()
    """The rules that the memory stated until now, with sensitive values masked."""


@dataclass(frozen=True)
class Summary:
    """What an import did, or would do. Its findings are of new memories, and its only text is that of `old_rules`."""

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
    not_memories: tuple[str, ...] = ()
    """For each file of other data in a folder, why it was not taken for memories."""
    changed: int = 0
    """This and the rest are for a sync."""
    retired: int = 0
    changes: tuple[Edit, ...] = ()
    overrules_kept: int = 0
    overrules_ended: int = 0


def import_contents(
    guard: MemGuard,
    files: Sequence[Contents],
    *,
    sync: bool = False,
    name: str | None = None,
    dry_run: bool = False,
    include_erased: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Add the memories of `files` that `guard` does not hold yet and has not erased, in one transaction.

    Args:
        guard: Where they go.
        files: What `read_file` or `read_folder` gave.
        sync: Also replace the memories that were edited in those files and folders, and retire the deleted ones.
        name: What to know the one file or folder by, in place of its path.
        dry_run: Store nothing.
        include_erased: Bring back what was erased, for when that was a mistake.
        progress: Called with how many new memories have been read, of all.

    Raises:
        FileError: A record contradicts another file or the store. Nothing was added.
        InputError: An export or a database was given with `sync`, or several files with `name`.
    """
    history = next((contents.history for contents in files if contents.history), None)
    if history and len(files) > 1:
        raise InputError("An export of a store is imported by itself. Import the other files in a second run.")
    if (sync or name is not None) and not all(contents.path for contents in files):
        raise InputError("--sync and --name are for files and folders, not exports or databases. See `memguard sync`.")
    if name is not None and len(files) != 1:
        raise InputError("--name stands for one file or folder. Import each in a run of its own.")
    name = None if name is None else checked_name(name, "name")
    files = [with_origins(_with_items(guard, contents), name) for contents in files]
    everything = [_keyed(guard, entry) for contents in files for entry in contents.entries]
    if sync:
        return _sync(guard, files, everything, name, dry_run=dry_run, include_erased=include_erased, progress=progress)
    entries = without_repeats(everything)
    skipped = Counter(repeat=len(everything) - len(entries))
    new, erased = _new_entries(guard, entries, history, include_erased)
    memories = [entry.memory for entry in new]
    skipped["erased from this store"] = len(erased)
    history = history_without([entry.memory for entry in erased], memories, history)
    advance = _counter(progress, len(new))
    restored = guard.restore(memories, history, dry_run=dry_run, progress=advance) if history else {}
    if not (history or dry_run):
        guard.add_many(memories, progress=advance)
    if history and "policy" not in restored and any(isinstance(change, Published) for change in history.changes):
        skipped["policy, since the store has had one published"] += 1
    summary = _summary(guard, files, new, skipped, advance, dry_run=dry_run)
    return replace(summary, already_stored=len(entries) - len(new) - len(erased), restored=restored)


def _sync(
    guard: MemGuard,
    files: Sequence[Contents],
    everything: Sequence[Entry],
    name: str | None,
    *,
    dry_run: bool,
    include_erased: bool,
    progress: Progress | None,
) -> Summary:
    without_repeats([entry for entry in everything if "id" not in entry.derived])  # Raises if two share an id.
    given, read, unread = set[str](), {origin_of(entry.memory)["places"][0] for entry in everything}, set[str]()
    for contents in files:
        places = Places(contents, name)
        given.add(places.of(str(contents.path))[0])
        unread |= {places.of(item.path)[0] for item in contents.left_out if item.keeps_memories}

    def follows(places: Sequence[str]) -> bool:
        return places[0] in read or (not given.isdisjoint(places) and unread.isdisjoint(places))

    # A record may name its namespace, and the last record of one may be what was deleted.
    namespaces = {contents.options.namespace for contents in files}
    stored = {memory.key: memory for namespace in namespaces for memory in guard.memories(namespace)}
    moved = _moved(stored)
    plan = syncing.plan(
        guard, [_as_known(e, moved) for e in everything], stored, follows, include_erased=include_erased
    )
    changes = tuple(_changes(guard, plan))
    memories, new = plan.memories, [*plan.added, *(entry for entry, _ in plan.changed)]
    advance = _counter(progress, len(new if dry_run else memories))
    revision = guard.revise(memories, dry_run=dry_run, progress=advance)
    return replace(
        _summary(guard, files, new, Counter({"erased from this store": plan.erased}), advance, dry_run=dry_run),
        added=len(plan.added),
        already_stored=plan.unchanged,
        changed=len(plan.changed),
        retired=len(plan.retired),
        changes=changes,
        overrules_kept=len(revision.kept),
        overrules_ended=len(revision.ended),
    )


def _changes(guard: MemGuard, plan: syncing.Plan) -> Iterator[Edit]:
    wording: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for namespace in {memory.namespace for memory in (*plan.retired, *(old for _, old in plan.changed))}:
        for rule in guard.rules(namespace):
            wording[namespace, rule.memory_id].append(rule.text)
    for memory in plan.retired:
        yield Edit("retired", memory.id, memory.namespace, memory.source or "", tuple(wording[memory.key]))
    for entry, old in plan.changed:
        yield Edit("changed", entry.memory.id, old.namespace, str(entry.place), tuple(wording[old.key]))
    for entry in plan.added:
        yield Edit("added", entry.memory.id, entry.memory.namespace, str(entry.place))


def _summary(
    guard: MemGuard,
    files: Sequence[Contents],
    new: Sequence[Entry],
    skipped: Counter[str],
    advance: Callable[[int], None],
    *,
    dry_run: bool,
) -> Summary:
    memories = [entry.memory for entry in new]
    if dry_run:
        readings = _preview(guard, memories, advance)
    else:
        readings = [guard.reading(memory.id, namespace=memory.namespace) for memory in memories]
    pairs = list(zip(new, readings, strict=True))
    return Summary(
        dry_run=dry_run,
        added=len(new),
        already_stored=0,
        skipped=dict(sum((contents.skipped for contents in files), +skipped)),
        rules=_findings(pairs, _strictness),
        sensitive=_findings(pairs, _classes),
        unread=sum(reading.unread for reading in readings),
        restored={},
        namespaces=dict(Counter(memory.namespace for memory in memories)),
        below_owner=sum(memory.trust != "owner" for memory in memories),
        private=sum(memory.private_to is not None for memory in memories),
        not_memories=tuple(item.detail for contents in files for item in contents.left_out if item.detail),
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


def _moved(stored: Mapping[tuple[str, str], Memory]) -> dict[tuple[object, ...], str]:
    """A note that came here in an export has an id under the other store's key."""
    notes = (memory for memory in reversed([*stored.values()]) if memory.id.startswith("m-") and not memory.thread)
    return {_said(memory): memory.id for memory in notes}


def _as_known(entry: Entry, moved: Mapping[tuple[object, ...], str]) -> Entry:
    known = moved.get(_said(entry.memory)) if "id" in entry.derived else None
    return replace(entry, memory=entry.memory.model_copy(update={"id": known})) if known else entry


def _new_entries(
    guard: MemGuard, entries: Sequence[Entry], history: History | None, include_erased: bool
) -> tuple[list[Entry], list[Entry]]:
    """The entries that the store lacks: those to add, and those that were erased from it."""
    namespaces = sorted({entry.memory.namespace for entry in entries})
    stored = {(name, memory.id): memory for name in namespaces for memory in guard.memories(name)}
    moved = _moved(stored)
    synced = {origin_of(memory)["digest"] for memory in syncing.latest_versions(stored)}  # Their ids may be numbered.
    new: list[Entry] = []
    erased: list[Entry] = []
    gone = [False] * len(entries) if include_erased else guard.erased([entry.memory for entry in entries])
    for entry, was_erased in zip(entries, gone, strict=True):
        if origin_of(entry.memory).get("digest") in synced:
            continue
        memory = _as_known(entry, moved).memory
        older = stored.get(memory.key)
        name = older and difference(replace(entry, memory=memory), older)
        if older is None or (was_erased and name == "text"):  # Another memory may have taken an erased one's id.
            (erased if was_erased else new).append(entry)
        elif name:
            cause = f"its id is in the store already, and its {name} differs. Nothing is overwritten"
            fix = "give this record a new id, and the old one as supersedes"
            raise FileError(entry.place, f"{cause}: {'pass --sync, or ' if origin_of(older) else ''}{fix}")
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
