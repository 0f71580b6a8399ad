"""Erasure: the one operation that removes text."""

from __future__ import annotations

from collections.abc import Sequence

from memguard.audit import log
from memguard.ledger import events
from memguard.ledger.events import Kind, NewEvent
from memguard.store.store import Store
from memguard.validation import Frozen


class Receipt(Frozen):
    memories: int
    audit_records: int
    """Records whose content was deleted. Each keeps its place in the chain."""
    not_reached: tuple[str, ...] = (
        "backups, exports and file-system snapshots made before now",
        "chat histories, checkpoints and traces kept by the application",
        "a collection or file that the memories were imported or synced from",
    )


def erase(store: Store, memory_id: str, namespace: str) -> Receipt:
    return _erase(store, [store.entry(memory_id, namespace).seq])


def erase_namespace(store: Store, namespace: str) -> Receipt:
    with store.reading([namespace]) as [space]:
        seqs = list(space.by_seq)
    return _erase(store, seqs, namespace)


def _erase(store: Store, seqs: Sequence[int], whole_namespace: str | None = None) -> Receipt:
    rows = [(seq,) for seq in seqs]
    tags = [("seq", str(seq)) for seq in seqs]
    subjects: list[int | None] = list(seqs)
    with store.database.write() as transaction:
        about = "SELECT seq FROM events WHERE subject = ? AND kind != 'add'"
        transaction.run_many(f"DELETE FROM event_bodies WHERE seq IN ({about})", rows)  # noqa: S608
        transaction.run_many("DELETE FROM event_bodies WHERE seq = ?", rows)
        transaction.run_many("DELETE FROM derived WHERE seq = ?", rows)
        if whole_namespace is not None:
            within = "SELECT seq FROM event_bodies WHERE namespace = ?"
            transaction.run(f"DELETE FROM derived WHERE seq IN ({within})", [whole_namespace])  # noqa: S608
            transaction.run("DELETE FROM event_bodies WHERE namespace = ?", [whole_namespace])
            tags.append(("namespace", whole_namespace))
            subjects.append(None)  # Tells every process to drop all that it has loaded.
        records = log.erase_tagged(transaction, tags)
        events.append(transaction, [NewEvent(Kind.ERASE, events.STORE_WIDE, "{}", seq) for seq in subjects])
    store.database.scrub()
    with store.reading([]):
        return Receipt(memories=len(seqs), audit_records=records)
