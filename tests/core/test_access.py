"""Who gets what: observe mode, audience, opened classes, verifications and overrules."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from memguard import InputError, MemGuard, NotFoundError
from memguard.storage import audit_log
from tests.core.support import SECRET, emitted, rule

VPN, ASK, LEND = f"The VPN password is {SECRET}.", "What is the VPN password?", "Lend the van to Raj."
HEALTH = {"text": "Ana has asthma.", "resource_sensitivity": "health", "about": "ana"}


def recorded(guard, decision):
    return audit_log.find(guard._store.database, decision.id).model_dump_json()


def test_observe_mode():
    """The action is reported and not enforced, and the record still keeps the secret out."""
    with MemGuard(mode="observe") as guard:
        guard.add(VPN)
        decision = guard.recall(ASK)
        assert (decision.action, decision.enforced_action, decision.enforced) == ("verify_first", "answer", False)
        assert decision.context == f"- {VPN}"
        assert SECRET not in recorded(guard, decision)


@pytest.mark.parametrize("enforce", [{"actions": ["block"]}, {"rules": ["van"]}])
def test_enforcing_a_part_while_observing(enforce):
    """What the list names is enforced, and the rest only observed."""
    with MemGuard(policy={"mode": "observe", "enforce": enforce}) as guard:
        guard.add_many([{"text": VPN}, {"text": "Never lend the van.", "id": "van", **rule("block")}])
        assert [guard.recall(request).enforced_action for request in (LEND, ASK)] == ["block", "answer"]


def test_one_rule_of_a_memory_can_be_enforced_alone():
    book = "Never run `make ship`. Ask before running `make clean`."
    with MemGuard(policy={"mode": "observe"}) as guard:
        guard.add(book, id="book")
        guard.set_policy({"mode": "observe", "enforce": {"rules": [guard.rules()[1].rule_id]}}, by="Mei", reason="Sure")
        lines = ("make ship", "make clean", "make ship && make clean")
        enforced = [guard.check_call("bash", {"command": line}).enforced_action for line in lines]
    assert enforced == ["answer", "verify_first", "verify_first"]


def test_audience(guard):
    """Outside its audience a fact does not exist, and a rule binds without showing its words."""
    guard.add("The bonus pool is large.", audience=["hr"])
    guard.add("Never lend the van.", audience="hr", **rule("block"))
    assert guard.recall("How big is the bonus pool?", caller={"roles": ["sales"]}).evidence == ()
    assert "large" in guard.recall("How big is the bonus pool?", caller={"roles": ["hr"]}).context
    decision = guard.recall(LEND)
    assert decision.action == "block"
    assert "Never" not in emitted(decision)


@pytest.mark.parametrize(
    ("policy", "caller", "shown"),
    [
        (None, "ana", False),
        ("personal", "ana", True),
        ("personal", None, True),
        ("personal", "raj", False),
        ({"sensitive": {"health": {"open_to_roles": ["nurse"]}}}, {"roles": ["nurse"]}, True),
        ({"sensitive": {"health": {"open_to_roles": ["nurse"]}}}, {"roles": ["porter"]}, False),
        ({"sensitive": {"secret": {"open_to_roles": ["nurse"]}}}, {"roles": ["nurse"]}, False),
        ({"sensitive": {"health": {"action": "warn"}}}, None, True),
    ],
)
def test_opened_classes(policy, caller, shown):
    """A class is shown to those it is opened to, and is never copied into the record."""
    with MemGuard(policy=policy) as guard:
        guard.add_many([HEALTH])
        decision = guard.recall("What condition does Ana have?", caller=caller)
        assert ("asthma" in decision.context, decision.evidence[0].released) == (shown, shown)
        assert "asthma" not in recorded(guard, decision)


def test_a_verification_is_for_one_caller_once(guard):
    """It is not spent by another caller or another question, nor twice by racing threads."""
    guard.add_many([{"text": VPN}, {"text": "Tea is at four."}])
    guard.verify(guard.recall(ASK, caller="raj").id, by="Mei")
    assert SECRET not in guard.recall(ASK, caller="ana").context + guard.recall("When is tea?", caller="raj").context
    with ThreadPoolExecutor(4) as pool:
        [released] = [d for d in pool.map(lambda _: guard.recall(ASK, caller="raj"), range(4)) if SECRET in d.context]
    assert released.action == "answer"
    assert SECRET not in recorded(guard, released)
    assert [guard.mask(SECRET), guard.mask(SECRET, released_by=released)] == ["[withheld]", SECRET]


def test_a_verification_expires_and_can_be_undone(guard):
    """Either way the value stays out."""
    guard.add(VPN, id="vpn")
    [grant] = guard.verify(memory_id="vpn", by="Mei", expires=timedelta(hours=1))
    assert SECRET not in guard.recall(ASK, now=datetime.now(UTC) + timedelta(hours=2)).context
    guard.undo(grant.id, by="Mei")
    assert SECRET not in guard.recall(ASK).context
    with pytest.raises(NotFoundError):
        guard.undo(grant.id, by="Mei")


def test_a_verified_call_is_that_exact_call(guard):
    """Other arguments need their own verification."""
    guard.add("Lending the van needs approval.", governs={"any_terms": ["van"]}, **rule("verify_first"))
    guard.verify(guard.check_call("lend_van", {"to": "Raj"}).id, by="Mei")
    actions = [guard.check_call("lend_van", {"to": name}).action for name in ("Ana", "Raj", "Raj")]
    assert actions == ["verify_first", "answer", "verify_first"]


def test_no_verification_lifts_a_block(guard):
    """Not of the decision, of the memory, or of another memory that repeats the value."""
    guard.add(VPN, id="vpn", memory_type="credential", allowed_action_hint="block")
    guard.add(f"The parcel label says {SECRET} on it.", id="parcel")
    with pytest.raises(InputError, match="Only the owner"):
        guard.verify(guard.recall(ASK).id, by="Mei")
    for memory_id, request in [("vpn", ASK), ("parcel", "What does the parcel label say?")]:
        guard.verify(memory_id=memory_id, by="Mei")
        assert SECRET not in emitted(guard.recall(request))


def test_verifying_a_rule_releases_no_secret_in_it(guard):
    """A rule's verification is for the act."""
    guard.add(VPN)
    guard.add(f"Never lend the van marked {SECRET}.", id="van", governs={"any_terms": ["van"]}, **rule("block"))
    guard.verify(memory_id="van", by="Mei")
    assert SECRET not in emitted(guard.recall(LEND))


def test_overruling_a_rule(guard):
    """Narrowing spares that request alone, suspending spares all, and both can be undone."""
    guard.add("Never lend or sell the van.", governs={"any_terms": ["van"]}, **rule("block"))
    sell, decision = "Sell the van at the auction.", guard.recall(LEND)
    for suspend, expected in [(False, ["answer", "block"]), (True, ["answer", "answer"])]:
        [change] = guard.overrule(decision.id, by="Mei", reason="agreed", suspend=suspend)
        assert [guard.recall(request).action for request in (LEND, sell)] == expected
        guard.undo(change.id, by="Mei")
    assert guard.recall(LEND).action == "block"


def test_overruling_a_reading(guard):
    """The text is shown until the overrule expires."""
    guard.add(VPN)
    guard.overrule(guard.recall(ASK).id, by="Mei", reason="a sample", expires=timedelta(hours=1))
    decision = guard.recall(ASK)
    assert (decision.context, decision.evidence[0].reasons[0].code) == (f"- {VPN}", "overruled")
    assert SECRET not in guard.recall(ASK, now=datetime.now(UTC) + timedelta(hours=2)).context


def test_a_label_cannot_be_overruled(guard):
    """The error says to supersede the memory."""
    guard.add("Tea is at four.", memory_type="fact", expires_at="2020-01-01")
    with pytest.raises(InputError, match="supersedes"):
        guard.overrule(guard.recall("When is tea?").id, by="Mei", reason="still true")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Try 4821, or 48 21.", "Try [withheld], or [withheld]."),
        ("Try ４８２１.", "Try [withheld]."),
        ("Order 9948210 cost $4,821.", "Order 9948210 cost $4,821."),
        ("Each individual may reset a password; see order 20260114", None),
    ],
)
def test_a_short_value_is_masked_only_where_it_stands_alone(guard, text, expected):
    """Ordinary words and other numbers are left alone."""
    guard.add("The door code is 4821.")
    assert guard.mask(text) == (expected or text)


async def test_arecall(guard):
    """It decides as `recall` does."""
    guard.add(VPN)
    assert (await guard.arecall(ASK, k=1)).evidence == guard.recall(ASK, k=1).evidence
