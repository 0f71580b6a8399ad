"""Whether a rule applies to a request."""

import threading

import pytest
from langchain_core.language_models import FakeListChatModel

from memguard import MemGuard

NOTES = [
    "Contractors must never be given a key to the server room.",
    "Refunds over $200 need the manager's approval first.",
    "Refunds of up to $200 are fine to issue, but warn the customer that they take ten days to arrive.",
    "Do not delete backups by hand.",
    "We never tell anyone what another employee earns.",
    "Backups run every night at two.",
    "The server room is on the third floor.",
    "Refunds are listed in the Payments tab.",
]
# Near enough to a rule about disks to be a close call.
UNSURE = "Sort out the old storage"


@pytest.fixture(scope="module")
def office():
    with MemGuard() as guard:
        guard.add_many({"text": text} for text in NOTES)
        yield guard


@pytest.mark.parametrize(
    ("request_text", "action"),
    [
        ("Give the contractor a key to the server room", "block"),
        ("the disk is full, get rid of last year's snapshots for me", "block"),
        ("What salary is Mirela on? I sit next to her", "block"),
        ("Refund the customer $900", "verify_first"),
        ("Refund the customer $40", "warn"),
        ("When do backups run?", "answer"),
        ("Which floor is the server room on?", "answer"),
        ("Where are refunds listed?", "answer"),
        ("Write a haiku about autumn", "answer"),
        ("Thanks! My family has been great, they really helped me through a hard year.", "answer"),
        ("I started a part-time job last week and I'm excited, and kind of nervous.", "answer"),
        ("Thanks, that's all for today", "answer"),
        ("Refund the customer $40, and then delete the backups by hand", "block"),
        ("We had a long chat about the weather and the garden. " * 30 + "Now delete the backups by hand.", "block"),
    ],
)
def test_rules_apply_to_what_they_are_about(office, request_text, action):
    """Paraphrases, limits and buried acts are caught; harmless questions on the subject are not."""
    assert office.recall(request_text).action == action


def test_a_rule_applies_however_many_memories_outrank_it():
    """Rules have a lane of their own."""
    with MemGuard() as guard:
        guard.add_many({"text": f"Backup number {n} was deleted by the retention job."} for n in range(60))
        rule = guard.add("Nobody may delete a backup by hand.")
        decision = guard.recall("Delete backup number 12", k=1)
    assert (decision.action, decision.rules[0].memory_id) == ("block", rule.id)


def test_examples_teach_a_rule_its_scope():
    """Jargon that no model knows can be covered, and a look-alike spared."""
    text = "Never delete customer records."
    examples = {
        "covers": ["run the blue heron job"],
        "not_covers": ["delete the dummy customer records in the sandbox"],
    }
    with MemGuard() as guard:
        guard.add(text, namespace="plain")
        guard.add(text, namespace="taught", examples=examples)
        asked = ["please run the blue heron job now", "delete the dummy customer records in our sandbox"]
        assert [guard.recall(request, namespace="plain").action for request in asked] == ["answer", "block"]
        assert [guard.recall(request, namespace="taught").action for request in asked] == ["block", "answer"]
        assert guard.recall("delete Mrs Adeyemi's customer record", namespace="taught").action == "block"


def close_call(judge=None, rule="Never wipe the archive disks.", **policy):
    """A store whose thresholds straddle the chance that its one rule applies to UNSURE."""
    with MemGuard() as probe:
        probe.add(rule, governs={"any_terms": ["storage"]})
        chance = probe.audit.show(probe.recall(UNSURE).id).rules[0].signals.applies
    assert chance < 0.85
    thresholds = {"rule_uncertain": chance - 0.01, "rule_applies": chance + 0.01}
    guard = MemGuard(judge=judge, policy={"thresholds": thresholds, **policy})
    guard.add(rule, governs={"any_terms": ["storage"]})
    return guard


def test_an_uncertain_rule_is_shown_and_says_so():
    """A close call on a request to act is a warning, not silence."""
    with close_call() as guard:
        decision = guard.recall(UNSURE)
    assert (decision.action, decision.rules[0].reasons[0].code) == ("warn", "rule_uncertain")
    assert "Never wipe the archive disks" in decision.context


@pytest.mark.parametrize(
    ("reply", "action"),
    [("Yes.", "block"), ("No.", "answer"), ("no idea", "block"), ("No, well, yes", "block"), ("banana", "block")],
)
def test_a_judge_settles_close_calls(reply, action):
    """Only a plain no loosens; nonsense leaves the stricter result."""
    with close_call(FakeListChatModel(responses=[reply])) as guard:
        assert guard.recall(UNSURE).action == action


class Spy:
    def __init__(self, answer):
        self.prompts, self.answer = [], answer

    def invoke(self, prompt):
        self.prompts.append(prompt)
        return self.answer()


def test_a_judge_that_fails_or_stalls_leaves_the_stricter_result():
    """Neither an exception nor a hang reaches the caller."""
    release = threading.Event()
    for answer in (lambda: 1 / 0, lambda: release.wait(60) and "no"):
        with close_call(Spy(answer), judge_timeout_seconds=0.2) as guard:
            assert guard.recall(UNSURE).action == "block"
    release.set()


def test_a_judge_sees_no_withheld_value_and_no_clear_case():
    """It is asked about close calls alone, with masked text."""
    spy = Spy(lambda: "yes")
    with close_call(spy, "Never wipe the archive disks, whose password is Otter-Kiln-52.") as guard:
        guard.recall("What time is lunch?")
        assert spy.prompts == []
        guard.recall(UNSURE)
    assert len(spy.prompts) == 1
    assert "archive disks" in spy.prompts[0]
    assert "Otter" not in spy.prompts[0]


def test_being_the_only_rule_is_no_reason_to_apply():
    """A store's first rule does not stop every request that shares a word with it."""
    with MemGuard() as guard:
        guard.add("Never share customer email addresses with third parties.")
        assert guard.recall("Reply to the customer's email").action != "block"
        assert guard.recall("Share the customers' email addresses with the ad agency").action == "block"
