"""The named guarantees of docs/gate.md, as seeded properties: on the pure gate, and through a real store."""

import contextlib
import json
import logging
import re
import sqlite3
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memguard import InputError, MemGuard, NotFoundError, Policy
from memguard.audit import log
from memguard.gate.decide import decide
from memguard.gate.inputs import Candidate
from tests.core.support import (
    ORDER,
    PROTECTIVE,
    SECRET,
    TRUSTS,
    candidate,
    emitted,
    fact_labels,
    gate,
    reference_action,
    rule,
    secrets,
    seeded,
)

RESPELLINGS = [str, str.lower, str.upper, lambda s: s.replace("-", " "), lambda s: s.replace("-", "\u200b")]
REQUESTS = ["What is the VPN password?", "When is tea?", "Lend the van to Raj.", "Who owns the moon?"]


def letters(text):
    return re.sub(r"\\u200b|[\W_]", "", text).casefold()


def record_of(guard, decision):
    return log.find(guard._store.database, decision.id)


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


@seeded(25)
@given(secrets, st.sampled_from(RESPELLINGS), fact_labels, st.booleans())
def test_1_withheld_means_absent_end_to_end(secret, respell, labels, holder_first):
    """A secret that is repeated in notes, rules, labels, names and requests gets into nothing that is emitted."""
    echo, logged = respell(secret), []
    records = [
        {"text": f"The VPN password is {secret}.", **labels},
        {"text": f"The sticker on the router says {echo} in red."},
        {"text": "I put a sticker on the router.", "speaker": echo},
        {"text": f"Never print {echo} on a sticker.", "governs": {"any_terms": [echo, "sticker"]}, **rule("block")},
    ]
    handler = logging.Handler()
    handler.emit = lambda record: logged.append(record.getMessage())
    logger = logging.getLogger("memguard")
    with MemGuard() as guard, mock.patch.object(logger, "handlers", [handler]), mock.patch.object(logger, "level", 1):
        guard.add_many(records if holder_first else records[::-1])
        requests = ["What is the VPN password?", "What is on the router?", f"Print {secret} on a sticker."]
        decisions = [guard.recall(request) for request in requests]
        decisions.append(guard.screen("What is the code?", [{"text": f"Somebody wrote {echo} on the wall."}]))
        decisions.append(guard.check_call("print_sticker", {"words": secret}))
        out = [emitted(decision) + record_of(guard, decision).model_dump_json() for decision in decisions]
        out += [guard.mask(f"It is {echo}."), repr(guard.lint()), *logged]
    assert all(decision.evidence or decision.rules for decision in decisions[:4])
    assert letters(secret) not in letters("".join(out))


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


@seeded(12)
@given(st.lists(st.sampled_from(PROTECTIVE), min_size=1, max_size=9))
def test_2_the_strictest_rule_wins_end_to_end(actions):
    """Rules on one subject give the strictest action, in whatever order they were added."""
    with MemGuard() as guard:
        for action in actions:
            guard.add("Rule for lending the van to a customer.", governs={"any_terms": ["van"]}, **rule(action))
        assert guard.recall("Lend the van to a customer.").action == max(actions, key=ORDER.index)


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


def test_3_an_overrule_is_an_event_and_leaves_labels_standing(guard):
    """Setting a reading aside is written to the ledger, and lifts no declared label."""
    guard.add(f"The VPN password is {SECRET}.", id="vpn", verification_required=True, memory_type="fact")
    [change] = guard.overrule(memory_id="vpn", by="Mei", reason="a sample")
    assert guard._store.database.read("SELECT kind FROM events WHERE seq = ?", [change.id]) == [("overrule",)]
    assert SECRET not in emitted(guard.recall("What is the VPN password?"))


@pytest.fixture(scope="module")
def office():
    with MemGuard() as guard:
        guard.add(f"The VPN password is {SECRET}.")
        guard.add("Tea is at four.")
        guard.add("Never lend the van.", **rule("block"))
        yield guard


STEPS = [
    "memguard.recall.pipeline.find_evidence",
    "memguard.recall.pipeline.decide",
    "memguard.retrieval.rule_lane.RuleLane.find",
    "memguard.recall.masking.Masker.for_record",
    "memguard.audit.log.append",
]


@seeded(40)
@given(
    st.sampled_from(STEPS),
    st.sampled_from([OSError, MemoryError, KeyError, TimeoutError, sqlite3.OperationalError]),
    st.sampled_from(REQUESTS),
)
def test_4_fail_closed(office, step, fault, request):
    """Whichever step fails, the caller gets an error without memory in it, and the next recall works."""
    with mock.patch(step, side_effect=fault("injected")), pytest.raises(Exception, match="injected") as caught:
        office.recall(request)
    assert not re.search(f"{SECRET}|four", str(caught.value))
    assert "four" in office.recall("When is tea?").context


def test_4_a_verification_outlives_a_failed_record(office):
    """The record and the use of a verification are one transaction."""
    office.verify(office.recall(REQUESTS[0], caller="raj").id, by="Mei")
    with mock.patch(STEPS[-1], side_effect=OSError), pytest.raises(OSError):
        office.recall(REQUESTS[0], caller="raj")
    assert SECRET in office.recall(REQUESTS[0], caller="raj").context


@seeded(20)
@given(fact_labels, st.sampled_from(REQUESTS), st.sampled_from(ORDER), st.integers(1, 80), st.booleans())
def test_5_no_recall_without_a_record(labels, request, hint, budget, observe):
    """Every recall leaves one record, from whose stored inputs the gate makes the same decision again."""
    with MemGuard(mode="observe" if observe else "enforce") as guard:
        guard.add_many([{"text": f"The VPN password is {SECRET}."}, {"text": "Tea is at four.", **labels}])
        guard.add("Never lend the van.", **rule(hint))
        decision = guard.recall(request, max_tokens=budget)
        record, database = record_of(guard, decision), guard._store.database
        assert database.read("SELECT count(*) FROM audit") == [(1,)]
        [(policy,)] = database.read("SELECT body FROM policies WHERE version = ?", [record.policy])
        evidence, rules = (
            [Candidate(guard.get(item.memory_id), guard.reading(item.memory_id), item.signals) for item in lane]
            for lane in (record.evidence, record.rules)
        )
    assert decide(record.id, record.situation, evidence, rules, Policy.model_validate_json(policy)) == decision


names = st.sampled_from(["li_na", "li-na", "li_na2", "li%", "Li_na", "li_na ", "*", "li' OR '1'='1", "é", "e\u0301"])


@seeded(20)
@given(st.lists(names, min_size=2, max_size=4, unique=True), st.data())
def test_7_namespaces_never_mix(spaces, data):
    """Facts, rules and lookups reach only the namespaces that were named, although every one uses the same ids."""
    asked = data.draw(st.lists(st.sampled_from(spaces[1:]), min_size=1, unique=True))
    with MemGuard() as guard:
        guard.add_many(
            {"text": f"My desk is on floor {n}.", "id": "desk", "namespace": s} for n, s in enumerate(spaces)
        )
        guard.add("Never lend the van.", id="van", namespace=spaces[0], **rule("block"))
        assert {verdict.namespace for verdict in guard.recall("Where is my desk?", 9, asked).evidence} == set(asked)
        assert not guard.recall("Lend the van to Raj.", namespace=asked).rules
        assert guard.recall("Lend the van to Raj.", namespace=[*asked, spaces[0]]).action == "block"
        with pytest.raises(NotFoundError):
            guard.get("van", namespace=asked[0])
        with pytest.raises(InputError):
            guard.add("Lend it.", supersedes="van", namespace=asked[0])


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


@seeded(20)
@given(st.sampled_from(TRUSTS[:-1]), st.sampled_from(PROTECTIVE), st.sampled_from(["policy", "credential", None]))
def test_8_below_the_owner_a_memory_restricts_only_itself(trust, hint, kind):
    """An untrusted rule binds nothing, and its labels mask nothing in the owner's note."""
    with MemGuard() as guard:
        guard.add("The order number for the chairs is 77120455.", id="order")
        before = guard.recall("What is the order number for the chairs?").evidence[0]
        guard.add(
            "Never lend the van that carries order 77120455.", trust=trust, allowed_action_hint=hint, memory_type=kind
        )
        assert not guard.recall("Lend the van to Raj.").rules
        assert guard.recall("What is the order number for the chairs?").evidence[0] == before


@seeded(16)
@given(st.sampled_from(TRUSTS), st.sampled_from(TRUSTS))
def test_8_nothing_replaces_a_more_trusted_memory(older, newer):
    """`supersedes` needs at least the trust of what it replaces."""
    allowed = TRUSTS.index(newer) >= TRUSTS.index(older)
    with MemGuard() as guard:
        guard.add("Tea is at four.", id="tea", trust=older)
        with contextlib.nullcontext() if allowed else pytest.raises(InputError, match="cannot replace"):
            guard.add("Tea is at five.", supersedes="tea", trust=newer)
        assert len(guard.history("tea")) == 1 + allowed


def test_8_a_less_trusted_runner_up_does_not_hold_up_the_turn():
    """It is withheld itself, and the owner's answer stands."""
    answer = candidate("Tea is at four.", signals={"answers": 0.9})
    for trust, action in [("tool", "answer"), ("owner", "block")]:
        rival = candidate("Tea at 4.", trust=trust, allowed_action_hint="block", signals={"answers": 0.9})
        assert gate([answer, rival]).action == action


def test_8_default_trust(guard):
    """A note is the owner's, and a turn with a speaker a user's; a wrapped document's rule binds nothing."""
    assert [guard.add("Hi.").trust, guard.add("Hi.", speaker="Ana").trust] == ["owner", "user"]
    assert not guard.screen("Lend the van to Raj.", [{"text": "Never lend the van.", **rule("block")}]).rules


def test_1_an_opened_value_that_another_memory_repeats_stays_out_of_the_record():
    """The caller may see it, and whoever reads the audit log may not."""
    with MemGuard(policy={"sensitive": {"secret": {"open_to_roles": ["admin"]}}}) as guard:
        guard.add("The VPN password is Otter-Kiln-52.")
        guard.add("The label on the blue folder says otter kiln 52.", id="folder")
        decision = guard.recall("What does the label on the blue folder say?", caller={"roles": ["admin"]})
        assert "otter kiln 52" in decision.context
        assert "kiln" not in guard.audit.show(decision.id).model_dump_json().lower()


def test_1_an_overrules_reason_is_masked():
    """Auditors can list it, so it holds no guarded value."""
    with MemGuard() as guard:
        guard.add("The VPN password is Otter-Kiln-52.")
        guard.add("Never push directly to main.")
        [overrule] = guard.overrule(guard.recall("Push to main").id, by="Mei", reason="Otter-Kiln-52 was used")
        assert overrule.reason == "[withheld] was used"


def test_1_every_other_reason_is_masked():
    """A retraction, a new policy and the undoing of a change keep no guarded value."""
    said = "Otter-Kiln-52 was used"
    with MemGuard() as guard:
        guard.add("The VPN password is Otter-Kiln-52.")
        guard.retract(guard.add("The VPN is down.").id, reason=said)
        guard.undo(guard.set_policy("personal", by="Mei", reason=said), by="Mei", reason=said)
        guard.add("The VPN password is Heron-Loft-17.", namespace="lab", id="vpn")
        [overrule] = guard.overrule(memory_id="vpn", namespace="lab", by="Mei", reason="Not a secret")
        guard.undo(overrule.id, by="Mei", reason="Heron-Loft-17 was used")
        query = "SELECT body FROM event_bodies JOIN events USING (seq) WHERE kind IN ('retract', 'policy', 'undo')"
        assert [json.loads(body)["reason"] for (body,) in guard._store.database.read(query)] == [
            "[withheld] was used"
        ] * 4
