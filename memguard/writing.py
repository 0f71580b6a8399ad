"""The way in: a record is checked, read by the models, and appended. The indexes follow on the next read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import islice

from memguard import limits
from memguard.errors import InputError
from memguard.giving_way import BULK, deciding, paced, sharing_cores
from memguard.index.deriving import Progress, derive
from memguard.memory import TRUST_RANK, Key, Memory, MemoryLike
from memguard.storage import events, traffic
from memguard.storage.database import Queryable, Transaction
from memguard.storage.events import Derived, Kind, NewEvent
from memguard.store import Store
from memguard.validation import checked_name
from memguard.working_ahead import work_ahead


def as_memories(records: Iterable[MemoryLike], namespace: str | None = None) -> list[Memory]:
    """`namespace` is for the records that name none."""
    if isinstance(records, str | bytes | Mapping | Memory) or not isinstance(records, Iterable):
        raise InputError("Give a list of records, each a mapping with at least `text`.")
    batch = list(islice(records, limits.BATCH_RECORDS + 1))
    if len(batch) > limits.BATCH_RECORDS:
        raise InputError(f"A batch holds at most {limits.BATCH_RECORDS:,} records. Split it.")
    memories = []
    for number, record in enumerate(paced(batch), start=1):
        placed = record
        if namespace is not None and isinstance(record, Mapping) and record.get("namespace") is None:
            placed = {**record, "namespace": namespace}
        elif namespace is not None and isinstance(record, Memory) and "namespace" not in record.model_fields_set:
            placed = record.model_copy(update={"namespace": checked_name(namespace, "namespace")})
        memories.append(Memory.from_record(placed, f"record {number}" if len(batch) > 1 else "this memory"))
    return memories


def add(store: Store, memories: Sequence[Memory], progress: Progress | None = None) -> None:
    if memories:
        with deciding() if len(memories) < BULK else nullcontext():  # A turn that is being captured.
            _add(store, memories, progress)
        work_ahead(store, memories)


def _add(store: Store, memories: Sequence[Memory], progress: Progress | None) -> None:
    check(store.database, memories)
    store.check_embedder()
    names = {memory.namespace for memory in memories}
    with sharing_cores(lambda: traffic.others_at_work(store.database, names)):
        derived = derive(memories, store.embedder, store.reader, progress)
    bodies = [_body(memory) for memory in paced(memories)]  # Before the transaction, for which every turn waits.
    with store.database.write() as transaction:
        append(store, transaction, memories, derived, bodies=bodies)


def check(database: Queryable, memories: Sequence[Memory]) -> None:
    """Refuses a bad batch, before the slow part."""
    _replaced_positions(database, memories)


def append(
    store: Store,
    transaction: Transaction,
    memories: Sequence[Memory],
    derived: Sequence[Derived],
    *,
    links: Sequence[Memory] | None = None,
    bodies: Sequence[str] = (),
) -> None:
    """Adds memories within a transaction. `links` are copies whose `supersedes` says what each really replaces."""
    if not memories:
        return
    store.claim_embedder(transaction)
    replaced = _replaced_positions(transaction, links or memories)
    added = [
        NewEvent(Kind.ADD, memory.namespace, body, subject, memory.id, own)
        for memory, body, subject, own in zip(memories, bodies or map(_body, memories), replaced, derived, strict=True)
    ]
    events.append(transaction, added)


def retract(store: Store, memory_id: str, namespace: str, reason: str | None) -> None:
    reason = None if reason is None else store.masked_reason([namespace], reason)
    entry = store.entry(memory_id, namespace)
    if not entry.retracted:
        with store.database.write() as transaction:
            body = events.as_body(reason=reason)
            events.append(transaction, [NewEvent(Kind.RETRACT, namespace, body, entry.seq)])


def _body(memory: Memory) -> str:
    fields = memory.model_dump(mode="json", exclude_defaults=True)
    return events.as_body(**{**fields, "id": memory.id, "trust": memory.trust})


def _replaced_positions(database: Queryable, memories: Sequence[Memory]) -> list[int | None]:
    """Checks ids and `supersedes`, and gives the ledger position of what each memory replaces."""
    batch: dict[tuple[str, str], tuple[int, Memory]] = {}
    named = {(memory.namespace, name) for memory in memories for name in (memory.id, memory.supersedes) if name}
    stored = events.find_memories(database, named)
    last = events.position(database) if any(memory.supersedes for memory in memories) else 0
    for seq, memory in enumerate(memories, start=last + 1):
        key = (memory.namespace, memory.id)
        if key in batch or key in stored:
            raise InputError(
                f"The id {memory.id!r} is already taken in the namespace {memory.namespace!r}. Memories are never "
                f"overwritten: use a new id, with supersedes={memory.id!r} if this one replaces it."
            )
        batch[key] = (seq, memory)
    _refuse_cycles(batch)
    return [_replaced(stored, batch, memory) if memory.supersedes else None for memory in memories]


def _replaced(stored: dict[Key, tuple[int, str]], batch: dict[Key, tuple[int, Memory]], memory: Memory) -> int:
    key = (memory.namespace, str(memory.supersedes))
    if key in batch:
        seq, older = batch[key]
    elif key in stored:
        seq, older = stored[key][0], Memory.model_validate_json(stored[key][1])
    else:
        raise InputError(
            f"{memory.id!r} supersedes {memory.supersedes!r}, which is not in the namespace {memory.namespace!r}. "
            "Check the id, or add both in one batch."
        )
    if TRUST_RANK[memory.trust] < TRUST_RANK[older.trust]:
        raise InputError(
            f"{memory.id!r} has {memory.trust} trust and cannot replace {older.id!r}, which has {older.trust} "
            "trust. Add it without `supersedes`, or have the owner replace it."
        )
    return seq


def _refuse_cycles(batch: dict[tuple[str, str], tuple[int, Memory]]) -> None:
    cleared: set[tuple[str, str]] = set()
    for first in batch:
        path, key = set(), first
        while key in batch and key not in cleared and (older := batch[key][1].supersedes):
            if key in path:
                raise InputError(f"`supersedes` goes round in a circle at {key[1]!r}. Remove one of the links.")
            path.add(key)
            key = (key[0], older)
        cleared |= path
