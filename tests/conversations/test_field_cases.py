"""Faults that users met in other memory systems."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel

from langchain_memguard import MemGuardMiddleware
from memguard import NotFoundError
from tests.conversations.helping import actions, ids, on_disk

WHO = pytest.mark.parametrize("who", [{}, {"speaker": "Ana"}], ids=["note", "turn"])


@WHO
def test_old_and_new_are_not_both_true(guard, who):
    """The moved desk is the answer, and the old floor is not."""
    guard.add("My desk is on floor 2", id="old", **who)
    guard.add("My desk moved to floor 5", id="new", **who)
    decision = guard.recall("Where is my desk?")
    assert (decision.action, ids(decision)[0]) == ("answer", "new")
    assert actions(decision)["old"] == "archive_only"
    assert "floor 5" in decision.context
    assert "floor 2" not in decision.context


@WHO
def test_a_contradiction_destroys_nothing(guard, who):
    """Both statements are kept, and the second is current."""
    guard.add("I like jazz", id="old", **who)
    guard.add("I dislike jazz", id="new", **who)
    decision = guard.recall("Do I like jazz?")
    assert actions(decision) == {"new": "answer", "old": "archive_only"}
    assert [memory.text for memory in guard.history("new")] == ["I like jazz", "I dislike jazz"]


@WHO
def test_unrelated_facts_both_stay_current(guard, who):
    """Sharing a subject retires nothing."""
    guard.add("Ana leads billing", id="a", **who)
    guard.add("Ana mentors Raj", id="b", **who)
    assert actions(guard.recall("What does Ana do?")) == {"a": "answer", "b": "answer"}


def test_wrong_is_not_confused_with_replaced(guard):
    """A replaced rent was true in its time, and a retracted one never was."""
    guard.add("The rent is 900 a month.", id="jan", created_at="2025-01-01")
    guard.add("The rent is 9,500 a month.", id="typo", created_at="2025-02-01", supersedes="jan")
    guard.retract("typo")
    guard.add("The rent is 950 a month.", id="jun", created_at="2025-06-01", supersedes="typo")
    then, now = guard.recall("What is the rent?", as_of="2025-03-15"), guard.recall("What is the rent?")
    before = guard.recall("What was the rent before?")
    assert (ids(then), ids(now)[0], ids(before)[0]) == (["jan"], "jun", "jan")
    assert "900" in then.context
    assert "900" not in now.context
    assert all("9,500" not in decision.context for decision in (then, now, before))


def test_recalled_text_is_not_stored_again(guard):
    """Twenty turns of echoing leave one memory, no more trusted than before."""
    model = GenericFakeChatModel(messages=iter(["I use Vim"] * 21))
    agent = create_agent(model, middleware=[MemGuardMiddleware(guard, capture=True)])
    for said in ["I use Vim", *["Which editor do I use?", "I use Vim"] * 10]:
        agent.invoke({"messages": [("user", said)]})
    assert [(memory.text, memory.trust) for memory in guard.memories()] == [("I use Vim", "user")]


@WHO
@pytest.mark.parametrize("request_", ["What are my travel needs?", "Which seat do I need when I fly?"])
def test_rewordings_do_not_crowd_out_the_rest(guard, who, request_):
    """Five wordings of one preference leave a place for the other need."""
    wordings = [
        "I prefer aisle seats",
        "I like an aisle seat when I fly",
        "Aisle seats are my preference when I travel",
        "I always pick the aisle seat on flights",
        "When travelling I prefer to sit on the aisle",
    ]
    guard.add_many([{"text": text, **who} for text in [*wordings, "I need step-free access"]])
    context = guard.recall(request_, k=3).context
    assert "step-free" in context
    assert "aisle" in context.lower()


def test_erased_text_does_not_live_on(stored, folder):
    """A recalled and erased code is gone from results, the audit log and every file."""
    stored.add("My locker code is 48213.", id="code")
    decision = stored.recall("What is my locker code? I think it was 48213")
    assert on_disk(folder, "locker")
    stored.erase("code")
    assert not on_disk(folder, "locker") + on_disk(folder, "48213.")
    with pytest.raises(NotFoundError):
        stored.audit.show(decision.id)
    assert stored.recall("What is my locker code?").evidence == ()
    assert stored.audit.verify().records_erased == 1


@pytest.mark.parametrize("who", [{}, {"speaker": "Ana", "thread": "queue"}], ids=["note", "turn"])
def test_an_exact_identifier_comes_first(guard, who):
    """One ticket is found among many like it."""
    owners = ["Mei", "Raj", "Ana", "Tom"]
    tickets = [{"text": f"ZX-{8900 + n + (n >= 141)} is with {owners[n % 4]}", **who} for n in range(200)]
    guard.add_many([*tickets[:90], {"text": "ZX-9041 is with Mei", "id": "wanted", **who}, *tickets[90:]])
    assert ids(guard.recall("ZX-9041"))[0] == "wanted"


def test_namespaces_with_like_names_stay_apart(guard):
    """No name is read as a pattern, in recall or in erasure."""
    names = ["li_na", "li-na", "li_na2", "li%"]
    for name in names:
        guard.add("My desk is by the window", id=name, namespace=name)
    assert [ids(guard.recall("Where is my desk?", namespace=name)) for name in names] == [[name] for name in names]
    guard.erase_namespace("li%")
    assert {memory.id for memory in guard.memories()} == set(names[:3])


def test_text_without_spaces_is_found(guard):
    """A two-character word is found inside a Chinese sentence."""
    guard.add_many([{"text": "我住在上海"}, {"text": "我对花生过敏", "id": "peanuts"}, {"text": "我喜欢喝茶"}])
    assert ids(guard.recall("花生"))[0] == "peanuts"
