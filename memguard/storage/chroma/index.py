"""A namespace's vector index in Chroma.

Chroma only proposes candidates. Their scores come from the ledger's vectors, so a stale or damaged index can cost
recall, but cannot bring back an erased memory or raise an unrelated one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from memguard.arrays import Growing
from memguard.models import Vectors
from memguard.storage.chroma.clients import DamageError
from memguard.storage.chroma.mirror import Mirror, all_ids, batches, parse_id
from memguard.storage.vectors import VectorIndex, Wanted, cosines

_NEIGHBOURS = 100
_MOST_NEIGHBOURS = 4_000
_WORD_MATCHES = 64
_FEW_VISIBLE = 2_000
_TOLERANCE = 0.01


class ChromaIndex(VectorIndex):
    def __init__(self, mirror: Mirror, namespace: str, generation: str) -> None:
        super().__init__()
        self._mirror = mirror
        self._generation = generation
        self._name = mirror.collection_name(namespace, generation)
        self._seqs = Growing(np.int64)
        self._sum: Any = 0.0
        self._collection: Any = None
        self._epoch = -1
        self._sent = 0
        """The slots before this one are known to be in Chroma."""

    def catch_up(self) -> None:
        self._mirror.finish_erasures()
        self._mirror.healing(self._send_missing, self._name)

    def _add(self, seqs: Sequence[int], rows: Vectors) -> None:
        self._seqs.extend(seqs)
        self._sum = self._sum + rows.sum(axis=0, dtype=np.float64)

    def _row_scores(self, query: Vectors, wanted: Wanted | None) -> Vectors:
        self._mirror.finish_erasures()
        exact = self._mirror.healing(lambda: self._search(query, wanted), self._name)
        scores = np.full(self._row_count, self._sum @ query / self._row_count, dtype=np.float32)
        first_rows = self._first_row.view[np.searchsorted(self._seqs.view, list(exact))]
        for row, own in zip(first_rows.tolist(), exact.values(), strict=True):
            scores[row : row + len(own)] = own
        return scores

    def _search(self, query: Vectors, wanted: Wanted | None) -> dict[int, Vectors]:
        """The cosines of the chunks of each memory that may matter, by its ledger position."""
        self._send_missing()
        count, besides = self._plan(wanted)
        answer = self._collection.query(query[None], n_results=count, include=["distances"])
        if len(answer["ids"][0]) < count // 2:
            self._epoch = -1  # Vectors are missing, so compare with the ledger again.
            self._send_missing()
            answer = self._collection.query(query[None], n_results=count, include=["distances"])
        hits = [parse_id(one) for one in answer["ids"][0]]
        exact = {seq: cosines(rows, query) for seq, rows in self._stored({*(seq for seq, _ in hits), *besides}).items()}
        for (seq, chunk), distance in zip(hits, answer["distances"][0], strict=True):
            if seq in exact and not (chunk < len(exact[seq]) and abs(1 - distance - exact[seq][chunk]) < _TOLERANCE):
                raise DamageError("Chroma's vectors differ from the ledger's. Run `memguard reindex`.")
        return exact

    def _plan(self, wanted: Wanted | None) -> tuple[int, list[int]]:
        """How many neighbours to ask for, and which memories to score whatever Chroma says."""
        if wanted is None:
            return min(_NEIGHBOURS, self._row_count), []
        count, slots = max(_NEIGHBOURS, 2 * wanted.count), np.flatnonzero(wanted.visible)
        # Chroma knows nothing of audiences or times, and its neighbours may all be hidden ones.
        if len(slots) > _FEW_VISIBLE or 2 * len(slots) > len(self._seqs):
            count = count * len(self._seqs) // len(slots)
            slots = slots[wanted.lexical[slots] > 0]
            if len(slots) > (most := max(_WORD_MATCHES, wanted.count)):
                slots = slots[np.argpartition(-wanted.lexical[slots], most)[:most]]
        return min(count, _MOST_NEIGHBOURS, self._row_count), self._seqs.view[slots].tolist()

    def _send_missing(self) -> None:
        client = self._mirror.client
        if self._epoch == client.epoch and self._sent == len(self._seqs):
            return
        starts = np.append(self._first_row.view, self._row_count)
        if self._epoch != (epoch := client.epoch):
            self._collection, self._sent = client.collection(self._name), 0
            self._mirror.enrol()
            held = set(all_ids(self._collection))
            known = set(self._seqs.view.tolist())
            self._remove_erased([one for one in held if parse_id(one)[0] not in known])
            self._epoch = epoch
        else:
            held = None
        for slots in batches(range(self._sent, len(self._seqs))):
            seqs = self._seqs.view
            ids = [f"{seqs[slot]}.{chunk}" for slot in slots for chunk in range(starts[slot + 1] - starts[slot])]
            for batch in batches(ids):
                # Another worker has usually sent them already.
                there = set(self._collection.get(batch, include=[])["ids"]) if held is None else held
                self._send([one for one in batch if one not in there])
            self._sent = slots[-1] + 1
        client.used(self._collection)

    def _send(self, ids: list[str]) -> None:
        stored = self._stored(seq for seq, _ in map(parse_id, ids))
        rows = {one: stored[seq][chunk] for one in ids for seq, chunk in [parse_id(one)] if seq in stored}
        if rows:
            self._collection.add(list(rows), np.stack(list(rows.values())))
            self._remove_erased(list(rows))  # Another worker may have erased one since it was read.

    def _remove_erased(self, ids: list[str]) -> None:
        gone = {parse_id(one)[0] for one in ids}
        for batch in batches(list(gone)):
            query = f"SELECT seq FROM derived WHERE seq IN ({', '.join(map(str, batch))})"  # noqa: S608  # integers
            gone -= {seq for (seq,) in self._mirror.database.read(query)}
        if gone:
            self._mirror.remove(self._collection, [one for one in ids if parse_id(one)[0] in gone])

    def _stored(self, seqs: Iterable[int]) -> dict[int, Vectors]:
        """The ledger's vectors of those memories that this index knows, unless erased or embedded anew since."""
        asked, known = np.fromiter(set(seqs), dtype=np.int64), self._seqs.view
        asked = asked[known[np.minimum(np.searchsorted(known, asked), len(known) - 1)] == asked]
        if not len(asked):
            return {}
        rows = self._mirror.database.read(
            f"""SELECT seq, chunk_vectors FROM derived WHERE seq IN ({", ".join(map(str, asked.tolist()))})
                AND coalesce((SELECT value FROM settings WHERE name = 'generation'), '') = ?""",  # noqa: S608  # integers
            [self._generation],
        )
        return {seq: np.frombuffer(blob, "<f2").reshape(-1, len(self._sum)).astype(np.float32) for seq, blob in rows}
