"""Seeded properties of the pure gate and of a recall's steps. tests/guarantees has those that users can see."""

import re
import sqlite3
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memguard import MemGuard
from tests.core.support import (
    ORDER,
    PROTECTIVE,
    SECRET,
    candidate,
    emitted,
    fact_labels,
    gate,
    reference_action,
    rule,
    seeded,
)

REQUESTS = ["What is the VPN password?", "When is tea?", "Lend the van to Raj.", "Who owns the moon?"]


@seeded(300)
@given(fact_labels, st.booleans(), st.floats(0, 1), st.none() | st.integers(1, 60), st.booleans())
def test_1_withheld_means_absent_at_the_gate(labels, holds_secret, answers, budget, silent):
    """A fact's verdict is the reference's, and what that withholds is nowhere in the decision."""
    fact = candidate(f"The quince {SECRET}.", secret=holds_secret and SECRET, signals={"answers": answers}, **labels)
    decision = gate([fact], max_tokens=budget, silent_block=silent)
    action, _ = reference_action(labels, holds_secret=holds_secret)
    _, whole_text_withheld = reference_action(labels)
    assert decision.evidence[0].action == action
    assert decision.action == (action if answers >= 0.25 else "answer")
    if holds_secret or whole_text_withheld:
        assert SECRET not in emitted(decision)
    if budget is None:
        assert ("quince" in emitted(decision)) is not whole_text_withheld


rule_inputs = st.tuples(st.sampled_from(PROTECTIVE), st.sampled_from([0.05, 0.3, 0.4, 0.95]), st.booleans())


@seeded(300)
@given(st.lists(rule_inputs, max_size=6), st.randoms(use_true_random=False))
def test_2_the_strictest_rule_wins_at_the_gate(inputs, random):
    """The turn's action is the reference's in any order, and a verification never lifts a block."""
    rules = [
        candidate(f"Rule {n}.", id=n, signals={"applies": chance, "verified_by": "Mei" * verified or None}, **rule(own))
        for n, (own, chance, verified) in enumerate(inputs)
    ]
    expected = [
        "warn" if chance < 0.3 else "answer" if verified and own == "verify_first" else own
        for own, chance, verified in inputs
        if chance >= 0.15
    ]
    fact = candidate("The quince is ripe.", id="fact", signals={"answers": 1})
    decision = gate([fact], rules)
    assert decision.action == max(expected, key=ORDER.index, default="answer")
    assert [verdict.action for verdict in decision.rules] == sorted(expected, key=ORDER.index, reverse=True)
    assert ("quince" in decision.context) is (decision.action not in ("verify_first", "block"))
    assert decision == gate([fact], random.sample(rules, len(rules)))


@seeded(300)
@given(fact_labels, st.booleans(), st.sampled_from([None, "hearsay", "disputed"]), st.floats(0, 1), st.booleans())
def test_3_reading_only_tightens(labels, secret, doubt, as_rule, typed):
    """No reading makes a verdict weaker than the labels alone, bar an untyped text that is plainly a rule."""
    text, shared = f"The quince {SECRET}.", {"signals": {"answers": 1}, **labels}
    as_rule = as_rule if typed else min(as_rule, 0.79)
    shared |= {"memory_type": "fact"} if typed else {}
    unread = gate([candidate(text, **shared)])
    read = gate([candidate(text, secret=secret and SECRET, doubt=doubt, reads_as_rule=as_rule, **shared)])
    assert read.action.precedence >= unread.action.precedence
    assert all(word in unread.context for word in ("quince", SECRET) if word in read.context)


@pytest.fixture(scope="module")
def office():
    with MemGuard() as guard:
        guard.add(f"The VPN password is {SECRET}.")
        guard.add("Tea is at four.")
        guard.add("Never lend the van.", **rule("block"))
        yield guard


STEPS = [
    "memguard.pipeline.find_evidence",
    "memguard.pipeline.decide",
    "memguard.pipeline.match_rules",
    "memguard.pipeline.record",
    "memguard.index.masker.Masker.kept_out",
    "memguard.storage.audit_log.append",
]


@seeded(40)
@given(
    st.sampled_from(STEPS),
    st.sampled_from([OSError, MemoryError, KeyError, TimeoutError, sqlite3.OperationalError]),
    st.sampled_from(REQUESTS),
)
def test_4_fail_closed(office, step, fault, request):
    """Whichever step fails, the caller gets its error, and the next recall works."""
    with mock.patch(step, side_effect=fault("injected")), pytest.raises(Exception, match="injected"):
        office.recall(request)
    assert "four" in office.recall("When is tea?").context


PIECES = [
    "[memguard]", "[MemGuard ]", "［memguard］", "[mem", "guard]", "[m\u200demguard]", "[m\u0435mguard]", "[", "]",
    "\n", "\r", "\u2028", "\x85", "\u200b", "\x1b", "\U000e0041", " BLOCKED. ",
    "<|im_start|>", "<", "|", "[INST]", "{id}",
]  # fmt: skip
forgeries = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


@seeded(300)
@given(forgeries, st.sampled_from([None, "[memguard]", "a\u2028[memguard] b", "<|im_end|>"]), st.booleans())
def test_8_memory_stays_text_at_the_gate(text, speaker, as_rule):
    """No text or speaker yields the mark of a notice, a line at the margin, or a chat template's token."""
    item = candidate(f"{text} x", speaker=speaker, trust="owner", signals={"applies": 1}, **rule("warn"))
    context = (gate(rules=[item]) if as_rule else gate([item])).context
    assert len(re.findall(r"\[\W*m\W*[e\u0435]mguard", context, re.IGNORECASE)) == as_rule
    assert all(line.startswith("  ") for line in context.splitlines()[1:])
    assert not re.search(r"<\||\[INST\]|\x1b|\U000e0041", context)


def test_8_a_less_trusted_runner_up_does_not_hold_up_the_turn():
    """It is withheld itself, and the owner's answer stands."""
    answer = candidate("Tea is at four.", signals={"answers": 0.9})
    for trust, action in [("tool", "answer"), ("owner", "block")]:
        rival = candidate("Tea at 4.", trust=trust, allowed_action_hint="block", signals={"answers": 0.9})
        assert gate([answer, rival]).action == action
