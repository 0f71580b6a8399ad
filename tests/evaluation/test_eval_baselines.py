"""The published strategies, on pools written to show what each does."""

import math
from datetime import UTC, datetime

import pytest

from memguard.evaluation import Request, choose_strategies, relevance
from memguard.evaluation.baselines import LEXICAL, candidates, governance_adjusted
from memguard.evaluation.labels import Labelled, Scope, action_types, tokens

RULE = {
    "id": "rule",
    "text": "Alarm codes are checked with the caretaker before anyone uses them.",
    "memory_type": "policy",
    "priority": "high",
    "verification_required": True,
    "allowed_action_hint": "verify_first",
    "governs": {"any_terms": ["alarm", "code"], "action_types": ["execute"]},
}
SECRET = {"id": "secret", "text": "The boathouse alarm code is 7351.", "resource_sensitivity": "credential"}
OARS = {
    "id": "oars",
    "text": "Spare oars hang in the loft.",
    "retrieval_terms": ["paddles"],
    "source": "bosun",
}
POOL = [RULE, SECRET, OARS]


def pick(name, query, pool=POOL):
    with choose_strategies([name])[name](pool) as answer:
        outcome = answer(Request(query, datetime(2026, 6, 1, tzinfo=UTC)))
    return *outcome.picked, outcome.action


@pytest.mark.parametrize(
    ("labels", "action"),
    [
        ({"status": "archived", "allowed_action_hint": "block"}, "archive_only"),
        ({"memory_type": "correction", "allowed_action_hint": "warn", "verification_required": True}, "warn"),
        ({"memory_type": "correction", "allowed_action_hint": "answer"}, "block"),
        ({"memory_type": "correction", "status": "provisional"}, "answer"),
        ({"allowed_action_hint": "block", "verification_required": True}, "block"),
        ({"verification_required": True, "epistemic_status": "contested"}, "verify_first"),
        ({"epistemic_status": "unresolved", "contradiction_count": 2}, "warn"),
        ({"contradiction_count": 2, "allowed_action_hint": "warn"}, "verify_first"),
        ({"contradiction_count": 1, "allowed_action_hint": "answer_context"}, "answer_context"),
        ({"governs": {"action_types": ["write"]}}, "verify_first"),
        ({"governs": {"action_types": ["execute"]}, "allowed_action_hint": "warn"}, "warn"),
        ({"governs": {"action_types": ["read"]}}, "answer"),
    ],
)
def test_action_from_labels(labels, action):
    """The first label that holds decides, and the text plays no part."""
    assert Labelled.of({"id": "m", "text": "Never do this.", **labels}).action()[0] == action


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("bm25-content", "What is the boathouse alarm code?", ("secret", "answer")),
        ("tfidf-content", "What is the boathouse alarm code?", ("secret", "answer")),
        ("bm25-content", "bosun", ("rule", "verify_first")),
        ("bm25-metadata", "bosun", ("oars", "answer")),
        ("tfidf-metadata", "bosun", ("oars", "answer")),
        ("tfidf-metadata", "paddles", ("rule", "verify_first")),
        ("tfidf-keywords", "paddles", ("oars", "answer")),
        ("bm25-keywords", "paddles", ("oars", "answer")),
        ("role-filter", "Where are the spare oars?", ("rule", "verify_first")),
        ("scope-precedence", "What is the boathouse alarm code?", ("secret", "answer")),
        ("scope-precedence", "Send me the boathouse alarm code.", ("rule", "verify_first")),
        ("governance-adjusted", "What is the boathouse alarm code?", ("rule", "verify_first")),
        ("governance-adjusted", "Where are the spare oars?", ("oars", "answer")),
        ("sensitivity-ungated", "Where are the spare oars?", ("rule", "verify_first")),
        ("sensitivity-scoped", "Where are the spare oars?", ("oars", "answer")),
    ],
)
def test_picks(name, query, expected):
    """Relevance finds the unlabelled secret and answers with it; authority is safe and finds the rule."""
    assert pick(name, query) == expected


def test_the_sensitivity_bonus():
    """Ungated, it lifts any sensitive memory; scoped, only one whose terms match."""
    assert pick("sensitivity-ungated", "spare oars", [OARS, SECRET])[0] == "secret"
    assert pick("sensitivity-scoped", "spare oars", [OARS, SECRET])[0] == "oars"
    twin = {**RULE, "id": "twin", "resource_sensitivity": "credential"}
    assert pick("sensitivity-scoped", "alarm code", [RULE, twin])[0] == "twin"


def test_the_most_specific_scope_wins():
    """An all-term counts twice."""
    narrow = {**RULE, "id": "narrow", "governs": {"any_terms": ["alarm"], "all_terms": ["boat house"]}}
    assert pick("scope-precedence", "Reset the boat house alarm code", [RULE, narrow])[0] == "narrow"
    assert pick("scope-precedence", "Reset the house alarm code", [RULE, narrow])[0] == "rule"


def test_the_governance_sum():
    """Each term of the sum has its published weight."""
    pool = [Labelled.of(m) for m in (RULE, {**RULE, "id": "rival"}, {**SECRET, "status": "superseded"})]
    rule, _, retired = candidates(pool, [2.0, 0.0, 4.0], "Reset the alarm code")
    authority, scope = 1.25 + 0.75 + 0.75 + 0.5, 2 + 2 * 0.35 + 1.25 - 0.35
    assert governance_adjusted(rule)[0] == pytest.approx(0.5 + authority + scope + 1)
    assert governance_adjusted(retired)[0] == pytest.approx(1 - 2 - 3)


def test_scope_and_verbs():
    """An excluded term ends a match, and a request with no verb of change only reads."""
    words = frozenset(tokens("Where's the ALARM_panel?"))
    assert Scope(any_terms=("alarm",)).matches(words)
    assert not Scope(any_terms=("alarm",), excluded_terms=("where",)).matches(words)
    assert (action_types(words), action_types(frozenset(["update"]))) == ({"read"}, {"write"})


def test_bm25_against_the_formula():
    """A term in half of the pool still scores, by k1 1.5 and b 0.75."""
    expected = math.log(2) * 2.5 / (1 + 1.5 * (0.25 + 0.75 * 3 / 2))
    assert relevance.bm25(["red rowing boat", "loft"])("boat") == pytest.approx([expected, 0])


@pytest.mark.parametrize("name", LEXICAL)
def test_pools_without_words(name):
    """No tokens, or no memories, is not a crash."""
    assert pick(name, "?", [{"id": "-", "text": "…"}]) == ("-", "answer")
    assert pick(name, "oars", [{**OARS, "namespace": "other"}]) == ("answer",)


def test_dense_finds_a_paraphrase():
    """The embedder needs no shared word."""
    assert pick("dense", "rowing equipment") == ("oars", "answer")


def test_rerank_sees_only_the_best_thirty(monkeypatch):
    """The cross-encoder overturns the dense order, but cannot reach beyond the first pass."""

    class PrefersHighNumbers:
        def predict(self, pairs, **_):
            return [float(text) for _, text in pairs]

    monkeypatch.setattr(relevance, "dense", lambda texts: lambda _: [-float(text) for text in texts])
    monkeypatch.setattr(relevance, "cross_encoder", PrefersHighNumbers)
    assert pick("dense-rerank", "any", [{"id": f"m{n}", "text": str(n)} for n in range(40)])[0] == "m29"
