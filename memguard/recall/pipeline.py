"""Runs one turn: both lanes, the gate, and the audit record."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from memguard import limits
from memguard.audit import log
from memguard.audit.record import Record
from memguard.audit.retention import Retention
from memguard.decision import Decision
from memguard.errors import StoreError
from memguard.gate.decide import decide
from memguard.gate.inputs import Candidate, Signals, Situation
from memguard.gate.rulings import is_close_call, shown_rule
from memguard.index.namespace import Namespace
from memguard.index.rules import RuleIndex
from memguard.index.values import KnownValues
from memguard.memory import Action, Caller
from memguard.models import Vectors
from memguard.policy import Policy
from memguard.reading.request import Clause, RequestReading
from memguard.reading.types import overruled
from memguard.recall import recording
from memguard.recall.documents import DocumentReader
from memguard.recall.masking import Masker
from memguard.recall.turn import Turn
from memguard.retrieval.answering import closest_notes, mark_conflicts, rank_answers
from memguard.retrieval.asking import Asked, read_question
from memguard.retrieval.evidence import find_evidence
from memguard.retrieval.judge import Judge
from memguard.retrieval.query import Found, Query
from memguard.retrieval.repeats import fold_repeats
from memguard.retrieval.rerank import rerank, second_opinions
from memguard.retrieval.rule_lane import Lane, RuleLane, mark_guarded
from memguard.retrieval.timeline import Timeline
from memguard.store import erasure, history
from memguard.store.store import Store

_ATTEMPTS = 20
_MOST_JUDGED = 3


@dataclass
class _Work:
    """What one attempt at a turn has gathered so far."""

    turn: Turn
    query: Query
    asked: Asked
    pending: RequestReading | None = None
    clauses: list[Clause] = field(default_factory=list)
    vector: Vectors | None = None
    opinions: dict[int, float] = field(default_factory=dict)
    documents: list[Found] = field(default_factory=list)
    evidence: list[Found] = field(default_factory=list)
    rules: list[Found] = field(default_factory=list)
    verifications: dict[Found, int] = field(default_factory=dict)
    unrecordable: set[tuple[str, str]] = field(default_factory=set)
    masked_request: str = ""
    position: int = 0
    milliseconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.milliseconds[step] = round((time.perf_counter() - started) * 1e3, 2)


class Pipeline:
    def __init__(self, store: Store, judge: Judge | None, *, rerank: bool) -> None:
        self._store = store
        self._judge = judge
        self._rerank = rerank
        self._documents = DocumentReader(store.reader)
        self._example_vector = lru_cache(maxsize=8_192)(lambda text: store.reader.encoder.encode([text])[0].vector)
        self._rule_lane = RuleLane(store.reader, self._example_vector)
        self._retention = Retention(store.database)
        self._erased_at = 0
        erasure.tell_of_erasures(store, self._forget)

    def run(self, turn: Turn, policy: Policy) -> Decision:
        """The store must just have caught up, as it has when `policy` was read from it."""
        self._retention.tick(policy)
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(turn, policy)
            except recording.StaleError:
                self._store.catch_up()
        raise StoreError("Memories kept being erased during this recall. Try again.")

    def record_reply(self, decision_id: str, reply: str, policy: Policy) -> None:
        turn = log.find(self._store.database, decision_id)
        now = datetime.now(UTC)
        with self._store.reading(turn.namespaces) as spaces:
            masker = Masker([(space, space.values) for space in spaces], policy, Caller(), now)
            said = masker.for_record(reply[: limits.TEXT_CHARACTERS].encode(errors="replace").decode())
        with self._store.database.write() as transaction:
            log.find(transaction, decision_id)  # Raises if the turn was erased meanwhile.
            log.append(transaction, recording.reply_record(turn, said, now))

    def rehearse(self, turn: Turn, policy: Policy) -> Decision:
        """What a turn would decide today. Nothing is recorded or used up, so it must never reach a model."""
        self._store.catch_up()
        return self._decide(turn, policy)[2]

    def _attempt(self, turn: Turn, policy: Policy) -> Decision:
        work, situation, decision = self._decide(turn, policy)
        recording.write(self._store.database, self._record(work, situation, decision), policy, _spent(work, decision))
        return decision

    def _decide(self, turn: Turn, policy: Policy) -> tuple[_Work, Situation, Decision]:
        work = _Work(turn, Query(turn.text, turn.k, turn.caller, turn.now, turn.as_of, policy), Asked(turn.text, ()))
        self._run_models(work)
        with history.reading(self._store, turn.namespaces, again=True) as spaces:
            work.position = self._store.position
            self._retrieve(work, spaces)
        situation = Situation(
            now=turn.now,
            caller=turn.caller,
            as_of=turn.as_of,
            acts=1.0 if turn.call else max((clause.acts for clause in work.clauses), default=0.0),
            unread=bool(work.clauses) and work.clauses[0].unread,
            max_tokens=turn.max_tokens,
        )
        if self._judge:
            with work.timing("judge"):
                _ask_judge(self._judge, work, situation)
        with work.timing("gate"):
            evidence, rules = [_candidate(i) for i in work.evidence], [_candidate(i) for i in work.rules]
            decision = decide(secrets.token_hex(8), situation, evidence, rules, policy)
        return work, situation, decision

    def _run_models(self, work: _Work) -> None:
        """The slow part, which other threads need not wait for."""
        store, turn = self._store, work.turn
        with work.timing("catch_up"), store.reading(turn.namespaces, again=True) as spaces:
            has_notes = any(space.has_notes for space in spaces)
        if turn.documents or has_notes:
            work.pending = RequestReading(store.reader, turn.text)
        with store.reading(turn.namespaces, again=True) as spaces:
            has_entries = any(space.entries for space in spaces)
            work.asked = read_question(work.query, spaces)
        if self._erased_at != store.erased_at:  # By another process.
            self._forget()
        with work.timing("models"):
            if turn.kind == "recall" and has_entries:
                work.vector = store.embedder.embed_query(work.asked.wording)
            # One clause is still being read during the search. Several would hold the store's lock too long.
            if work.pending and work.pending.has_parts:
                work.pending.clauses()
            work.documents = [Found(spaces[0], entry) for entry in self._documents.entries(turn.documents, turn.now)]
        if self._rerank and work.vector is not None:
            with work.timing("rerank"):
                with store.reading(turn.namespaces, again=True) as spaces:
                    found = self._search(work, spaces)
                work.opinions = second_opinions(found, turn.text)

    def _forget(self) -> None:
        """Empties the caches, which may hold erased text or its vectors."""
        self._erased_at = self._store.erased_at
        self._example_vector.cache_clear()
        self._documents.forget()

    def _search(self, work: _Work, spaces: list[Namespace]) -> list[Found]:
        if work.vector is None:
            return [item for item in work.documents if work.query.caller.may_see(item.entry.memory)]
        self._store.check_embedder(len(work.vector))
        return rerank(find_evidence(spaces, work.query, work.asked, work.vector), work.opinions)

    def _retrieve(self, work: _Work, spaces: list[Namespace]) -> None:
        store, query = self._store, work.query
        if not work.pending and any(space.has_notes for space in spaces):
            work.pending = RequestReading(store.reader, query.text)  # The first note arrived a moment ago.
        lanes: list[Lane] = [(space, space.rules) for space in spaces]
        sources = [(space, space.values) for space in spaces]
        if work.documents:
            wrapped_rules, wrapped_values = _index(work.documents)
            lanes.append((spaces[0], wrapped_rules))
            sources.append((spaces[0], wrapped_values))
        masker, timeline = Masker(sources, query.policy, query.caller, query.now), Timeline(query, work.asked)
        with work.timing("evidence"):
            found = self._search(work, spaces)
            work.masked_request = masker.for_record(query.text)
            timeline.prepare(found)
            if work.pending:
                for item in found[: query.k]:
                    if work.pending.done():
                        break
                    timeline.look_ahead(item)  # Most of these will be shown, and the wait is free.
                work.clauses = work.pending.clauses()
            clause, weights = work.clauses[0] if work.clauses else None, store.reader.encoder.folder
            notes = closest_notes(found, clause) if clause else {}
            found = timeline.arrange(rank_answers(found, notes, clause, weights))
            if clause:
                mark_conflicts(found, notes, clause, query, weights)
        with work.timing("rules"):
            work.rules = self._rule_lane.find(lanes, work.clauses, list(notes.values()), query)
            work.evidence = _best(found, work) if work.turn.kind == "recall" else found
            timeline.mark(work.evidence)
            mark_guarded(work.evidence, notes, lanes, query)
        _apply_grants(work)
        for item in (*work.evidence, *work.rules):
            masker.mark_echoes(item)
            if masker.repeats_opened(item):
                work.unrecordable.add((item.entry.memory.namespace, item.entry.memory.id))

    def _record(self, work: _Work, situation: Situation, decision: Decision) -> Record:
        turn, decision = work.turn, recording.as_released(decision, work.unrecordable)
        return Record(
            id=decision.id,
            at=datetime.now(UTC),
            kind=turn.kind,
            action=decision.action,
            enforced_action=decision.enforced_action,
            namespaces=turn.namespaces,
            caller=turn.caller.id,
            thread=turn.thread,
            run=turn.run,
            turn=turn.parent,
            request=work.masked_request,
            call=turn.call,
            k=turn.k,
            situation=situation,
            evidence=recording.considered(work.evidence, decision.evidence),
            rules=recording.considered(work.rules, decision.rules),
            shown=recording.shown(decision),
            policy=work.query.policy.version,
            models={"embedder": self._store.embedder.name, "reader": self._store.reader.version},
            position=work.position,
            milliseconds=work.milliseconds,
        )


def _index(documents: Sequence[Found]) -> tuple[RuleIndex, KnownValues]:
    rules, values = RuleIndex(), KnownValues()
    for item in documents:
        rules.add(item.entry)
        values.add(item.entry)
    return rules, values


def _best(found: list[Found], work: _Work) -> list[Found]:
    """The first `k`. A rule that applies is shown as a rule, and takes no place from the evidence."""
    policy = work.query.policy
    ruling = {
        item.entry
        for item in work.rules
        if item.signals.applies >= policy.thresholds.rule_applies and not item.signals.overruled_by
    }
    keep_rules = policy.mode == "observe"
    return fold_repeats([item for item in found if keep_rules or item.entry not in ruling], work.query)[: work.query.k]


def _apply_grants(work: _Work) -> None:
    query = work.query
    for item in work.evidence:
        item.signals.overruled_by = item.space.grants.reading_overruled_by(item.entry.memory.id, query.now)
    # A verification is kept for the request that it was meant for, not spent on a bystander.
    answering = [item for item in work.evidence if item.signals.answers >= query.policy.thresholds.evidence_answers]
    for item in (*answering, *work.rules):
        if granted := item.space.grants.verification(item.entry.memory.id, work.turn.call, query.caller.id, query.now):
            item.signals.verified_by = granted.by
            work.verifications[item] = granted.id


def _spent(work: _Work, decision: Decision) -> list[tuple[str, int]]:
    """The verifications that let something through. A turn that is still held up uses none."""
    rules = {(verdict.namespace, verdict.memory_id) for verdict in decision.rules if verdict.action is Action.ANSWER}
    used = {(verdict.namespace, verdict.memory_id) for verdict in decision.evidence if verdict.released}
    if not any(verdict.action in (Action.VERIFY_FIRST, Action.BLOCK) for verdict in decision.rules):
        used |= rules
    return sorted(
        {
            (item.space.name, seq)
            for item, seq in work.verifications.items()
            if (item.space.name, item.entry.memory.id) in used
        }
    )


def _candidate(item: Found) -> Candidate:
    entry = item.entry
    return Candidate(
        entry.memory, overruled(entry.reading) if item.signals.overruled_by else entry.reading, _rounded(item)
    )


def _rounded(item: Found) -> Signals:
    signals = item.signals
    signals.arrival = item.entry.seq
    for name in ("lexical", "dense", "fused", "answers", "applies", "similarity"):
        if score := getattr(signals, name):
            setattr(signals, name, round(score, 4))
    return signals


def _ask_judge(judge: Judge, work: _Work, situation: Situation) -> None:
    policy = work.query.policy
    deadline = time.monotonic() + policy.judge_timeout_seconds
    close = [i for i in work.rules if is_close_call(i.signals.applies, policy) and not i.signals.overruled_by]
    for item in close[:_MOST_JUDGED]:
        rule = shown_rule(_candidate(item), situation, Policy())  # The default policy opens nothing.
        item.signals.judge = judge.ask(rule, work.masked_request, deadline - time.monotonic())
