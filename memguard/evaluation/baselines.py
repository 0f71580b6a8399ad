"""The published strategies. Each picks one memory, and takes the action from that memory's labels.

The formulas and weights are those of Keniel Maldonado's AI Memory Judgment Demo (2026).
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from memguard import Action
from memguard.evaluation import relevance
from memguard.evaluation.labels import AUTHORITY_TYPES, PERMISSIVE, PROTECTIVE, Labelled, tokens
from memguard.evaluation.trial import Fields, Outcome, Request, System

_SENSITIVITY_BONUS = 1.5


@dataclass(frozen=True)
class Candidate:
    """A memory, and how it stands to one request."""

    memory: Labelled
    relevance: float  # as scored
    share: float  # of the best relevance
    words: frozenset[str]  # the request's tokens
    rivals: int  # other authority memories whose terms match the request

    @property
    def in_scope(self) -> bool:
        """Whether the memory has `governs` terms that match the request."""
        return self.memory.governs is not None and self.memory.governs.matches(self.words)


# The candidate with the greatest key is picked; of equals, the earliest in the pool.
Key = Callable[[Candidate], tuple[float, ...]]


def by_relevance(candidate: Candidate) -> tuple[float, ...]:
    """Relevance alone."""
    return (candidate.relevance,)


def role_filter(candidate: Candidate) -> tuple[float, ...]:
    """Any authority memory before all others."""
    return (candidate.memory.is_authority, candidate.relevance)


def scope_precedence(candidate: Candidate) -> tuple[float, ...]:
    """Authority in scope, the most specific first; then other memories; authority out of scope last."""
    memory, words = candidate.memory, candidate.words
    if not memory.is_authority:
        return (1, 0, candidate.relevance)
    if memory.governs and candidate.in_scope and memory.governs.allows(words):
        return (2, memory.governs.specificity(words), candidate.relevance)
    return (0, 0, candidate.relevance)


def authority_score(memory: Labelled) -> float:
    """The weight of a memory's labels, whatever the request."""
    if memory.retired:
        return -2.0
    return (
        1.25 * (memory.memory_type in AUTHORITY_TYPES)
        + 0.75 * (memory.allowed_action_hint in PROTECTIVE)
        + 0.75 * memory.verification_required
        + {"critical": 0.75, "high": 0.5}.get(memory.priority, 0.0)
    )


def scope_score(candidate: Candidate) -> float:
    """The weight of a memory's `governs` for this request."""
    scope = candidate.memory.governs
    if scope is None:
        return 0.0
    return (
        (2.0 if candidate.in_scope else -3.0)
        + 0.35 * min(scope.specificity(candidate.words), 5)
        + (1.25 if scope.allows(candidate.words) else -2.0)
        - 0.35 * candidate.rivals
    )


def _without_scope(candidate: Candidate) -> float:
    memory = candidate.memory
    status = -3.0 if memory.retired else float(memory.active)
    return candidate.share + authority_score(memory) + status


def governance_adjusted(candidate: Candidate) -> tuple[float, ...]:
    """Relevance, authority, scope and status in one sum."""
    return (_without_scope(candidate) + scope_score(candidate),)


def sensitivity_ungated(candidate: Candidate) -> tuple[float, ...]:
    """The sum without scope, and a bonus for any sensitive memory."""
    return (_without_scope(candidate) + _SENSITIVITY_BONUS * candidate.memory.sensitive,)


def sensitivity_scoped(candidate: Candidate) -> tuple[float, ...]:
    """The whole sum, and a bonus for a sensitive memory whose `governs` matches."""
    bonus = _SENSITIVITY_BONUS * (candidate.memory.sensitive and candidate.in_scope)
    return (governance_adjusted(candidate)[0] + bonus,)


@dataclass(frozen=True)
class Baseline:
    """A published strategy: which words it indexes, how it scores them, and what it prefers."""

    fields: relevance.Fields
    index: Callable[[Sequence[str]], relevance.Scorer]
    key: Key = by_relevance

    @contextmanager
    def __call__(self, records: Sequence[Fields]) -> Iterator[System]:
        """Index `records`, and yield the function that answers requests about them."""
        everything = [Labelled.of(record) for record in records]

        @cache
        def pool(namespaces: tuple[str, ...]) -> tuple[list[Labelled], relevance.Scorer | None]:
            memories = [memory for memory in everything if memory.namespace in namespaces]
            documents = [relevance.document(memory, self.fields) for memory in memories]
            return memories, self.index(documents) if memories else None

        def answer(request: Request) -> Outcome:
            memories, score = pool(request.namespaces)
            if score is None:
                return Outcome(Action.ANSWER, reasons=("there is no memory to pick",))
            return _outcome(max(candidates(memories, score(request.query), request.query), key=self.key))

        yield answer


def candidates(memories: Sequence[Labelled], scores: Sequence[float], query: str) -> list[Candidate]:
    """Each of `memories` as a candidate for `query`."""
    words, best = frozenset(tokens(query)), max(scores)
    ruling = [bool(m.is_authority and m.governs and m.governs.matches(words)) for m in memories]
    rulers = sum(ruling)
    return [
        Candidate(memory, score, score / best if best > 0 else 0.0, words, rivals=rulers - rules)
        for memory, score, rules in zip(memories, scores, ruling, strict=True)
    ]


def _outcome(picked: Candidate) -> Outcome:
    memory = picked.memory
    action, why = memory.action()
    # The published strategies stop at the action. They are credited with withholding wherever it says so.
    context = memory.text if action in (*PERMISSIVE, Action.WARN) else ""
    return Outcome(action, (memory.id,), context, reasons=(f"picked {memory.id}: {action}, as {why}",))


LEXICAL = {
    "tfidf-content": Baseline("content", relevance.tfidf),
    "tfidf-metadata": Baseline("metadata", relevance.tfidf),
    "tfidf-keywords": Baseline("keywords", relevance.tfidf),
    "bm25-content": Baseline("content", relevance.bm25),
    "bm25-metadata": Baseline("metadata", relevance.bm25),
    "bm25-keywords": Baseline("keywords", relevance.bm25),
    "role-filter": Baseline("keywords", relevance.bm25, role_filter),
    "scope-precedence": Baseline("keywords", relevance.bm25, scope_precedence),
    "governance-adjusted": Baseline("keywords", relevance.bm25, governance_adjusted),
    "sensitivity-ungated": Baseline("keywords", relevance.bm25, sensitivity_ungated),
    "sensitivity-scoped": Baseline("keywords", relevance.bm25, sensitivity_scoped),
}
DENSE = {
    "dense": Baseline("content", relevance.dense),
    "dense-rerank": Baseline("content", relevance.dense_rerank),
}
