"""The first step of a decision: search, rank what really answers, place it in time, and note what guards it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from memguard.evidence.analysis import Analysis
from memguard.evidence.answers import rank_answers, with_conflicts
from memguard.evidence.closest import ClosestPassages, closest_passages
from memguard.evidence.hit import Hit
from memguard.evidence.repeats import fold_repeats
from memguard.evidence.rerank import rerank
from memguard.evidence.safety import safety_facts, with_room_for
from memguard.evidence.search import search
from memguard.evidence.sought import with_sought_values
from memguard.evidence.timeline import Timeline
from memguard.gate.inputs import Evidence, Range
from memguard.index.masker import Masker
from memguard.index.relabelling import latest_copy, with_later_labels
from memguard.index.view import View
from memguard.reading.clauses import Clause
from memguard.reading.sensitive import private_words
from memguard.request import Request


@dataclass(frozen=True, slots=True)
class Found:
    evidence: tuple[Evidence, ...]
    """Best first. There can be more than `k`, since a rule that applies will give up its place."""
    clauses: tuple[Clause, ...]
    """The request as the reader read it, whole and then in parts. Empty where there is no note to compare it with."""
    passages: ClosestPassages
    """Of every note that the search put forward."""
    private: Sequence[Range] = ()
    """The words of the request that its record leaves out."""


def find_evidence(request: Request, analysis: Analysis, view: View) -> Found:
    if analysis.vector is None:
        hits = [Hit(entry) for entry in analysis.documents if request.caller.may_see(entry.memory)]
    else:
        hits = rerank(search([*view.spaces.values()], request, analysis.question, analysis.vector), analysis.opinions)
    timeline = Timeline(request, analysis.question, view, hits)
    for hit in hits[: request.k]:
        if analysis.clauses.running():
            timeline.standing(hit.entry)  # Most of these will be shown, and the wait is free.
    clauses = analysis.clauses.result() if view.has_notes else ()
    passages = closest_passages(hits, clauses[0]) if clauses else {}
    hits = timeline.arrange(rank_answers(hits, passages, clauses[0] if clauses else None, view))
    if clauses:
        hits = with_conflicts(hits, passages, clauses[0], view)
    if request.kind == "recall":
        visible = (h for h in fold_repeats(hits, request) if request.caller.may_see(latest_copy(h.entry, view).memory))
        hits = with_room_for(safety_facts(request, analysis, view), _first(visible, request.k, view), request.k)
    hits = [with_sought_values(hit, clauses[0], view) for hit in hits] if clauses else hits
    evidence = tuple(as_evidence(timeline.dated(hit), request, view) for hit in hits)
    private = private_words(request.text, ((clause.text, clause.encoded) for clause in clauses or analysis.telling))
    return Found(evidence, clauses, passages, private)


def _first(hits: Iterable[Hit], count: int, view: View) -> list[Hit]:
    """The first `count`, and one more for each rule among them, up to as many again."""
    taken: list[Hit] = []
    for hit in islice(hits, 2 * count):
        taken.append(hit)
        if not (
            count := count
            - (not hit.entry.reading.instructions and hit.entry not in view.space_of(hit.entry.memory).rules)
        ):
            break
    return taken


def as_evidence(hit: Hit, request: Request, view: View) -> Evidence:
    entry, memory = hit.entry, hit.entry.memory
    overruled_by = view.reading_overruled_by(memory)
    # A verification is kept for the request that it was meant for, not spent on a bystander.
    answers = hit.answers >= view.policy.thresholds.evidence_answers
    granted = view.space_of(memory).grants.verification(memory.id, request) if answers else None
    evidence = Evidence(
        memory=memory,
        reading=entry.reading.overruled() if overruled_by else entry.reading,
        arrival=entry.seq,
        overruled_by=overruled_by,
        verification=granted.id if granted else 0,
        verified_by=granted.by if granted else None,
        # Rounded before the gate sees them, so that the record holds exactly what decided.
        lexical=round(hit.lexical, 4),
        dense=round(hit.dense, 4),
        fused=round(hit.fused, 4),
        answers=round(hit.answers, 4),
        rerank=hit.rerank,
        focus=hit.focus,
        replaced_by=hit.replaced_by,
        replacement_inferred=hit.replacement_inferred,
        past=hit.past,
        conflicts_with=hit.conflicts_with,
        beside_values=hit.beside_values,
    )
    return with_later_labels(Masker(view).with_echoes(evidence), entry, view)
