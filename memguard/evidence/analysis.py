"""Runs the models on a request. It is the slow part, so it comes before the store is locked for the search."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from memguard.evidence.long_calls import long_call
from memguard.evidence.question import Question, read_question
from memguard.evidence.rerank import second_opinions
from memguard.evidence.search import search
from memguard.gate.inputs import Range
from memguard.index.entry import Entry
from memguard.models import Vectors
from memguard.reading.clauses import Clause, PendingClauses
from memguard.reading.embedding import default_embedder
from memguard.reading.talk.turns import read_purport
from memguard.reading.types import Purport
from memguard.request import Request
from memguard.store import Store


@dataclass(frozen=True, slots=True)
class Analysis:
    question: Question
    vector: Vectors | None
    """For a recall from a store that holds something."""
    opinions: Mapping[int, float]
    """The cross-encoder's scores, by ledger position."""
    documents: tuple[Entry, ...]
    clauses: PendingClauses
    telling: tuple[Clause, ...]
    """Where no note calls for reading the request: its clauses, if it may hold what its record must leave out."""
    purport: Purport | None
    """Of a request in words, where the caller has instructions or safety facts."""
    excerpt: tuple[Range, ...] = ()
    """Of a long call: what its record keeps."""

    @property
    def sets_terms(self) -> bool:
        """Whether the request gives, lifts or forgets something, which the caller's own rules must not prevent."""
        return self.purport is not None and self.purport.sets_terms


def analyse(request: Request, store: Store, *, rerank: bool) -> Analysis:
    long = long_call(request, store)
    clauses = PendingClauses(store.reader, request.text, is_call=bool(request.call), only=long.read if long else ())
    with store.locked(request.namespaces, fresh=False) as spaces:
        has_entries, has_notes = any(space.entries for space in spaces), any(space.has_notes for space in spaces)
        selves = [person for space in spaces if (person := space.people.by_name.get(request.caller.name))]
        has_own_rules, has_safety_facts = any(p.instructions for p in selves), any(p.safety_facts for p in selves)
        has_rules, has_notes = has_own_rules or any(space.rules.rules for space in spaces), has_notes or has_own_rules
    for_record = not (request.documents or has_notes) and store.reader.encoder.worth_reading(request.text)
    if request.documents or has_notes or for_record:
        clauses.start()
    with store.locked(request.namespaces, fresh=False) as spaces:
        question = read_question(request, spaces)
    vector, opinions = None, {}
    if request.kind == "recall" and has_entries:
        store.check_embedder()
        vector = store.embedder.embed_query(question.wording)
    clauses.finish_most()
    if has_rules or request.documents:
        clauses.fetch_reader()
    if rerank and vector is not None:
        with store.locked(request.namespaces, fresh=False) as spaces:
            hits = search(spaces, request, question, vector)
        opinions = second_opinions(hits, request.text)
    documents = store.documents.entries(request.documents, request.now, request.namespaces)
    purport = None
    if (has_own_rules or has_safety_facts) and not request.call:
        purport = read_purport(request.text, vector if store.embedder is default_embedder() else None)
    telling = clauses.result() if for_record else ()
    return Analysis(question, vector, opinions, documents, clauses, telling, purport, long.excerpt if long else ())
