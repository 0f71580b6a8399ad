"""What the model sees of each action, and the token budget."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memguard import Policy
from memguard.gate.text import MASK, masked
from memguard.words import estimate_tokens
from tests.core.support import NOW, SECRET, candidate, emitted, fact_labels, gate, rule, seeded

ANSWERS = {"answers": 1}
VAN = candidate("Never lend the van.", id="van", signals={"applies": 1}, **rule("block"))


@pytest.mark.parametrize(
    ("labels", "opening", "shown"),
    [
        ({}, "- Tea", True),
        ({"speaker": "Ana", "created_at": NOW}, "- (2026-06-01) Ana: Tea", True),
        ({"epistemic_status": "reported"}, "- Background (unconfirmed): Tea", True),
        ({"epistemic_status": "contested"}, "[memguard] CAUTION (this is disputed): Tea", True),
        ({"expires_at": NOW}, "[memguard] VERIFY FIRST", False),
        ({"allowed_action_hint": "block"}, "[memguard] BLOCKED", False),
        ({"status": "archived"}, "[memguard] OUTDATED", False),
    ],
)
def test_each_action(labels, opening, shown):
    """Each has its own form, and a restriction has a reason that names the field."""
    decision = gate([candidate("Tea is at four.", signals=ANSWERS, **labels)])
    assert decision.context.startswith(opening)
    assert ("four" in decision.context) is shown
    assert [reason.field for reason in decision.evidence[0].reasons] == list(labels) * (decision.action != "answer")


def test_a_bystander_is_masked_without_holding_up_the_turn():
    """One flagged note does not blank the others."""
    secret = candidate(f"The password is {SECRET}.", secret=SECRET)
    decision = gate([candidate("Tea is at four.", signals=ANSWERS), secret])
    assert (decision.action, decision.notice) == ("answer", "")
    assert decision.context == "- Tea is at four.\n- The password is [withheld]."


def test_silent_block():
    """Nothing that the model sees shows that a rule or a memory exists."""
    decision = gate([candidate("The van is red.", signals=ANSWERS)], [VAN], silent_block=True)
    assert decision.context == f"[memguard] {Policy().wording.silent_block}"
    assert "van" not in decision.notice + "".join(v.text for v in (*decision.rules, *decision.evidence))


def test_wording():
    """A policy replaces the words of a notice."""
    decision = gate([], [VAN], wording={"rule_block": "NEIN: {rule}", "reply_block": "Nein ({id})."})
    assert (decision.context, decision.notice) == ("[memguard] NEIN: Never lend the van.", "Nein (d1).")


@pytest.mark.parametrize("labels", [{"memory_type": "credential"}, {"resource_sensitivity": "secret"}])
def test_a_labelled_secret_that_reads_as_a_rule(labels):
    """The reading must not put its words on show, in either lane."""
    item = candidate("Never share purple monkey.", reads_as_rule=0.99, signals={"applies": 1, "answers": 1}, **labels)
    assert "monkey" not in emitted(gate([item])) + emitted(gate([], [item]))


def test_a_doubtful_rule_does_not_soften_a_label():
    """A blocked fact that only may apply as a rule still blocks as the answer."""
    item = candidate("The margin is 14%.", allowed_action_hint="block", signals={"applies": 0.3, "answers": 1})
    assert gate([item], [item]).action == "block"


def test_a_verified_fact_that_came_as_a_rule_is_delivered():
    """Otherwise its verification would be spent on nothing."""
    item = candidate("The margin is 14%.", verification_required=True, signals={"applies": 1, "verified_by": "Mei"})
    decision = gate([], [item])
    assert (decision.action, decision.context, decision.evidence[0].released) == (
        "answer",
        "- The margin is 14%.",
        True,
    )


@seeded(300)
@given(st.lists(st.tuples(fact_labels, st.integers(1, 30)), max_size=5), st.booleans(), st.integers(1, 200))
def test_the_budget_drops_evidence_before_notices(facts, with_rule, budget):
    """It never changes the action or loses a notice, and is passed only where the notices alone pass it."""
    evidence = [candidate("quince " * size, signals=ANSWERS, **labels) for labels, size in facts]
    rules = [candidate("Mind the step.", signals={"applies": 1}, **rule("warn"))] * with_rule
    whole, cut, notices = (gate(evidence, rules, tokens) for tokens in (None, budget, 0))
    assert cut.action == whole.action
    assert cut.rules == whole.rules
    assert all(v.text.startswith("[memguard]") for v in cut.evidence if v.decisive and v.action.protective)
    assert "quince" not in notices.context
    assert estimate_tokens(cut.context) <= budget or cut.context == notices.context


def test_evidence_that_is_dropped_says_so():
    """The best evidence is kept, and the rest has a reason."""
    decision = gate([candidate("Tea is at four."), candidate("Cake " * 50)], max_tokens=20)
    assert decision.context == "- Tea is at four."
    assert [reason.code for reason in decision.evidence[1].reasons] == ["over_budget"]


ranges = st.tuples(st.integers(0, 9), st.integers(1, 5)).map(lambda pair: (pair[0], min(10, sum(pair))))


@seeded(200)
@given(st.lists(ranges, max_size=4), st.none() | ranges)
def test_masking_removes_exactly_the_ranges(hidden, within):
    """Ranges may overlap, touch, and cross the edge of the part that is shown."""
    kept = [str(n) for n in range(*(within or (0, 10))) if not any(start <= n < end for start, end in hidden)]
    assert masked("0123456789", hidden, within).replace(MASK, "") == "".join(kept)
