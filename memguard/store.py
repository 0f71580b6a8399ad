"""An open store: its database, its models, and the namespaces that are loaded."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from memguard import expressions
from memguard.errors import NotFoundError
from memguard.forking import ForkSafeLock, Rank
from memguard.giving_way import standing_aside
from memguard.index import embedder_check
from memguard.index.documents import DocumentReader
from memguard.index.entry import Entry
from memguard.index.loading import Source, fill, pack
from memguard.index.masker import Masker
from memguard.index.namespace import Namespace
from memguard.index.view import ONLOOKER, View
from memguard.literals.matching import forget_literals
from memguard.loaded import Budget, Loaded, Slot
from memguard.memory import Caller
from memguard.models import Lazy
from memguard.policy import Policy
from memguard.reading.embedding import Embedder, EmbeddingsLike, choose_embedder
from memguard.reading.reader import Reader, reader_for
from memguard.reading.value_shapes import value_like_words
from memguard.request import Request
from memguard.storage import events, settings
from memguard.storage.database import Database, Transaction
from memguard.storage.erasure_notices import Erasures
from memguard.storage.events import Event, Kind
from memguard.storage.location import Location, is_postgres, open_database
from memguard.storage.vector_indexes import VectorIndexes, check_choice
from memguard.stricter_policy import stricter
from memguard.validation import checked_id, checked_reason
from memguard.words import forget_words

_OPENS_NOTHING = Policy()


class Store:
    def __init__(
        self, database: Database, embedder: Embedder, reader: Reader, vectors: str | None, own_policy: Policy
    ) -> None:
        self.database = database
        self.embedder = embedder
        self.reader = reader
        self.documents = DocumentReader(reader)
        self.key = _own_key(database)
        """A random secret of this store, for digests of text that leave it."""
        self.probe = Lazy(lambda: embedder.embed_query(embedder_check.PROBE))
        self._source = Source(database, embedder, reader, self.key)
        self._own_policy = own_policy
        self._checked_generation: str | None = None
        self._loaded = Loaded(Budget.from_environment())
        self._noticing = ForkSafeLock(Rank.LEDGER)
        """Held while the ledger is asked what is new, and never while a namespace loads or a model runs."""
        self._published: dict[int, Policy] = {}
        self._head: str | None = None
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
        with self._noticing:
            self._notice_changes()
            return self._in_force(self._published)

    def policy(self) -> Policy:
        """The policy in force, without changing what is loaded."""
        with self._noticing:
            news = events.store_wide(self.database, self._loaded.position)
            return self._in_force(self._published_with(self._published, news))

    @contextmanager
    def locked(self, names: Sequence[str], *, fresh: bool = True, passing: bool = False) -> Iterator[list[Namespace]]:
        """The named namespaces, caught up with every write that any process has finished. No other is locked.

        Never call it inside a transaction. Inside itself, it can give only the namespaces that are locked already.

        Args:
            names: In any order.
            fresh: A call that has just caught up passes False, and spares the database the question.
            passing: For a sweep over all namespaces: what it loads takes the room of no other.
        """
        loaded = self._loaded
        if (outer := loaded.held.spaces) is not None:
            if not outer.keys() >= set(names):
                raise RuntimeError("Lock all namespaces in one call, or two threads could wait for each other.")
            yield [outer[name] for name in names]
            return
        if fresh:
            self.catch_up()
        slots, held = loaded.reserve(names, passing=passing), []
        drops = sum(slot.drops for slot in slots)
        try:
            for slot in slots if len(slots) > 1 else ():
                if slot.space is None or slot.space.position != loaded.position:
                    self._load_alone(slot)
            for slot in slots:
                slot.acquire()
                held.append(slot)
            loaded.held.spaces = spaces = loaded.caught_up(slots, self._caught_up)
            yield [spaces[name] for name in names]
        finally:
            loaded.held.spaces = None
            if sum(slot.drops for slot in slots) != drops:  # It may have put erased words back in the caches.
                self.forget_cached_text(set(names).__contains__)
            for slot in held:
                slot.lock.inner.release()
            loaded.release(slots)

    @contextmanager
    def keeping(self, names: Sequence[str]) -> Iterator[None]:
        """Locks nothing, but lets no other namespace take the room of these between the steps of a decision."""
        slots = self._loaded.reserve(names, passing=False)
        try:
            yield
        finally:
            self._loaded.release(slots)

    @contextmanager
    def view(
        self, names: Sequence[str], policy: Policy = _OPENS_NOTHING, caller: Caller = ONLOOKER, *, passing: bool = False
    ) -> Iterator[View]:
        """By default, as someone with no role sees the namespaces now."""
        with self.locked(names, passing=passing) as spaces:
            yield View.of(spaces, (), self.reader, policy, caller, datetime.now(UTC), self._position_of(spaces))

    @contextmanager
    def view_for(self, request: Request, policy: Policy, documents: Sequence[Entry]) -> Iterator[View]:
        """As of the last `catch_up`."""
        with self.locked(request.namespaces, fresh=False) as spaces:
            if request.kind == "recall" and any(space.entries for space in spaces):
                self.check_embedder()  # Again, since another thread may have noticed a reindex.
            position = self._position_of(spaces)
            yield View.of(spaces, documents, self.reader, policy, request.caller, request.now, position)

    def entry(self, memory_id: str, namespace: str) -> Entry:
        memory_id = checked_id(memory_id, "memory_id")
        with self.locked([namespace]) as [space]:
            if entry := space.by_id.get(memory_id):
                return entry
        raise NotFoundError(f"No memory {memory_id!r} is in the namespace {namespace!r}. Check both names.")

    def pack(self, namespace: str, seqs: Sequence[int]) -> None:
        self.catch_up()
        generation = self._loaded.generation  # Read first: a pack of old readings must never get a newer stamp.
        with self.locked([namespace], fresh=False) as [space]:
            pack(space, self._source, seqs, generation)

    def masked_reason(self, namespaces: Sequence[str] | None, reason: str) -> str:
        """Auditors see the reason for a change, so it is masked as a request in those namespaces is.

        It loses the values of every namespace if it has a word that looks like one, or if `namespaces` is None, which
        is for a change to the whole store. That loads them all, which a tenant's everyday reasons must not do.
        """
        if not (reason := checked_reason(reason)):
            return reason
        private = self.reader.private_words(reason)
        everywhere = namespaces is None or any(value_like_words(reason, 0, len(reason)))
        for name in events.namespaces(self.database) if everywhere else ():
            with self.view([name], passing=True) as view:
                private += Masker(view).stored_in(reason)
        with self.view(namespaces or ()) as view:
            return Masker(view).for_record(reason, private)

    def model_settings(self) -> dict[str, str]:
        """What a store remembers of its models, so that it can be opened without naming them again."""
        return {**embedder_check.describe(self.embedder, self.probe()), "preset": self.reader.encoder.folder.name}

    def check_embedder(self) -> None:
        """Raises StoreError if another embedder wrote the store. The first call runs a model."""
        if self._checked_generation != (generation := self._loaded.generation):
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

    def cached(self) -> tuple[int, int]:
        """How many namespaces and memories this process holds."""
        return self._loaded.counts()

    def holds(self, namespace: str) -> bool:
        """Whether it is loaded in this process."""
        return namespace in self._loaded

    def cached_bytes(self) -> int:
        """An estimate of what they take."""
        return self._loaded.size

    def let_go_of(self, namespaces: Collection[str]) -> None:
        """After an erasure in them commits: unloads them, and waits for the threads that are still reading them."""
        self.catch_up()
        self._loaded.wait_for(namespaces.__contains__)

    def forget_cached_text(self, erased_in: Callable[[str], bool]) -> None:
        """What the models made of other namespaces' texts stays. The rest is quick to redo, and has no one owner."""
        forget_words()
        forget_literals()
        expressions.forget()
        self.documents.forget(erased_in)
        for preset in ("default", "multilingual"):
            reader_for(preset).phrases.forget(erased_in)

    def close(self) -> None:
        self._loaded.wait_for(_every)
        with self._noticing:
            self.vectors.close()
            self.database.close()
            self._loaded.advance(self._loaded.position, self._loaded.generation, _every)

    def _in_force(self, published: dict[int, Policy]) -> Policy:
        return next(reversed(published.values()), self._own_policy)

    def _published_with(self, earlier: dict[int, Policy], news: Sequence[Event]) -> dict[int, Policy]:
        """The policies that were published and not undone, oldest first."""
        published = dict(earlier)
        for event in news:
            if event.kind is Kind.POLICY:
                policy = Policy.model_validate(json.loads(event.body)["policy"])
                published[event.seq] = stricter(policy, self._own_policy)
            elif event.kind is Kind.UNDO:
                published.pop(event.subject or 0, None)
        return published

    def _notice_changes(self) -> None:
        loaded = self._loaded
        position, head, known, generation = events.state(self.database, loaded.position)
        # Reindexed, or what was loaded is not this ledger's past: after a restore, or a failover that lost writes.
        anew = generation != loaded.generation or known != self._head
        if position == loaded.position and not anew:
            return
        news = events.store_wide(self.database, 0 if anew else loaded.position, position)
        erasures, published = Erasures(self.key, news), self._published_with({} if anew else self._published, news)
        # In one step, for the threads that are deciding. What changed is rebuilt, not patched: the erased words must
        # leave this process's memory too.
        loaded.advance(position, generation, _every if anew else erasures.changed if erasures else None)
        self._published, self._head = published, head
        if anew:
            self._checked_generation = None
        if anew or erasures:
            self.forget_cached_text(_every if anew else erasures.reached)
            self.vectors.notice_erasure()

    def _position_of(self, spaces: Sequence[Namespace]) -> int:
        return spaces[0].position if spaces else self._loaded.position

    def _load_alone(self, slot: Slot) -> None:
        """So that a namespace which many tenants share is not held while one tenant's own is loading."""
        slot.acquire()
        try:
            self._loaded.caught_up([slot], self._caught_up)
        finally:
            slot.lock.inner.release()

    def _caught_up(self, name: str, loaded: Namespace | None, position: int, generation: str) -> Namespace:
        space = loaded or Namespace(name, self.vectors.new_index(name, generation))
        with standing_aside():
            fill(space, self._source, position, generation)
        if loaded is None:  # An erasure that adds a link also unloads its namespace.
            space.link_erased(events.erased_links(self.database))
        space.position = position
        return space


def _every(_namespace: str) -> bool:
    return True


def _own_key(database: Database) -> bytes:
    if "key" not in settings.read(database):
        with database.write() as transaction:
            settings.put_if_absent(transaction, {"key": secrets.token_hex(32)})
    return bytes.fromhex(settings.read(database)["key"])
