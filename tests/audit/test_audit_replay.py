"""Replay, and a wrong decision as a scenario."""

import json
from pathlib import Path

import pytest

from memguard import InputError, NotFoundError
from memguard.evaluation import load_packet
from memguard.storage import audit_log

OPEN_SECRETS = {"sensitive": {"secret": {"action": "answer"}}}


def changes(replay):
    return [(change.id, change.before, change.after) for change in replay.changed]


def test_same_inputs_same_decisions(guard, turns):
    """Under its own policy every turn comes out the same, whatever was changed since."""
    guard.verify(turns["verify_first"].id, by="olga")
    assert guard.recall("What is the wifi password?", caller="raj").action == "answer"
    guard.check_call("refund_card_payment", {"method": "cash"})
    guard.overrule(turns["block"].id, by="olga", reason="Agreed.")
    guard.recall("Refund this card payment in cash.")
    guard.set_policy({"mode": "observe"}, by="olga")
    guard.recall("What is the wifi password?")
    guard.retract("no-cash")
    head = guard.audit.head()
    replay = guard.audit.replay()
    assert (replay.replayed, replay.changed, replay.skipped) == (7, (), {})
    assert guard.audit.head() == head


def test_another_policy(guard, turns):
    """It names the turn and the memory that change, and shows no value that the new policy would release."""
    replay = guard.audit.replay(OPEN_SECRETS)
    assert changes(replay) == [(turns["verify_first"].id, "verify_first", "answer")]
    [shift] = replay.changed[0].memories
    assert (shift.memory_id, shift.withheld_before, shift.withheld_after) == ("wifi", True, False)
    assert "Heron" not in replay.model_dump_json()
    assert guard.audit.replay(OPEN_SECRETS, caller="ana").changed == ()


def test_replay_agrees_with_a_live_recall(guard):
    """A value repeated in another memory is released in the replay, as it is under that policy for real."""
    guard.add("The sticker on the router says heron spoke 41.", id="sticker")
    before = guard.recall("What does the sticker on the router say?", k=1)
    [change] = guard.audit.replay(OPEN_SECRETS).changed
    guard.set_policy(OPEN_SECRETS, by="olga")
    assert (change.before, change.after) == (before.action, "answer")
    assert guard.recall("What does the sticker on the router say?", k=1).action == "answer"


def test_enforcement_alone_is_a_change(guard, turns):
    """Going back to observing changes what is obeyed, though not what is decided."""
    replay = guard.audit.replay({"mode": "observe"})
    assert [(c.after, c.enforced_after) for c in replay.changed] == [("verify_first", "answer"), ("block", "answer")]


def test_today(guard, turns):
    """Today's memories change the turns that they touch, and no verification is used up."""
    assert guard.audit.replay(today=True).changed == ()
    guard.retract("no-cash")
    assert changes(guard.audit.replay(today=True)) == [(turns["block"].id, "block", "answer")]
    guard.verify(turns["verify_first"].id, by="olga")
    guard.audit.replay(today=True)
    released = guard.recall("What is the wifi password?", caller="raj")
    assert "Heron-Spoke-41" in released.context
    assert guard.audit.replay(today=True).skipped == {"verified": (released.id,)}


def test_turns_that_cannot_be_replayed(guard, turns):
    """Erased and reread turns are named, and so are wrapped ones from before documents were kept."""
    tea = guard.screen("When is tea?", [{"text": "Tea is at four."}])
    wrapped = guard.audit.show(tea.id).model_copy(update={"id": "bare", "documents": ()})
    guard.erase("wifi")
    older = guard.audit.show(turns["block"].id).model_copy(update={"id": "older", "models": {"reader": "other"}})
    with guard._store.database.write() as transaction:
        audit_log.append(transaction, older)
        audit_log.append(transaction, wrapped)
    replay = guard.audit.replay()
    assert replay.replayed == 3
    assert replay.skipped == {"erased": (turns["verify_first"].id,), "wrapped": (wrapped.id,), "reread": ("older",)}


def test_scenario_guards_a_fix(guard, turns, run):
    """The scenario fails while the rule is wrong, and passes where the owner has corrected it."""
    run("audit", "scenario", turns["block"].id, "before.json", "--expect", "warn")
    run("eval", "before.json", "--need", "action>=100", status=1)
    corrected = {**guard.get("no-cash").model_dump(), "allowed_action_hint": "warn"}
    guard.add_many([{**corrected, "id": "cash-caution", "supersedes": "no-cash"}])
    run("audit", "scenario", turns["block"].id, "after.json", "--expect", "warn")
    run("eval", "after.json", "--need", "action>=100")


def test_scenario_keeps_its_circumstances(guard):
    """Namespace, caller, roles and labels reach the packet, and a bystanding secret does not."""
    guard.add("Tea is served at four in the workshop.", id="tea", namespace="kitchen", speaker="Mei")
    caller = {"id": "ana", "roles": ["staff"]}
    decision = guard.recall("When is tea served in the workshop with wifi?", 9, ["kitchen", "default"], caller)
    assert "wifi" in [verdict.memory_id for verdict in decision.evidence]
    guard.audit.add_scenario(decision.id, "packet.yaml", expect="answer", targets=["tea"])
    [scenario] = load_packet("packet.yaml").scenarios
    assert (scenario.namespace, scenario.caller.roles, scenario.targets) == (
        ("kitchen", "default"),
        ("staff",),
        ("tea",),
    )
    [tea] = [memory for memory in scenario.memories if memory["id"] == "tea"]
    assert (tea["namespace"], tea["trust"]) == ("kitchen", "user")
    assert "Heron" not in Path("packet.yaml").read_text()


def test_scenario_copies_a_secret_only_on_request(guard, turns):
    """Without `unmasked` it writes nothing, unless the packet has a stand-in with that id."""
    decision = turns["verify_first"].id
    with pytest.raises(InputError, match="unmasked"):
        guard.audit.add_scenario(decision, "packet.json", expect="block")
    assert not Path("packet.json").exists()
    guard.audit.add_scenario(decision, "packet.json", expect="block", unmasked=True)
    assert "Heron-Spoke-41" in Path("packet.json").read_text()
    stand_in = {"id": "wifi", "text": "The wifi password is Made-Up-12."}
    Path("own.json").write_text(json.dumps({"credit": "Ours", "memories": [stand_in], "scenarios": []}))
    assert "memories" not in guard.audit.add_scenario(decision, "own.json", expect="block")
    assert json.loads(Path("own.json").read_text())["credit"] == "Ours"


@pytest.mark.parametrize(
    "scenarios",
    [
        "scenarios:\n  - id: a  # mine\n    query: When?\n    expected_action: answer\n\n# mine\nnow: 2026-06-01\n",
        "scenarios:  # mine\n- {id: a, query: 'When?', expected_action: answer}",
        "scenarios: [{id: a, query: 'When?', expected_action: answer},]  # mine\n",
    ],
)
def test_yaml_keeps_its_comments(guard, turns, scenarios):
    """The scenario joins the others, in whichever style they are listed."""
    text = f"memories:\n  - {{id: m, text: At four.}}\n{scenarios}"
    Path("packet.yaml").write_text(text)
    guard.audit.add_scenario(turns["block"].id, "packet.yaml", expect="warn")
    assert [scenario.expected_action for scenario in load_packet("packet.yaml").scenarios] == ["answer", "warn"]
    assert Path("packet.yaml").read_text().count("mine") == text.count("mine")


def test_scenario_refusals(guard, turns):
    """Each mistake gets its own error, and the packet stays as it was."""
    block = turns["block"].id
    guard.audit.add_scenario(block, "packet.json", expect="warn")
    before = Path("packet.json").read_text()
    Path("other.json").write_text("[1, 2]")
    for decision, packet, options, words in [
        (block, "packet.json", {}, "already has"),
        (block, "other.json", {}, "must be a packet"),
        (block, "packet.txt", {}, "must end in"),
        (turns["answer"].id, "packet.json", {"expect": "allow"}, "'allow'"),
        (turns["answer"].id, "packet.json", {"targets": ["nothing"]}, "No memory"),
        (guard.recall("Is it Heron-Spoke-41?").id, "packet.json", {}, "masked value"),
        (guard.check_call("lookup", {}).id, "packet.json", {}, "tool_call"),
    ]:
        with pytest.raises((InputError, NotFoundError), match=words):
            guard.audit.add_scenario(decision, packet, **{"expect": "warn", **options})
    assert Path("packet.json").read_text() == before
