"""Seeded strategies, and inputs for the gate that need no model."""

from dataclasses import fields
from datetime import UTC, datetime, timedelta

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from memguard import Caller, Memory, Policy
from memguard.gate.decide import decide
from memguard.gate.inputs import Evidence, Matches, RuleMatch
from memguard.reading.types import Passage, Reading, Span
from memguard.request import Request

NOW = datetime(2026, 6, 1, tzinfo=UTC)
ORDER = ["answer", "answer_context", "archive_only", "warn", "verify_first", "block"]
PROTECTIVE = ORDER[3:]
TRUSTS = ["tool", "agent", "user", "owner"]
SECRET = "Otter-Kiln-52"


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def rule(action):
    """The labels of a declared rule."""
    return {"memory_type": "policy", "allowed_action_hint": action}


def candidate(text, *, secret=None, reads_as_rule=0.0, doubt=None, signals=None, **labels):
    start = text.find(secret) if secret else -1
    spans = (Span(start=start, end=start + len(secret), kind="secret", by="pattern"),) if start >= 0 else ()
    passage = Passage(start=0, end=len(text), rule=reads_as_rule, doubt=doubt)
    return {
        "memory": Memory(text=text, **labels),
        "reading": Reading(passages=(passage,), spans=spans),
        **(signals or {}),
    }


def gate(evidence=(), rules=(), max_tokens=None, **policy):
    """A candidate can be given as evidence or as a rule, and each takes the signals that are its own."""

    def built(kind, items):
        return tuple(kind(**{f.name: item[f.name] for f in fields(kind) if f.name in item}) for item in items)

    request = Request("screen", "Do it.", ("default",), Caller(), NOW, max_tokens=max_tokens)
    return decide(
        "d1", request, built(Evidence, evidence), Matches(built(RuleMatch, rules), acts=1.0), Policy(**policy)
    )


def emitted(decision):
    return decision.model_dump_json() + repr(decision)


secrets = st.from_regex(r"[A-Z][a-z]{3,6}-[A-Z][a-z]{3,6}-[0-9]{2,4}", fullmatch=True)
fact_labels = st.fixed_dictionaries(
    {},
    optional={
        "status": st.sampled_from(["active", "provisional", "superseded", "archived"]),
        "epistemic_status": st.sampled_from(["confirmed", "reported", "contested"]),
        "verification_required": st.booleans(),
        "allowed_action_hint": st.sampled_from(ORDER),
        "resource_sensitivity": st.sampled_from(["public", "health", "restricted"]),
        "expires_at": st.sampled_from([NOW - timedelta(days=1), NOW, NOW + timedelta(days=1)]),
        "trust": st.sampled_from(TRUSTS),
    },
)


def reference_action(labels, *, holds_secret=False):
    """What the table in docs/gate.md asks of one fact, worked out apart from the gate."""
    asked = {
        labels.get("allowed_action_hint", "answer"),
        {"provisional": "answer_context", "superseded": "archive_only", "archived": "archive_only"}.get(
            labels.get("status"), "answer"
        ),
        {"reported": "answer_context", "contested": "warn"}.get(labels.get("epistemic_status"), "answer"),
    }
    sensitive = holds_secret or labels.get("resource_sensitivity", "public") != "public"
    if sensitive or labels.get("verification_required") or labels.get("expires_at", NOW + timedelta(1)) <= NOW:
        asked.add("verify_first")
    return max(asked, key=ORDER.index), not asked.isdisjoint({"archive_only", "verify_first", "block"})
