"""An open store: its database, its models, and the namespaces that are loaded."""

from __future__ import annotations

import json
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from memguard.errors import MemGuardError, NotFoundError, StoreError
from memguard.index.dense import ExactIndex, VectorIndex
from memguard.index.entry import Entry
from memguard.index.grants import Overrule, Verification
from memguard.index.namespace import Namespace
from memguard.ledger import events
from memguard.ledger.database import Database, Transaction
from memguard.ledger.events import Derived, Event, Kind
from memguard.memory import Memory
from memguard.policy import Policy
from memguard.reading.reader import Reader
from memguard.retrieval.embedding import Embedder
from memguard.store.deriving import entry_from, with_reading
from memguard.words import forget_words

_MOST_NAMESPACES = 256


def _own_key(database: Database) -> bytes:
    if "key" not in events.settings(database):
        with database.write() as transaction:
            transaction.run("INSERT INTO settings VALUES ('key', ?) ON CONFLICT DO NOTHING", [secrets.token_hex(32)])
    return bytes.fromhex(events.settings(database)["key"])


class Store:
    def __init__(
        self,
        database: Database,
        embedder: Embedder,
        reader: Reader,
        new_index: Callable[[str], VectorIndex] = lambda _: ExactIndex(),
    ) -> None:
        self.database = database
        self.embedder = embedder
        self.reader = reader
        self.lock = threading.RLock()
        """Held while loaded namespaces are read or changed."""
        self.key = _own_key(database)
        """A random secret of this store, for digests of text that leave it."""
        self.position = 0
        self.erased_at = 0
        """The position at which an erasure was last noticed. Caches outside the store watch it."""
        self._new_index = new_index
        self._loaded: OrderedDict[str, Namespace] = OrderedDict()
        self._policies: dict[int, Policy] = {}
        self._settings: dict[str, str] = {}

    @contextmanager
    def reading(self, names: Sequence[str]) -> Iterator[list[Namespace]]:
        """The named namespaces, caught up with every write that any process has finished."""
        with self.lock:
            self._notice_changes()
            yield [self._caught_up(name) for name in names]

    def entry(self, memory_id: str, namespace: str) -> Entry:
        with self.reading([namespace]) as [space]:
            if entry := space.by_id.get(memory_id):
                return entry
        raise NotFoundError(f"No memory {memory_id!r} is in the namespace {namespace!r}. Check both names.")

    def published_policy(self) -> Policy | None:
        """The newest policy that was published to the store and not undone."""
        with self.reading([]):
            return next(reversed(self._policies.values()), None)

    def check_embedder(self, width: int, transaction: Transaction | None = None) -> None:
        """Vectors of two embedders never mix. The first write, which passes its transaction, fixes the choice."""
        ours = {"embedder": self.embedder.name, "width": str(width)}
        if transaction is not None or not self._settings:
            self._settings = events.settings(transaction or self.database)
        if "embedder" not in self._settings:
            if transaction is not None:
                chosen = {**ours, "preset": self.reader.encoder.folder.name}
                transaction.run_many("INSERT INTO settings VALUES (?, ?)", chosen.items())
            self._settings = {}
        elif any(self._settings[name] != value for name, value in ours.items()):
            raise StoreError(
                f"This store's vectors come from {self._settings['embedder']} ({self._settings['width']} wide), "
                f"not {self.embedder.name} ({width}). Open it with that embedder, or run `memguard reindex`."
            )

    def close(self) -> None:
        with self.lock:
            self._loaded.clear()
            self.database.close()

    def _notice_changes(self) -> None:
        position = events.position(self.database)
        if position == self.position:
            return
        if self.position and (erased := events.subjects(self.database, Kind.ERASE, self.position)):
            # Rebuilt, not patched: the erased words must leave this process's memory too.
            for name, space in list(self._loaded.items()):
                if any(seq in space.by_seq or seq in space.grants.overrules for seq in erased) or None in erased:
                    del self._loaded[name]
            forget_words()
            self.erased_at = position
        for page in events.pages(self.database, events.STORE_WIDE, self.position, position):
            for event in page:
                if event.kind is Kind.POLICY:
                    self._policies[event.seq] = Policy.model_validate(json.loads(event.body)["policy"])
                elif event.kind is Kind.UNDO:
                    self._policies.pop(event.subject or 0, None)
        self.position = position

    def _caught_up(self, name: str) -> Namespace:
        # Out of the cache while it changes, so that a failure half-way cannot leave it half-built.
        space = self._loaded.pop(name, None) or Namespace(name, self._new_index(name))
        try:
            for page in events.pages(self.database, name, space.position, self.position):
                self._apply(space, page)
        except MemGuardError:
            raise
        except ValueError:
            raise StoreError(f"The namespace {name!r} holds a damaged record. Restore a backup.") from None
        space.position = self.position
        self._loaded[name] = space
        while len(self._loaded) > _MOST_NAMESPACES:
            self._loaded.popitem(last=False)
        return space

    def _apply(self, space: Namespace, page: list[Event]) -> None:
        added = [(event, Memory.model_validate_json(event.body)) for event in page if event.kind is Kind.ADD]
        derived = self._current_readings(added)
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
        current, redone = [], []
        for event, memory in added:
            if (derived := event.derived) is None:
                raise StoreError(f"The memory {memory.id!r} has lost its vectors. Run `memguard reindex`.")
            if derived.reader != self.reader.version:
                derived = with_reading(derived, memory, self.reader)
                redone.append((derived.reader, derived.reading, derived.passage_vectors, event.seq))
            current.append(derived)
        if redone:
            with self.database.write() as transaction:
                update = "UPDATE derived SET reader = ?, reading = ?, passage_vectors = ? WHERE seq = ?"
                transaction.run_many(update, redone)
        return current
