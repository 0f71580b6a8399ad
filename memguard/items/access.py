"""Reads and writes items. A read takes the same steps as a recall, except that it chooses its own evidence."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from memguard.admin.erasure import Receipt, erase_person
from memguard.committing import StaleError, commit
from memguard.errors import NotFoundError, StoreError
from memguard.evidence.analysis import analyse
from memguard.evidence.answers import rank_answers
from memguard.evidence.closest import closest_passages
from memguard.evidence.finding import find_evidence
from memguard.evidence.hit import Hit
from memguard.gate.inputs import Matches
from memguard.gate.text import MASK
from memguard.giving_way import deciding, standing_aside
from memguard.index.masker import Masker
from memguard.index.view import View
from memguard.items import changes, renewing
from memguard.items.changes import Change, Restore
from memguard.items.copying import Copied, as_memory
from memguard.items.fields import Value
from memguard.items.showing import Gate, ShownItem, as_shown, is_alias_of, shown_path
from memguard.items.versions import Path, Version, Versions, current, namespace_of, path_of
from memguard.memory import Caller, Memory, Trust
from memguard.models import Vectors
from memguard.recording import record
from memguard.request import Request
from memguard.rules.judge import Judge
from memguard.rules.matching import match_rules
from memguard.storage import events
from memguard.storage.erasure_notices import Erasures
from memguard.storage.retention import Retention
from memguard.storage.vectors import Wanted
from memguard.store import Store

Scope = Mapping[str, Any]
"""The `namespace` whose rules and values apply, and the `caller`, `thread` and `run`, as `recall` takes them."""
_Scored = tuple[Version, float | None]
_ATTEMPTS = 20


class Items:
    """JSON values under a path and a key. `langchain_memguard.GuardedStore` is the way to use them."""

    def __init__(self, store: Store, judge: Judge | None) -> None:
        self._store = store
        self._judge = judge
        self._versions = Versions(store)
        self._retention = Retention(store.database)

    def get(self, path: Path, key: str, scope: Scope, *, refresh: bool) -> ShownItem | None:
        """One item, gated and recorded. `refresh` restarts its time to live."""
        name = namespace_of(self._real_path(path))

        def choose(gate: Gate) -> list[_Scored]:
            version = current(self._history(gate.view, name, key), gate.view)
            return [(version, None)] if version else []

        found = self._read(f"get {key}", [name], scope, choose, by="key", refresh=refresh)
        return found[0] if found else None

    def search(
        self,
        prefix: Path,
        scope: Scope,
        *,
        query: str | None,
        where: Callable[[Value], bool] | None,
        prefilter: bool,
        page: slice,
        refresh: bool,
    ) -> list[ShownItem]:
        """A `page` of the items under a `prefix`, gated and recorded.

        `where` decides by what the caller may see. `prefilter` promises that masking never makes a value pass it, so
        that an item whose stored value fails need not be gated.
        """
        names = self._versions.namespaces(self._real_path(prefix))
        vector = None
        if query and names:
            self._store.check_embedder()
            vector = self._store.embedder.embed_query(query)

        def choose(gate: Gate) -> list[_Scored]:
            found = self._ordered(gate.view, names, vector, None if where else page.stop)
            if where and prefilter:
                found = (own for own in found if where(own[0].stored.value or {}))
            kept = (own for own in found if where is None or where(gate.rehearse(own[0]).value))
            return list(islice(kept, page.start, page.stop))

        return self._read(query or "list", names, scope, choose, by="query" if query else "place", refresh=refresh)

    def paths(self, prefix: Path, scope: Scope) -> Iterator[Path]:
        """Each path under a `prefix` that holds an item, in order, with withheld values masked."""
        for name in self._versions.namespaces(self._real_path(prefix)):
            request = self._request("list", [name], scope)
            with self._store.view(request.namespaces, self._store.catch_up(), request.caller) as view:
                path = any(self._versions.standing(view, name)) and shown_path(
                    self._store.key, name, Masker(view).for_model
                )
            if path:
                yield path

    def preview_copy(self, item: Copied) -> Memory | None:
        """The memory, not gated, that an import would store for an item. None where a later write stands."""
        scope = {"namespace": namespace_of(item.path), "caller": None, "thread": None, "run": None}
        return as_memory(item, self._writer(item.path, item.key, scope, item.trust))

    def write(self, wanted: Sequence[Change], scope: Scope, *, trust: Trust, restore: Restore) -> None:
        """Makes all of the changes or none. Raises InputError if one is not valid, or would lose or reveal a value."""
        for _ in range(_ATTEMPTS):
            drafts = (self._draft(change, scope, trust, restore) for change in wanted)
            if changes.append(self._store, [memory for memory in drafts if memory]):
                return
        raise StoreError("Other writers kept changing this item. Try again.")

    def erase(self, path: Path, key: str) -> Receipt:
        """Removes every version of an item for good. Raises NotFoundError if there is none."""
        name = namespace_of(self._real_path(path))
        with self._store.view([name]) as view:
            history = self._history(view, name, key)
        if not history:
            raise NotFoundError("Nothing is stored under that namespace and key. Check both.")
        stem = history[-1].stored.stem
        return erase_person(self._store, caller=None, speaker=None, matching=stem, namespace=name, confirm=True)

    def erased_since(self, position: int | None) -> tuple[Callable[[str], bool] | None, int]:
        """Which namespaces an erasure reached after a ledger `position`, if any did, and the position for next time."""
        now = events.position(self._store.database)
        moved = position is not None and position != now
        erasures = Erasures.since(self._store.database, self._store.key, position or 0) if moved else None
        return erasures.reached if erasures else None, now

    def _draft(self, change: Change, scope: Scope, trust: Trust, restore: Restore) -> Memory | None:
        writer = self._writer(change.path, change.key, scope, trust)
        return writer.draft(change, restore, lambda version: self._rehearsed(writer.request, version))

    def _writer(self, path: Path, key: str, scope: Scope, trust: Trust) -> changes.Writer:
        name = namespace_of(self._real_path(path))
        request = self._request(f"put {key}", [name], scope)
        with self._store.view(request.namespaces, self._store.policy(), request.caller) as view:
            history = list(self._history(view, name, key))
            standing = current(history, view)
        return changes.Writer(self._store, name, trust, request, history, standing)

    def _rehearsed(self, request: Request, version: Version) -> Value:
        """What `get` would show of a version, which need not be stored yet."""
        drafts = () if version.entry.seq else (version.entry,)
        clauses = analyse(replace(request, documents=(version.entry.memory,)), self._store, rerank=False).clauses
        with self._store.view_for(request, self._store.catch_up(), drafts) as view:
            return (
                Gate(request, renewing.across(view), clauses.result(), Matches(), self._store.key)
                .rehearse(version)
                .value
            )

    @deciding()
    def _read(
        self,
        text: str,
        names: Sequence[str],
        scope: Scope,
        choose: Callable[[Gate], list[_Scored]],
        *,
        by: str,
        refresh: bool,
    ) -> list[ShownItem]:
        """No item leaves here before its record is on disk."""
        store = self._store
        for _ in range(_ATTEMPTS):
            policy = store.catch_up()
            self._retention.tick(policy)
            request = self._request(text, names, scope)
            with self._gate(request, with_rules=by == "query") as (gate, provenance):
                chosen = choose(gate)
                due = renewing.due((version for version, _ in chosen if refresh), gate.view)
                evidence, matches, decision = gate.judge(secrets.token_hex(8), _as_hits(chosen, gate, by))
                shown = [
                    gate.show(version, own, decision, score)
                    for (version, score), own in zip(chosen, evidence, strict=True)
                ]
            if due:  # The decision must name the renewed versions, or verifying it would release nothing.
                for renewal in due:
                    renewing.append(store, renewal)
                refresh = False
                continue
            decision = as_shown(decision, shown)
            outcome = record(replace(request, k=len(chosen)), evidence, matches, decision, labels={}, **provenance)
            with suppress(StaleError):
                commit(store, outcome, gate.view.policy)
                return shown
        raise StoreError("Memories kept being erased during this read. Try again.")

    @contextmanager
    def _gate(self, request: Request, *, with_rules: bool) -> Iterator[tuple[Gate, dict[str, Any]]]:
        """The gate for a request, and what its record needs besides."""
        store, policy = self._store, self._store.policy()
        analysis = analyse(request, store, rerank=False)
        with store.view_for(request, policy, ()) as view:
            found = find_evidence(request, analysis, view)
            matches = match_rules(request, found, view) if with_rules else Matches()
            masked_request = Masker(view).for_record(request.text, found.private)
        if self._judge:  # A chat model is slow, so the store is not locked.
            with standing_aside():
                matches = self._judge.review(masked_request, matches, request.caller, policy)
        provenance = {
            "masked_request": masked_request,
            "policy": policy.version,
            "models": {"embedder": store.embedder.name, "reader": store.reader.version},
            "position": view.position,
        }
        with store.view_for(request, policy, ()) as view:
            yield Gate(request, renewing.across(view), found.clauses, matches, store.key), provenance

    def _request(self, text: str, names: Sequence[str], scope: Scope) -> Request:
        options = {"thread": scope["thread"], "run": scope["run"]}
        request = Request.checked("screen", text, scope["namespace"], Caller.of(scope["caller"]), **options)
        request = request.under(self._store.policy(), self._store.key).shifted(self._store.database.skew)
        return replace(request, namespaces=tuple(dict.fromkeys((*request.namespaces, *names))))

    def _ordered(self, view: View, names: Sequence[str], vector: Vectors | None, most: int | None) -> Iterator[_Scored]:
        """Closest to the `vector` first, and then those that have no score."""
        if vector is None:
            return ((version, None) for name in names for version in self._versions.standing(view, name))
        scored: list[_Scored] = []
        for name in names:
            space, versions = view.spaces[name], list(self._versions.standing(view, name))
            ranked = np.zeros(len(space.entries), dtype=np.bool_)
            ranked[[version.entry.slot for version in versions if version.stored.ranked]] = True
            if versions:
                wanted = Wanted(most or len(versions), np.zeros(len(ranked), dtype=np.float32), ranked)
                scores = space.dense.scores(vector, wanted)[0]
                scored += [(v, round(float(scores[v.entry.slot]), 4) if v.stored.ranked else None) for v in versions]
        return iter(sorted(scored, key=lambda own: np.inf if own[1] is None else -own[1]))

    def _history(self, view: View, namespace: str, key: str) -> Sequence[Version]:
        by_key = self._versions.by_key(view.spaces[namespace])
        if MASK in key:
            key = next((real for real in by_key if is_alias_of(self._store.key, real, key)), key)
        return by_key.get(key, ())

    def _real_path(self, path: Path) -> Path:
        """The path for which one with masked labels stands."""
        namespace_of(path)
        if not any(MASK in label for label in path):
            return path
        for real in (path_of(name)[: len(path)] for name in self._versions.namespaces(())):
            pairs = zip(real, path, strict=False)
            if len(real) == len(path) and all(a == b or is_alias_of(self._store.key, a, b) for a, b in pairs):
                return real
        return path


def _as_hits(chosen: Sequence[_Scored], gate: Gate, by: str) -> list[Hit]:
    """Only an item that was asked for, by its key or in words, can hold up the read or use up a verification."""
    hits = [Hit(version.entry, dense=score or 0.0, answers=float(by == "key")) for version, score in chosen]
    if by != "query" or not (hits and gate.clauses):
        return hits
    ranked = rank_answers(hits, closest_passages(hits, gate.clauses[0]), gate.clauses[0], gate.view)
    answers = {hit.entry: hit.answers for hit in ranked}
    return [hit.answering(answers[hit.entry]) for hit in hits]
