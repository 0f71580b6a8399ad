"""Chooses a store's vector index, and reaches every Chroma that has been given its vectors."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memguard.errors import InputError, StoreError
from memguard.forking import ForkSafeLock, Rank
from memguard.storage import settings
from memguard.storage.chroma.clients import EMBEDDED, Client, Embedded, Server, split_url
from memguard.storage.chroma.index import ChromaIndex
from memguard.storage.chroma.mirror import SETTING, Mirror, addresses
from memguard.storage.database import Database
from memguard.storage.vectors import ExactIndex, VectorIndex

EXACT = "exact"


def check_choice(vectors: object, *, shared: bool) -> None:
    if vectors == EMBEDDED and shared:
        raise InputError('A store in PostgreSQL cannot use an embedded Chroma. Pass a server\'s URL, or "exact".')
    if vectors not in (None, EXACT, EMBEDDED):
        split_url(vectors if isinstance(vectors, str) else "")


class VectorIndexes:
    def __init__(self, database: Database, key: bytes, choice: str | None) -> None:
        self._database = database
        self._key = key
        self._choice = choice
        self._visiting = ForkSafeLock(Rank.INDEX_UPKEEP)
        """An embedded Chroma that this process does not search admits one visitor at a time."""
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self.mirror = None if choice is None or choice == EXACT else Mirror(self._client(choice), database, key)
        """The Chroma that this process searches, if any."""
        if self.mirror:
            self.mirror.client.ping()

    def new_index(self, namespace: str, generation: str) -> VectorIndex:
        return ExactIndex() if self.mirror is None else ChromaIndex(self.mirror, namespace, generation)

    def addresses(self) -> list[str]:
        own = [self.mirror.client.address] if self.mirror else []
        return list(dict.fromkeys([*own, *addresses(self._database)]))

    @contextmanager
    def reaching(self, address: str) -> Iterator[Mirror]:
        if self.mirror and self.mirror.client.address == address:
            with self.mirror.upkeep:
                yield self.mirror
        else:
            with self._visiting, closing(self._client(address)) as client:
                yield Mirror(client, self._database, self._key)

    def keeps(self, address: str) -> bool:
        """Whether a reindex keeps that Chroma. Naming an index gives up the others."""
        return self._choice is None or (self.mirror is not None and self.mirror.client.address == address)

    def abandon(self, address: str) -> None:
        with self._database.write() as transaction:
            settings.remove(transaction, [SETTING + address])

    def notice_erasure(self) -> None:
        if self.mirror:
            self.mirror.erasures_pending = True

    def forget(self, seqs: Collection[int]) -> None:
        """Removes erased memories' vectors from every Chroma that has had them. Call it after the erasure commits."""
        failures = []
        for address in self.addresses():
            try:
                with self.reaching(address) as mirror:
                    mirror.forget(seqs)
            except StoreError as error:
                failures.append(str(error))
        if failures:
            raise StoreError(
                "Erased from the ledger, so never recalled again, but Chroma still holds the vectors: the next recall "
                f"through it removes them, and `memguard doctor` warns until then. {' '.join(failures)}"
            )

    def close(self) -> None:
        if self.mirror:
            with self.mirror.upkeep, self.mirror.client.lock:
                self.mirror.client.close()
        if self._scratch:
            self._scratch.cleanup()

    def _client(self, address: str) -> Client:
        if address != EMBEDDED:
            return Server(address)
        if self._database.folder is not None:
            return Embedded(self._database.folder)
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="memguard-", ignore_cleanup_errors=True)
        return Embedded(Path(self._scratch.name))
