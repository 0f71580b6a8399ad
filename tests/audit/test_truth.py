"""The record says what the model had, who wrote a reply, and what became of each held decision."""

import shutil
from pathlib import Path

import pytest
from langchain_core.runnables import RunnableLambda

from langchain_memguard import GuardedRunnable
from memguard import HIDDEN, MASK, InputError, MemGuard, NotFoundError
from tests.audit.agents import PAYMENTS, Run

REFUND = "Refund this card payment in cash."
PASSWORD = "What is the wifi password?"


@pytest.fixture(autouse=True)
def _payments(guard):
    guard.add(**PAYMENTS)
    guard.set_policy({"audit": {"record_replies": True}}, by="olga")


def outcome(guard, decision_id):
    found = guard.audit.show(decision_id).outcome
    return found.state, found.by, found.reason


def test_a_value_that_the_model_had_is_not_called_withheld(guard, run):
    guard.add("The shed is number 48213.", id="shed")
    early = guard.recall("Which is the shed, and what is the wifi password?")
    assert "48213" in early.context
    guard.add("My locker code is 48213.")
    shown = guard.audit.show(early.id).shown
    assert (f"number {HIDDEN}" in shown, shown.count(MASK), "48213" in shown) == (
        True,
        early.context.count(MASK),
        False,
    )
    assert "the model had the value" in run("audit", "show", early.id)


def test_a_released_password(guard, run):
    held = Run(guard, PASSWORD).resume(approved=True, by="dana")
    assert "Heron-Spoke-41" in held.model.requests[0][0].text
    assert "No model was called" in run("audit", "show", held.id)
    shown = run("audit", "show", guard.audit.show(held.id).outcome.led_to)
    assert ("the model had the value" in shown, "Heron" in shown) == (True, False)


def test_a_blocked_turn_calls_no_model_and_ends_with_our_notice(guard, run):
    blocked = Run(guard, REFUND)
    [reply] = guard.audit.followers(blocked.id)
    assert (blocked.model.requests, guard.audit.show(blocked.id).halted, reply.author) == ([], True, "memguard")
    assert "No model was called" in run("audit", "show", blocked.id)
    assert "no model wrote" in run("audit", "show", reply.id)
    assert "does not say whether a model" in run("audit", "show", guard.recall(REFUND).id)


def test_a_models_reply_is_recorded_without_the_notice(guard):
    held = Run(guard, PASSWORD, verifier=None, append_notice=True)
    [reply] = guard.audit.followers(held.id)
    assert "must be verified" in held.result["messages"][-1].text
    assert (reply.author, reply.shown, guard.audit.show(held.id).halted) == ("model", "That is done.", False)


def test_a_chain_records_the_same(guard):
    def refusing(_):
        return {"approved": False, "by": "dana", "reason": "Not staff."}

    chain = GuardedRunnable(RunnableLambda(lambda _: "Hello."), guard=guard, verifier=refusing)
    for request in (REFUND, PASSWORD):
        chain.invoke(request)
    blocked, held = guard.audit.list()
    assert (blocked.halted, held.halted, outcome(guard, held.id)) == (True, True, ("refused", "dana", "Not staff."))


def test_an_approved_call_is_one_row(guard, run):
    held = Run(guard, amount=900)
    assert outcome(guard, held.id) == ("pending", None, "")
    assert held.id in run("audit", "list", "--outcome", "pending")
    assert held.resume(approved=True, by="dana", reason="Checked the order.").paid == ["Paid 900."]
    assert outcome(guard, held.id) == ("approved", "dana", "Checked the order.")
    [row] = run("audit", "list", "--kind", "tool_call").splitlines()
    assert "approved by dana" in row
    assert guard.audit.list(outcome="pending") == []


def test_a_refusal_has_its_name_and_reason(guard, run):
    held = Run(guard, amount=900).resume(approved=False, by="dana", reason="suspected fraud")
    assert (held.paid, outcome(guard, held.id)) == ([], ("refused", "dana", "suspected fraud"))
    shown = run("audit", "show", held.id)
    assert ("refused by dana" in shown, "suspected fraud" in shown) == (True, True)
    assert "dana refused" in run("verify", held.id, "--by", "olga", status=2)
    run("undo", guard.audit.show(held.id).outcome.change_id, "--by", "dana")
    assert outcome(guard, held.id)[0] == "pending"
    assert guard.audit.verify()


def test_a_refusal_with_no_name_can_still_be_approved_by_id(guard):
    held = Run(guard, amount=900).resume(approved=False)
    assert outcome(guard, held.id) == ("refused", None, "")
    guard.verify(held.id, by="dana")
    assert Run(guard, amount=900).paid == ["Paid 900."]
    assert outcome(guard, held.id) == ("approved", "dana", "")


@pytest.mark.parametrize("amount", [400, 800])
def test_an_edited_call_is_one_row(guard, run, amount):
    held = Run(guard, amount=900).resume(approved=True, by="dana", arguments={"amount": amount}, reason="Too much.")
    assert (held.paid, outcome(guard, held.id)) == ([f"Paid {amount}."], ("edited", "dana", "Too much."))
    assert guard.audit.followers(held.id)[0].arguments == {"amount": amount}
    [row] = run("audit", "list", "--kind", "tool_call").splitlines()
    assert "edited by dana" in row


def test_of_two_reviewers_the_refusal_wins(guard, run):
    first = Run(guard, amount=900)
    run("refuse", first.id, "--by", "olga")
    assert (first.resume(approved=True, by="dana").paid, outcome(guard, first.id)[:2]) == ([], ("refused", "olga"))
    second = Run(guard, amount=900)
    guard.verify(second.id, by="olga")
    second.resume(approved=False, by="dana")
    assert (outcome(guard, second.id)[:2], Run(guard, amount=900).paid) == (("refused", "dana"), [])


def test_what_cannot_be_refused(guard, turns):
    used = Run(guard, amount=900).resume(approved=True, by="dana")
    for decision_id, advice in [(turns["block"].id, "nothing to refuse"), (used.id, "too late")]:
        with pytest.raises(InputError, match=advice):
            guard.refuse(decision_id, by="olga")


def test_erasing_a_caller_takes_the_reason_for_refusing_them(guard):
    Run(guard, amount=900).resume(approved=False, by="dana", reason="suspected fraud")
    guard.erase_person(caller="mei", confirm=True)
    assert not [path for path in Path("store").iterdir() if b"fraud" in path.read_bytes()]
    assert guard.audit.verify()


def test_erasing_a_caller_takes_the_reason_for_withdrawing_their_approval(guard):
    held = guard.check_call("pay_invoice", {"amount": 900}, caller="mei")
    guard.verify(held.id, by="dana")
    guard.refuse(held.id, by="olga", reason="suspected fraud")
    guard.erase_person(caller="mei", confirm=True)
    assert not [path for path in Path("store").iterdir() if b"fraud" in path.read_bytes()]
    assert guard.audit.verify()


def test_a_refusal_outlasts_its_reason(guard):
    guard.add("Ticket ZX4471 is about a late parcel.", id="ticket")
    held = guard.check_call("pay_invoice", {"amount": 900}, caller="mei")
    guard.refuse(held.id, by="dana", reason="The same as ZX4471.")
    guard.erase("ticket")
    outcome = guard.audit.show(held.id).outcome
    assert (outcome.state, outcome.reason) == ("refused", "")
    with pytest.raises(InputError, match="refused"):
        guard.verify(held.id, by="olga")
    assert guard.audit.verify()


def test_older_records_say_what_they_lack(tmp_path, run):
    store = shutil.copytree(Path(__file__).parent.parent / "fixtures" / "release-0.1.0" / "store", tmp_path / "old")
    with MemGuard(store) as old:
        held = [record for record in old.audit.scan() if record.held]
        [reply, *_] = old.audit.list(kind="reply")
        assert {record.outcome.state for record in held} == {"unknown"}
        old.refuse(held[0].id, by="dana")
        assert outcome(old, held[0].id) == ("refused", "dana", "")
    assert "cannot say whether" in run("audit", "show", held[1].id, "--store", store)
    assert "does not say whether a model wrote it" in run("audit", "show", reply.id, "--store", store)


def test_reasons_lose_values_that_were_learnt_later_or_elsewhere(guard, run, turns):
    [made] = guard.overrule(turns["block"].id, by="olga", reason="Raj said 48213 was fine.")
    guard.undo(guard.refuse(turns["verify_first"].id, by="olga", reason="Not 48213."), by="olga", reason="Or 48213.")
    guard.refuse(turns["verify_first"].id, by="olga", reason="Not 48213.")
    guard.add("My locker code is 48213.", namespace="elsewhere")
    asked = guard.check_call("open_locker", {"number": 48213})
    read = [guard.audit.changes(), guard.audit.preview_undo(made.id), guard.audit.list(), run("overrules")]
    assert "48213" not in str(read)
    assert guard.audit.show(asked.id).arguments == {"number": MASK}


def test_a_preview_names_the_turns_and_writes_nothing(guard, run, turns):
    other = guard.recall("Give this customer a cash refund for her card payment.")
    assert other.action == "block"
    head = guard.audit.head()
    narrow, suspend = (guard.audit.preview_overrule(turns["block"].id, suspend=wide) for wide in (False, True))
    assert ([turn.id for turn in narrow.turns.changed], narrow.rules) == ([turns["block"].id], ())
    assert [turn.id for turn in suspend.turns.changed] == [turns["block"].id, other.id]
    assert [rule.memory_id for rule in suspend.rules] == ["no-cash"]
    opened = guard.audit.preview_overrule(turns["verify_first"].id).turns.changed
    assert [(turn.before, turn.after) for turn in opened] == [("verify_first", "answer")]
    assert "block → answer" in run("overrule", other.id, "--by", "olga", "--reason", "Why not?", "--dry-run")
    assert guard.audit.head() == head


def test_a_preview_of_undoing(guard, turns):
    [made] = guard.overrule(turns["block"].id, by="olga", reason="The terminal is down.")
    spared = guard.recall(REFUND)
    assert [(turn.id, turn.after) for turn in guard.audit.preview_undo(made.id).turns.changed] == [(spared.id, "block")]
    guard.overrule(memory_id="no-cash", suspend=True, by="olga", reason="For good.")
    assert guard.audit.preview_undo(made.id).turns.changed == ()
    with pytest.raises(NotFoundError):
        guard.audit.preview_undo(1)


def test_accepted_labels_are_on_record_and_can_be_undone(guard):
    copy = guard.accept("wifi", by="olga", reason="It is a password.")
    [change] = guard.audit.changes()
    assert (change.kind, change.by, change.memory_id) == ("labels", "olga", "wifi")
    guard.undo(change.id, by="dana")
    assert {version.id: version.state for version in guard.versions("wifi")} == {
        "wifi": "current",
        copy.id: "retracted",
    }
    assert guard.audit.changes()[0].undone_by == "dana"
