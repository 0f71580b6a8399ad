"""What one store keeps in one Chroma: a collection for each namespace, with the ids "<ledger position>.<chunk>"."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from memguard.forking import ForkSafeLock, Rank
from memguard.storage import events, settings
from memguard.storage.chroma.clients import SYNC_EVERY, Client, DamageError, Embedded
from memguard.storage.database import Database, Queryable
from memguard.storage.events import Kind

Item = TypeVar("Item")
Result = TypeVar("Result")
SETTING = "index at "
"""With an address, it names the setting that holds the position up to which erasures have reached that Chroma."""
_IDS_A_PAGE = 20_000
_BATCH = 1_000


class Mirror:
    def __init__(self, client: Client, database: Database, key: bytes) -> None:
        self.client = client
        self.database = database
        self.erasures_pending = True
        self.upkeep = ForkSafeLock(Rank.INDEX_UPKEEP)
        """Held by whoever erases from it or rebuilds it. No search waits for it."""
        self._key = key
        self._prefix = f"memguard-{self._digest('store')}-"
        self._setting = SETTING + client.address

    def collection_name(self, namespace: str, generation: str) -> str:
        """Keyed, because a namespace's name is often a person's. Each reindex begins new collections."""
        return self._prefix + self._digest(f"{generation}\n{namespace}")

    def healing(self, work: Callable[[], Result], collection: str | None = None) -> Result:
        """Runs `work`. If Chroma turns out to be damaged, drops what it holds and runs `work` once more."""
        if isinstance(self.client, Embedded):
            with self.client.lock:  # No other thread may meet it half cleared.
                with suppress(DamageError):
                    return self.client.attempt(work)
                self.clear()
                return self.client.attempt(work)
        # A server gets a second try first: another worker may only have replaced the collection.
        for _ in range(2):
            with suppress(DamageError):
                return self.client.attempt(work)
        if collection is not None:
            self._discard(collection)
        return self.client.attempt(work)

    def count(self) -> int:
        return self.client.attempt(lambda: sum(collection.count() for collection in self._each_collection()))

    def enrol(self) -> None:
        """Comes before any vector is sent, so that an erasure by any process knows where to look."""
        if self._setting not in settings.read(self.database):
            with self.database.write() as transaction:
                settings.put_if_absent(transaction, {self._setting: str(events.position(transaction))})

    def forget(self, seqs: Collection[int] = ()) -> None:
        """Removes these memories' vectors, and those of every erasure that has not reached this Chroma yet."""
        self.erasures_pending = False  # First, so that an erasure which is noticed meanwhile is not lost.
        try:
            position = events.position(self.database)
            if doomed := {*seqs, *unreached(self.database, self.client.address)}:
                self.healing(lambda: self._forget(doomed))
                with self.database.write() as transaction:
                    transaction.run("UPDATE settings SET value = ? WHERE name = ?", (str(position), self._setting))
        except BaseException:
            self.erasures_pending = True
            raise

    def finish_erasures(self) -> None:
        """Does what their erasers could not, unless another thread is at it. A search is right either way."""
        if self.erasures_pending and self.upkeep.inner.acquire(blocking=False):
            try:
                self.forget()
            finally:
                self.upkeep.inner.release()

    def clear(self) -> None:
        """Removes all that this store keeps here."""
        if isinstance(self.client, Embedded):
            self.client.wipe()
        else:
            for collection in self.client.attempt(lambda: self.client.collections(self._prefix)):
                self._discard(collection.name)

    def remove(self, collection: Any, ids: Sequence[str]) -> None:
        # The ids go last: after a crash half-way they are still found, and this is done again.
        self._blank(collection, ids)
        self.client.tidy()
        for batch in batches(ids):
            collection.delete(batch)
        self.client.used(collection)

    def _each_collection(self) -> Iterator[Any]:
        for collection in self.client.collections(self._prefix):
            yield collection
            self.client.used(collection)

    def _forget(self, seqs: set[int]) -> None:
        first_chunks = [f"{seq}.0" for seq in seqs]
        for collection in self._each_collection():
            if any(collection.get(batch, include=[])["ids"] for batch in batches(first_chunks)):
                held = all_ids(collection)
                doomed = [one for one in held if parse_id(one)[0] in seqs]
                if len(doomed) == len(held) and len(held) > SYNC_EVERY:
                    self._drop(collection)
                else:
                    self.remove(collection, doomed)

    def _drop(self, collection: Any) -> None:
        if not isinstance(self.client, Embedded):  # A server keeps the files of a dropped collection.
            self._blank(collection, all_ids(collection))
        self.client.drop(collection.name)
        self.client.tidy()

    def _discard(self, name: str) -> None:
        """Drops a server's collection, also one that is too damaged to be overwritten first."""
        try:
            self.client.attempt(lambda: self._drop(self.client.collection(name)))
        except DamageError:
            self.client.attempt(lambda: self.client.drop(name))

    def _blank(self, collection: Any, ids: Sequence[str]) -> None:
        """Deleting only marks a vector, so it is overwritten. Deletions of absent ids then force that to disk."""
        if ids and len(sample := collection.get(limit=1, include=["embeddings"])["embeddings"]):
            for batch in batches(ids):
                collection.update(batch, np.zeros((len(batch), len(sample[0])), dtype=np.float32))
            collection.delete([f"0.{number}" for number in range(SYNC_EVERY)])

    def _digest(self, text: str) -> str:
        return hmac.digest(self._key, f"chroma\n{text}".encode(), "sha256").hex()[:24]


def addresses(database: Queryable) -> list[str]:
    """Every Chroma that this store has sent vectors to."""
    return sorted(name.removeprefix(SETTING) for name in settings.read(database) if name.startswith(SETTING))


def unreached(database: Queryable, address: str) -> set[int]:
    """The erased memories whose vectors that Chroma may still hold."""
    reached = settings.read(database).get(SETTING + address)
    return set() if reached is None else {seq for seq in events.subjects(database, Kind.ERASE, int(reached)) if seq}


def all_ids(collection: Any) -> list[str]:
    ids: list[str] = []
    while page := collection.get(include=[], limit=_IDS_A_PAGE, offset=len(ids))["ids"]:
        ids += page
    return ids


def parse_id(chroma_id: str) -> tuple[int, int]:
    seq, _, chunk = chroma_id.partition(".")
    return (int(seq), int(chunk)) if seq.isdecimal() and chunk.isdecimal() else (0, 0)


def batches(items: Sequence[Item]) -> Iterator[list[Item]]:
    return (list(items[start : start + _BATCH]) for start in range(0, len(items), _BATCH))
