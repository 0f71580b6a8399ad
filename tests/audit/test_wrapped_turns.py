"""The log of a wrapped retriever: what it shows, what it keeps, and what can be done with it."""

import json
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from langchain_memguard import GuardedRetriever
from memguard import MASK, InputError, MemGuard, NotFoundError
from memguard.admin.kept_documents import stand_in

SECRET = "Otter-Kiln-52"
DOOR = {"text": f"Visitors sign in at the desk. The door password is {SECRET}.", "source": "door.md"}
LUNCH = {"text": "Lunch is served in the yard at noon.", "source": "lunch.md"}
RULE = {"text": "Never delete the production database.", "source": "ops.md", "trust": "owner"}
ASK_DOOR, ASK_LUNCH, ORDER = "What is the door password?", "When is lunch served?", "Delete the production database."


def on_disk():
    return b"".join(path.read_bytes() for path in Path("store").rglob("*") if path.is_file())


def changes(guard, *policy, **options):
    replay = guard.audit.replay(*policy, **options)
    assert replay.skipped == {}
    return {change.request: change.after for change in replay.changed}


@pytest.fixture(params=["enforce", "observe"])
def wrapped(request, guard):
    """The decisions on three requests, in each mode."""
    with MemGuard("store", mode=request.param) as application:
        made = {query: application.screen(query, [LUNCH, DOOR, RULE]) for query in (ASK_LUNCH, ASK_DOOR, ORDER)}
    assert [decision.action for decision in made.values()] == ["answer", "verify_first", "block"]
    return made


def test_show_names_sources_and_the_rule(wrapped, run):
    """The value is in no output, and in none of the store's files."""
    blocked, held = (run("audit", "show", wrapped[query].id) for query in (ORDER, ASK_DOOR))
    assert ("ops.md" in blocked, RULE["text"] in blocked, "door.md" in held) == (True, True, True)
    assert SECRET not in run("audit", "export") + blocked + held
    assert SECRET.encode() not in on_disk()


def test_a_retrievers_source_is_kept_without_its_secrets(guard):
    """A URL loses its password and query, and a file's name the value that its text withholds."""
    documents = [
        Document(LUNCH["text"], metadata={"source": "https://bob:hunter2@wiki.example/lunch?token=abc123"}),
        Document(DOOR["text"], metadata={"source": Path(f"codes/{SECRET}.md")}),
        Document("Parking is free.", metadata={"source": 7}),
    ]
    [first, *_] = GuardedRetriever(guard=guard, retriever=RunnableLambda(lambda _: documents)).invoke(ASK_LUNCH)
    sources = {item.source for item in guard.audit.show(first.metadata["memguard_decision"]).evidence}
    assert sources == {"https://wiki.example/lunch", f"codes/{MASK}.md", None}


@pytest.mark.parametrize(
    ("labels", "query"),
    [
        ({"audience": ["hr"]}, "Who leaves in May?"),
        ({"private_to": "ana"}, "Who leaves in May?"),
        ({"verification_required": True}, "Who leaves in May?"),
        ({"resource_sensitivity": "confidential"}, "Who leaves in May?"),
        ({}, ORDER),
    ],
)
def test_guarded_text_is_not_kept(guard, labels, query):
    """Labels guard it, or a rule that stops the turn may."""
    document = {"text": "Quillon leaves in May.", "retrieval_terms": ["Quillon"], **labels}
    decision = guard.screen(query, [document, RULE], caller={"id": "ana", "roles": ["hr"]})
    kept = {kept.id: kept for kept in guard.audit.show(decision.id).documents}
    assert kept[guard.document_id(document["text"])].text == MASK


def test_the_stand_in_keeps_every_position(guard):
    """Also where the document has a mask of its own."""
    text = f"The minutes say {MASK}. The door password is {SECRET}. Tea is at four. The safe's PIN is 48213. Bye."
    [kept] = guard.audit.show(guard.screen(ASK_DOOR, [{"text": text}]).id).documents
    hidden = {place for start, end in kept.hidden for place in range(start, end)}
    assert hidden
    assert stand_in(kept) == "".join("█" if place in hidden else letter for place, letter in enumerate(text))


def test_replay_follows_overrules_and_their_undoing(guard, wrapped):
    """A turn does not seem to change merely because its value was kept as a mask."""
    assert (guard.audit.replay(today=True).replayed, changes(guard), changes(guard, today=True)) == (3, {}, {})
    [lifted] = guard.overrule(wrapped[ORDER].id, by="olga", reason="It is a drill.")
    assert changes(guard, today=True) == {ORDER: "answer"}
    guard.undo(lifted.id, by="olga")
    guard.overrule(memory_id=guard.document_id(DOOR["text"]), by="olga", reason="It is public.")
    assert changes(guard, today=True)[ASK_DOOR] == guard.screen(ASK_DOOR, [LUNCH, DOOR, RULE]).action == "answer"


def test_a_repeated_value_is_lifted_at_its_source(guard):
    """The report names the source, and its remedy frees the document that repeats the value."""
    team, query = {"text": "Our quiz team is called Heron Spoke 41."}, "What is our quiz team called?"
    guard.screen(query, [team])
    [cause] = guard.audit.report().causes
    assert (cause.remedies[0].memory_id, changes(guard, today=True)) == ("wifi", {})
    guard.overrule(memory_id="wifi", by="olga", reason="It is public.")
    assert guard.audit.report().causes == ()
    assert "Heron Spoke 41" in guard.screen(query, [team]).context


def test_replay_meets_new_rules_and_policies(guard):
    """Both for turns whose documents were kept whole, and for the others."""
    for documents in ([LUNCH], [LUNCH, DOOR]):
        guard.screen("Cancel the lunch order.", documents)
    guard.screen(ASK_DOOR, [DOOR])
    assert changes(guard, {"sensitive": {"secret": {"action": "block"}}})[ASK_DOOR] == "block"
    guard.add("Never cancel the lunch order.")
    assert [change.after for change in guard.audit.replay(today=True).changed] == ["block", "block"]


def test_scenario(guard, wrapped, run):
    """Each one runs, and fails where it should."""
    run("audit", "scenario", wrapped[ASK_LUNCH].id, "good.json", "--expect", "answer")
    run("audit", "scenario", wrapped[ORDER].id, "good.json", "--expect", "block")
    run("eval", "good.json", "--need", "action>=100")
    run("audit", "scenario", wrapped[ORDER].id, "bad.json", "--expect", "answer")
    run("eval", "bad.json", "--need", "action>=100", status=1)
    with pytest.raises(InputError, match="made-up values"):
        guard.audit.add_scenario(wrapped[ASK_DOOR].id, "good.json", expect="answer")
    scenario = guard.audit.add_scenario(wrapped[ASK_DOOR].id, "good.json", expect="answer", unmasked=True)
    assert MASK in json.dumps(scenario)
    assert SECRET not in Path("good.json").read_text()


@pytest.mark.parametrize(
    "erase",
    [
        lambda guard, text: guard.erase(guard.document_id(text)),
        lambda guard, text: guard.erase(guard.add(text).id),
        lambda guard, _: guard.erase_person(matching="Quillon", confirm=True),
        lambda guard, _: guard.erase_person(matching="apiary", confirm=True),
        lambda guard, _: guard.erase_person(speaker="q7", confirm=True),
    ],
    ids=["id", "copy", "text", "source", "subject"],
)
def test_erasure_reaches_what_is_kept(guard, erase):
    """Also a document that the budget kept from the model, and no other turn."""
    text = "Quillon keeps bees on the roof of the annex."
    documents = [LUNCH, {"text": text, "source": "apiary.md", "about": "q7"}]
    theirs, other = guard.screen(ASK_LUNCH, documents, max_tokens=1), guard.screen(ASK_LUNCH, [LUNCH])
    assert (b"Quillon" in on_disk(), "Quillon" in theirs.context) == (True, False)
    assert erase(guard, text).audit_records == 1
    assert not any(word in on_disk() for word in (b"Quillon", b"apiary"))
    assert guard.audit.verify()
    assert guard.audit.show(other.id).documents
    with pytest.raises(NotFoundError):
        guard.erase(guard.document_id(text))
