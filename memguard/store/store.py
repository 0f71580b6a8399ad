"""An open store: its database, its models, and the namespaces that are loaded."""

from __future__ import annotations

import json
import os
import secrets
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from memguard.errors import InputError, MemGuardError, NotFoundError, StoreError
from memguard.forking import ForkSafeLock, Rank
from memguard.index.entry import Entry
from memguard.index.grants import Overrule, Verification
from memguard.index.namespace import Namespace
from memguard.ledger import events
from memguard.ledger.database import Database, Transaction
from memguard.ledger.events import Derived, Event, Kind
from memguard.memory import Memory
from memguard.models import across_cores
from memguard.policy import Policy
from memguard.reading.reader import Reader
from memguard.retrieval.embedding import Embedder
from memguard.store.collecting import collector_paused
from memguard.store.deriving import entry_from, with_reading
from memguard.store.vectors import VectorIndexes
from memguard.words import forget_words

_CACHED_MEMORIES = 200_000
_NAMESPACE_WEIGHT = 2  # An empty namespace takes about as much memory as this many entries.
_STATE = "SELECT (SELECT max(seq) FROM events), (SELECT value FROM settings WHERE name = 'generation')"


def _cache_limit() -> int:
    limit = os.environ.get("MEMGUARD_CACHED_MEMORIES") or str(_CACHED_MEMORIES)
    if not limit.isdecimal():
        raise InputError("MEMGUARD_CACHED_MEMORIES must be a whole number.")
    return int(limit)


def model_settings(embedder: Embedder, width: int, reader: Reader) -> dict[str, str]:
    """What a store remembers of its models, so that it can be opened without naming them again."""
    return {
        "embedder": embedder.name,
        "embedder_loads_by_name": "yes" if embedder.loads_by_name else "no",
        "width": str(width),
        "preset": reader.encoder.folder.name,
    }


def _own_key(database: Database) -> bytes:
    if "key" not in events.settings(database):
        with database.write() as transaction:
            transaction.run("INSERT INTO settings VALUES ('key', ?) ON CONFLICT DO NOTHING", [secrets.token_hex(32)])
    return bytes.fromhex(events.settings(database)["key"])


class Store:
    def __init__(self, database: Database, embedder: Embedder, reader: Reader, vectors: str | None = None) -> None:
        self.database = database
        self.embedder = embedder
        self.reader = reader
        self.lock = ForkSafeLock(Rank.STORE)
        """Held while loaded namespaces are read or changed. Never take it inside a transaction."""
        self.key = _own_key(database)
        """A random secret of this store, for digests of text that leave it."""
        self.position = 0
        self.erased_at = 0
        """The position at which an erasure was last noticed. Caches outside the store watch it."""
        self._generation = ""
        """Changes with every reindex."""
        self._cache_limit = _cache_limit()
        self._weight = 0
        self._loaded: OrderedDict[str, Namespace] = OrderedDict()
        self._policies: dict[int, Policy] = {}
        self._settings: dict[str, str] = {}
        self.vectors = VectorIndexes(database, self.key, vectors)

    @contextmanager
    def reading(self, names: Sequence[str], *, again: bool = False) -> Iterator[list[Namespace]]:
        """The named namespaces, caught up with every write that any process has finished.

        A call that has just read them says `again`, and spares the database the question.
        """
        with self.lock:
            if not again or not self.position:  # Another thread may have started over, and then failed.
                self._notice_changes()
            spaces = [self._caught_up(name) for name in names]
            # The named ones were used last, and stay even if they alone are over the limit.
            while names and self._weight > self._cache_limit and len(self._loaded) > len(names):
                self._unload(next(iter(self._loaded)))
            yield spaces

    def catch_up(self) -> None:
        with self.lock:
            self._notice_changes()

    def entry(self, memory_id: str, namespace: str) -> Entry:
        with self.reading([namespace]) as [space]:
            if entry := space.by_id.get(memory_id):
                return entry
        raise NotFoundError(f"No memory {memory_id!r} is in the namespace {namespace!r}. Check both names.")

    def published_policy(self) -> Policy | None:
        """The newest policy that was published to the store and not undone."""
        with self.lock:
            self._notice_changes()
            return next(reversed(self._policies.values()), None)

    def check_embedder(self, width: int, transaction: Transaction | None = None) -> None:
        """Vectors of two embedders never mix. The first write, which passes its transaction, fixes the choice."""
        settings = self._settings
        if transaction is not None or not settings:
            settings = events.settings(transaction or self.database)
        if "embedder" not in settings:
            if transaction is not None:
                chosen = model_settings(self.embedder, width, self.reader)
                transaction.run_many("INSERT INTO settings VALUES (?, ?)", chosen.items())
        elif (settings["embedder"], settings["width"]) != (self.embedder.name, str(width)):
            raise StoreError(
                f"This store's vectors come from {settings['embedder']} ({settings['width']} wide), "
                f"not {self.embedder.name} ({width}). Open it with that embedder, or run `memguard reindex`."
            )
        elif transaction is None:
            self._settings = settings  # Callers hold the lock, under which a reindex is noticed.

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
        self._policies.clear()
        self._settings = {}
        self.position = self._weight = 0

    def _unload(self, name: str) -> Namespace | None:
        if space := self._loaded.pop(name, None):
            self._weight -= len(space.entries) + _NAMESPACE_WEIGHT
        return space

    def _state(self) -> tuple[int, str]:
        [(position, generation)] = self.database.read(_STATE)
        return position or 0, generation or ""

    def _notice_changes(self) -> None:
        position, generation = self._state()
        if generation != self._generation or position < self.position:  # Reindexed, or restored from a backup.
            self._start_over()
            self._generation, self.erased_at = generation, position
            forget_words()
            self.vectors.notice_erasure()
        if position == self.position:
            return
        if self.position and (erased := events.subjects(self.database, Kind.ERASE, self.position)):
            # Rebuilt, not patched: the erased words must leave this process's memory too.
            for name, space in list(self._loaded.items()):
                if any(seq in space.by_seq or seq in space.grants.overrules for seq in erased) or None in erased:
                    self._unload(name)
            forget_words()
            self.erased_at = position
            self.vectors.notice_erasure()
        for page in events.pages(self.database, events.STORE_WIDE, self.position, position):
            for event in page:
                if event.kind is Kind.POLICY:
                    self._policies[event.seq] = Policy.model_validate(json.loads(event.body)["policy"])
                elif event.kind is Kind.UNDO:
                    self._policies.pop(event.subject or 0, None)
        self.position = position

    def _caught_up(self, name: str) -> Namespace:
        if (space := self._loaded.get(name)) and space.position == self.position:
            self._loaded.move_to_end(name)
            return space
        # Out of the cache while it changes, so that a failure half-way cannot leave it half-built.
        space = self._unload(name) or Namespace(name, self.vectors.new_index(name, self._generation))
        try:
            for page in events.pages(self.database, name, space.position, self.position):
                if page and self._state()[1] != self._generation:
                    raise StoreError("The store was reindexed during this call. Try again.")
                self._apply(space, page)
        except MemGuardError:
            raise
        except (ValueError, TypeError):
            raise StoreError(f"The namespace {name!r} holds a damaged record. Restore a backup.") from None
        space.position = self.position
        self._loaded[name] = space
        self._weight += len(space.entries) + _NAMESPACE_WEIGHT
        return space

    def _apply(self, space: Namespace, page: list[Event]) -> None:
        with collector_paused():
            added = [(event, Memory.model_validate_json(event.body)) for event in page if event.kind is Kind.ADD]
        derived = self._current_readings(added)
        with collector_paused():
            built = [entry_from(event, memory, own) for (event, memory), own in zip(added, derived, strict=True)]
            space.extend([entry for entry, _ in built], [vectors for _, vectors in built])
        for event in page:
            match event.kind:
                case Kind.RETRACT:
                    space.retract(event.subject or 0)
                case Kind.VERIFY:
                    space.grants.verifications[event.seq] = Verification(**json.loads(event.body), id=event.seq)
                case Kind.OVERRULE:
                    space.grants.overrules[event.seq] = Overrule(**json.loads(event.body), id=event.seq)
                case Kind.SPEND | Kind.UNDO:
                    space.grants.drop(event.subject or 0)

    def _current_readings(self, added: list[tuple[Event, Memory]]) -> list[Derived]:
        """Readings made by another version of the reader are redone and saved."""
        current = []
        for event, memory in added:
            if event.derived is None:
                raise StoreError(f"The memory {memory.id!r} has lost its vectors. Run `memguard reindex`.")
            current.append(event.derived)
        if old := [place for place, derived in enumerate(current) if derived.reader != self.reader.version]:
            redone = across_cores(lambda place: with_reading(current[place], added[place][1], self.reader), old)
            rows = []
            for place, derived in zip(old, redone, strict=True):
                current[place] = derived
                rows.append((derived.reader, derived.reading, derived.passage_vectors, added[place][0].seq))
            with self.database.write() as transaction:
                update = "UPDATE derived SET reader = ?, reading = ?, passage_vectors = ? WHERE seq = ?"
                transaction.run_many(update, rows)
        return current
