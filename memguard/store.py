"""An open store: its database, its models, and the namespaces that are loaded."""

from __future__ import annotations

import json
import os
import secrets
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from memguard.errors import InputError, NotFoundError
from memguard.forking import ForkSafeLock, Rank
from memguard.index import embedder_check
from memguard.index.documents import DocumentReader
from memguard.index.entry import Entry
from memguard.index.loading import Source, fill, pack
from memguard.index.masker import Masker
from memguard.index.namespace import Namespace
from memguard.index.view import ONLOOKER, View
from memguard.memory import Caller
from memguard.models import Lazy
from memguard.policy import Policy
from memguard.reading.embedding import Embedder, EmbeddingsLike, choose_embedder
from memguard.reading.reader import Reader, reader_for
from memguard.request import Request
from memguard.storage import events, settings
from memguard.storage.database import Database, Transaction
from memguard.storage.events import Kind
from memguard.storage.location import Location, is_postgres, open_database
from memguard.storage.vector_indexes import VectorIndexes, check_choice
from memguard.stricter_policy import stricter
from memguard.validation import checked_reason
from memguard.words import forget_words

_CACHED_MEMORIES = 200_000
_NAMESPACE_WEIGHT = 2  # An empty namespace takes about as much memory as this many entries.
_OPENS_NOTHING = Policy()


class Store:
    def __init__(
        self, database: Database, embedder: Embedder, reader: Reader, vectors: str | None, own_policy: Policy
    ) -> None:
        self.database = database
        self.embedder = embedder
        self.reader = reader
        self.documents = DocumentReader(reader)
        self.lock = ForkSafeLock(Rank.STORE)
        """Held while loaded namespaces are read or changed. Never take it inside a transaction."""
        self.key = _own_key(database)
        """A random secret of this store, for digests of text that leave it."""
        self.probe = Lazy(lambda: embedder.embed_query(embedder_check.PROBE))
        self._source = Source(database, embedder, reader, self.key)
        self._own_policy = own_policy
        self._position = 0
        self._erased_at = 0
        """The position at which an erasure was last noticed."""
        self._generation = ""
        self._checked_generation: str | None = None
        self._cache_limit = _cache_limit()
        self._weight = 0
        self._loaded: OrderedDict[str, Namespace] = OrderedDict()
        self._published: dict[int, Policy] = {}
        self.vectors = VectorIndexes(database, self.key, vectors)

    @classmethod
    def open(
        cls, location: Location, policy: Policy, *, preset: str | None, embeddings: EmbeddingsLike, vectors: str | None
    ) -> Store:
        """With the models that it was written with, unless the caller names others."""
        # Checked before the folder is made, so that a bad argument leaves nothing behind.
        check_choice(vectors, shared=is_postgres(location))
        reader_for(preset or "default")
        choose_embedder(embeddings, preset or "default")
        database = open_database(location)
        try:
            stored = settings.read(database)
            written_with = stored.get("preset", "default")
            preset = preset or written_with
            if embeddings is None and preset == written_with and stored.get("embedder_loads_by_name") == "yes":
                embeddings = stored["embedder"]
            return cls(database, choose_embedder(embeddings, preset), reader_for(preset), vectors, policy)
        except BaseException:
            database.close()
            raise

    def catch_up(self) -> Policy:
        """Notices what any process has written, and gives the policy in force."""
        with self.lock:
            self._notice_changes()
            return self._in_force(self._published)

    def policy(self) -> Policy:
        """The policy in force, without changing what is loaded."""
        with self.lock:
            return self._in_force(self._published_by(events.position(self.database)))

    @contextmanager
    def locked(self, names: Sequence[str], *, fresh: bool = True) -> Iterator[list[Namespace]]:
        """The named namespaces, caught up with every write that any process has finished.

        A call that has just caught up passes `fresh=False`, and spares the database the question.
        """
        with self.lock:
            if fresh or not self._position:  # Another thread may have started over, and then failed.
                self._notice_changes()
            spaces = [self._caught_up(name) for name in names]
            # The named ones were used last, and stay even if they alone are over the limit.
            while names and self._weight > self._cache_limit and len(self._loaded) > len(names):
                self._unload(next(iter(self._loaded)))
            yield spaces

    @contextmanager
    def view(self, names: Sequence[str], policy: Policy = _OPENS_NOTHING, caller: Caller = ONLOOKER) -> Iterator[View]:
        """By default, as someone with no role sees the namespaces now."""
        with self.locked(names) as spaces:
            yield View.of(spaces, (), self.reader, policy, caller, datetime.now(UTC), self._position)

    @contextmanager
    def view_for(self, request: Request, policy: Policy, documents: Sequence[Entry]) -> Iterator[View]:
        """As of the last `catch_up`."""
        with self.locked(request.namespaces, fresh=False) as spaces:
            if request.kind == "recall" and any(space.entries for space in spaces):
                self.check_embedder()  # Again, since another thread may have noticed a reindex.
            yield View.of(spaces, documents, self.reader, policy, request.caller, request.now, self._position)

    def entry(self, memory_id: str, namespace: str) -> Entry:
        with self.locked([namespace]) as [space]:
            if entry := space.by_id.get(memory_id):
                return entry
        raise NotFoundError(f"No memory {memory_id!r} is in the namespace {namespace!r}. Check both names.")

    def pack(self, namespace: str, seqs: Sequence[int]) -> None:
        with self.locked([namespace]) as [space]:
            pack(space, self._source, seqs, self._generation)

    def masked_reason(self, namespaces: Sequence[str], reason: str) -> str:
        """Auditors see the reason that someone gives for a change, so it loses every namespace's guarded values."""
        if not (reason := checked_reason(reason)):
            return reason
        private = self.reader.private_words(reason)
        for name in events.namespaces(self.database):
            with self.view([name]) as view:  # One at a time, so that the cache keeps to its limit.
                private += Masker(view).stored_in(reason)
        with self.view(namespaces) as view:
            return Masker(view).for_record(reason, private)

    def model_settings(self) -> dict[str, str]:
        """What a store remembers of its models, so that it can be opened without naming them again."""
        return {**embedder_check.describe(self.embedder, self.probe()), "preset": self.reader.encoder.folder.name}

    def check_embedder(self) -> None:
        """Raises StoreError if another embedder wrote the store. The first call runs a model."""
        if self._checked_generation != (generation := self._generation):
            stored = settings.read(self.database)
            embedder_check.compare_with_settings(stored, self.embedder, self.probe())
            if "embedder" in stored:
                if "probe" not in stored:  # The store has not been written to since probes were introduced.
                    embedder_check.compare_with_memory(self.database, self.embedder)
                self._checked_generation = generation

    def claim_embedder(self, transaction: Transaction) -> None:
        """The first write fixes the store's models. Call `check_embedder` before the transaction."""
        stored = settings.read(transaction)
        embedder_check.compare_with_settings(stored, self.embedder, self.probe())
        if "probe" not in stored:
            settings.put_if_absent(transaction, self.model_settings())

    def forget_vectors(self, seqs: Collection[int]) -> None:
        """Removes erased memories' vectors from every Chroma that has had them. Call it after the erasure commits."""
        with self.lock:
            self.vectors.forget(seqs)

    def cached(self) -> tuple[int, int]:
        """How many namespaces and memories this process holds."""
        with self.lock:
            return len(self._loaded), self._weight - _NAMESPACE_WEIGHT * len(self._loaded)

    def close(self) -> None:
        with self.lock:
            self._start_over()
            self.vectors.close()
            self.database.close()

    def _start_over(self) -> None:
        self._loaded.clear()
        self._published, self._checked_generation = {}, None
        self._position = self._weight = 0

    def _unload(self, name: str) -> Namespace | None:
        if space := self._loaded.pop(name, None):
            self._weight -= len(space.entries) + _NAMESPACE_WEIGHT
        return space

    def _in_force(self, published: dict[int, Policy]) -> Policy:
        return next(reversed(published.values()), self._own_policy)

    def _published_by(self, position: int) -> dict[int, Policy]:
        """The policies that were published and not undone, oldest first."""
        published = dict(self._published)
        for page in events.pages(self.database, events.STORE_WIDE, self._position, position):
            for event in page:
                if event.kind is Kind.POLICY:
                    published[event.seq] = stricter(
                        Policy.model_validate(json.loads(event.body)["policy"]), self._own_policy
                    )
                elif event.kind is Kind.UNDO:
                    published.pop(event.subject or 0, None)
        return published

    def _notice_changes(self) -> None:
        position, generation = events.position_and_generation(self.database)
        if generation != self._generation or position < self._position:  # Reindexed, or restored from a backup.
            self._start_over()
            self._generation = generation
            self._forget_erased(position)
        if position == self._position:
            return
        if (self._position or self._loaded) and (erased := events.subjects(self.database, Kind.ERASE, self._position)):
            # Rebuilt, not patched: the erased words must leave this process's memory too.
            for name, space in list(self._loaded.items()):
                if any(seq in space.by_seq or seq in space.grants.overrules for seq in erased) or None in erased:
                    self._unload(name)
            self._forget_erased(position)
        self._published, self._position = self._published_by(position), position

    def forget_cached_text(self) -> None:
        forget_words()
        self.documents.forget()
        for preset in ("default", "multilingual"):
            reader_for(preset).phrase_vector.cache_clear()

    def _forget_erased(self, position: int) -> None:
        self._erased_at = position
        self.forget_cached_text()
        self.vectors.notice_erasure()

    def _caught_up(self, name: str) -> Namespace:
        if (space := self._loaded.get(name)) and space.position == self._position:
            self._loaded.move_to_end(name)
            return space
        # Out of the cache while it changes, so that a failure half-way cannot leave it half-built.
        space = self._unload(name) or Namespace(name, self.vectors.new_index(name, self._generation))
        fill(space, self._source, self._position, self._generation)
        if space.linked_at != self._erased_at:
            space.link_erased(events.erased_links(self.database))
        space.position, space.linked_at = self._position, self._erased_at
        self._loaded[name] = space
        self._weight += len(space.entries) + _NAMESPACE_WEIGHT
        return space


def _cache_limit() -> int:
    limit = os.environ.get("MEMGUARD_CACHED_MEMORIES") or str(_CACHED_MEMORIES)
    if not limit.isdecimal():
        raise InputError("MEMGUARD_CACHED_MEMORIES must be a whole number.")
    return int(limit)


def _own_key(database: Database) -> bytes:
    if "key" not in settings.read(database):
        with database.write() as transaction:
            settings.put_if_absent(transaction, {"key": secrets.token_hex(32)})
    return bytes.fromhex(settings.read(database)["key"])
