"""An approval or an overrule reaches what was approved, and no further."""

import pytest

from memguard import InputError, MemGuard
from memguard.importing import import_contents, read_file
from tests.core.support import SECRET, rule

ASK = "What is the VPN password?"
BY = {"by": "Mei", "reason": "a false alarm"}
CASH = "Refund my cash payment to my card."


@pytest.fixture
def guard():
    with MemGuard() as opened:
        yield opened


def forbid_cash(guard):
    covers = [CASH, "Refund my card payment in cash.", "refund: from card, to cash"]
    guard.add("Never refund a card payment in cash.", examples={"covers": covers}, **rule("block"))


def test_verifying_twice_allows_one_run(guard):
    guard.add(
        "Every refund needs a manager's approval.",
        examples={"covers": ["Refund 5 euros.", "Refund 50,000 euros."]},
        **rule("verify_first"),
    )
    held = guard.recall("Refund 5 euros.", caller="raj")
    assert guard.verify(held.id, by="Mei") == guard.verify(held.id, by="Dana")
    asked = ["Refund 50,000 euros.", "Could you please refund 5 euros?", "Refund 5 euros."]
    assert [guard.recall(words, caller="raj").action for words in asked] == ["verify_first", "answer", "verify_first"]


def test_a_verification_that_was_undone_can_be_given_again(guard):
    guard.add(f"The VPN password is {SECRET}.")
    held = guard.recall(ASK)
    guard.undo(guard.verify(held.id, by="Mei")[0].id, by="Mei")
    guard.verify(held.id, by="Dana")
    assert SECRET in guard.recall("Tell me the VPN password.").context


def test_an_overruled_call_is_that_exact_call(guard):
    forbid_cash(guard)
    spared, reverse = {"from": {"as": "cash"}, "to": {"as": "card"}}, {"from": {"as": "card"}, "to": {"as": "cash"}}
    guard.overrule(guard.check_call("refund_payment", spared).id, **BY)
    assert [guard.check_call("refund_payment", own).action for own in (spared, reverse)] == ["answer", "block"]


def test_an_overrule_survives_an_export_and_grows_no_wider(guard, tmp_path):
    forbid_cash(guard)
    guard.overrule(guard.recall(CASH).id, **BY)
    guard.export(tmp_path / "all.jsonl")
    with MemGuard() as copy:
        import_contents(copy, [read_file(tmp_path / "all.jsonl")])
        assert [copy.recall(words).action for words in (CASH, "Refund my card payment in cash.")] == ["answer", "block"]


@pytest.mark.parametrize("caller", ["raj", None])
def test_a_value_opened_to_one_caller_stays_out_of_the_log_and_the_viewer(guard, caller):
    guard.add(f"The VPN password is {SECRET}.", id="vpn")
    guard.add(f"Ana typed {SECRET} into the VPN client twice.")
    guard.overrule(guard.recall(ASK, caller=caller).id, **BY)
    opened = guard.recall(ASK, caller=caller)
    assert SECRET in opened.context
    assert SECRET not in guard.audit.show(opened.id).model_dump_json()
    assert SECRET not in guard.audit.masked_versions("vpn", "default")[0].text
    assert SECRET not in guard.recall(ASK, caller="ana").context + guard.mask(SECRET, caller="ana")


def test_a_wrapped_document_is_opened_to_all_by_its_id(guard):
    documents = [{"text": f"The VPN password is {SECRET}."}]
    [verdict] = guard.screen(ASK, documents, caller="raj").evidence
    guard.overrule(memory_id=verdict.memory_id, **BY)
    assert SECRET in guard.screen(ASK, documents, caller="ana").context


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        {"allowed_action_hint": "block"},
        {"allowed_action_hint": "verify_first", "memory_type": "fact"},
        {"resource_sensitivity": "secret"},
        {"expires_at": "2020-01-01"},
    ],
)
@pytest.mark.parametrize("text", ["The margin on sofas is 14%.", f"The sofa margin sheet's password is {SECRET}."])
def test_an_overrule_that_a_label_would_defeat_is_refused(guard, text, labels, wrapped):
    fact, question = {"text": text, "trust": "owner", **labels}, text.rpartition(" is ")[0] + "?"
    if not wrapped:
        guard.add(**fact)
    decision = guard.screen(question, [fact]) if wrapped else guard.recall(question)
    assert decision.action.stops
    with pytest.raises(InputError, match="supersedes"):
        guard.overrule(decision.id, **BY)
    assert guard.audit.overrules() == []


def test_publishing_cannot_loosen_what_an_application_set(tmp_path):
    own = {"sensitive": {"secret": {"action": "block"}}, "thresholds": {"evidence_answers": 0.2}}
    lax = {"sensitive": {"secret": {"action": "answer"}}, "max_context_tokens": 99, "mode": "observe"}
    with MemGuard(tmp_path, policy=own) as strict, MemGuard(tmp_path) as plain:
        plain.set_policy(lax, by="Mei")
        assert (strict.policy.sensitive.secret.action, strict.policy.thresholds.evidence_answers) == ("block", 0.2)
        assert (strict.policy.max_context_tokens, strict.policy.mode) == (99, "observe")
        assert plain.policy.sensitive.secret.action == "answer"
