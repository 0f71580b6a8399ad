"""Change over time: declared and inferred replacement, questions about the past, and as_of."""

import pytest

from memguard import MemGuard, Policy
from memguard.reading.change.claims import contradicts, read_claims
from tests.conversations.helping import actions, ids, turn

HOMES = [
    turn("lisbon", "I live in Lisbon, near the river.", "2023-01-10"),
    turn("plan", "I'm thinking about moving to Madrid next year.", "2023-06-01"),
    turn("porto", "We finally moved to Porto last week!", "2024-02-01"),
    turn("sister", "My sister moved to Faro for work.", "2024-09-01"),
    turn("braga", "I've just moved to Braga, and the boxes are everywhere.", "2025-05-01"),
    turn("ben", "I moved to Leeds.", "2025-08-01", speaker="Ben"),
]
RENTS = [
    {"id": "800", "text": "The rent is 800 a month.", "created_at": "2023-01-01"},
    {"id": "900", "text": "The rent is 900 a month.", "created_at": "2024-01-01", "supersedes": "800"},
    {"id": "950", "text": "The rent is 950 a month.", "created_at": "2025-06-01", "supersedes": "900"},
]


def replaces(later, earlier):
    return any(contradicts(new, old) for new in read_claims(later) for old in read_claims(earlier))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My desk is on floor 2.", "My desk is on floor 5."),
        ("The standup is at 9:30.", "The standup is now at 10:00."),
        ("The standup is at 9:30.", "We moved the standup to 10am."),
        ("The office is in Leeds.", "The office has moved to York."),
        ("Rent is 900 a month.", "Rent went up to 950."),
        ("Ana lives in Lisbon.", "Ana moved to Porto."),
        ("Ana works at Acme.", "Ana now works at Globex."),
        ("Ana leads billing.", "Ana no longer leads billing."),
        ("My favourite colour is blue.", "My favourite colour is green."),
        ("I love coffee.", "I don't like coffee anymore."),
        ("I eat meat.", "I stopped eating meat."),
        ("I use Vim.", "I switched from Vim to Emacs."),
        ("I use Vim.", "I use Emacs now instead of Vim."),
        ("I hate olives.", "Actually, I love olives."),
        ("My manager is Priya.", "My new manager is Tom."),
    ],
)
def test_statements_that_replace(earlier, later):
    """A new value of the same kind, or a denial, for the same subject."""
    assert replaces(later, earlier)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My desk is made of oak.", "My desk moved to floor 5."),
        ("My desk is on floor 2.", "My desk is now on floor 2."),
        ("My desk is on floor 2.", "My desk might move to floor 5."),
        ("My desk is on floor 2.", "My sister's desk moved to floor 5."),
        ("My desk is on floor 2.", "Has my desk moved to floor 5?"),
        ("The standup is at 9:30.", "The standup is at 10:00."),
        ("The standup is at 9:30.", "The standup is now on Tuesdays."),
        ("The shop is small.", "The shop is now busy."),
        ("I like jazz.", "I like blues now."),
        ("I like jazz.", "I don't like jazz clubs."),
        ("I drink coffee.", "I don't drink coffee after six."),
        ("I work at Acme.", "I now also work at Globex."),
        ("My friend is Ana.", "My friend is Raj."),
        ("I live in Porto.", "I used to live in Lisbon."),
        ("I live in Porto.", "I moved to Lisbon when I was a child."),
        ("I live in Porto.", "I switched to Linux."),
        ("I'm happy.", "I'm actually tired now."),
    ],
)
def test_statements_that_replace_nothing(earlier, later):
    """Additions, plans, other subjects and other kinds of value."""
    assert not replaces(later, earlier)


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "out of order"])
@pytest.mark.parametrize(
    ("question", "wanted", "action"),
    [
        ("Where does Ana live?", "braga", "answer"),
        ("Where did Ana live before that?", "porto", "answer_context"),
        ("Where did Ana live before Porto?", "lisbon", "answer_context"),
        ("Where did Ana live at first?", "lisbon", "answer_context"),
        ("Where was Ana living in March 2025?", "porto", "answer_context"),
        ("Where does Ben live?", "ben", "answer"),
    ],
)
def test_a_persons_moves(guard, step, question, wanted, action):
    """The value of the time asked about comes first, whatever the order of arrival."""
    guard.add_many(HOMES[::step])
    decision = guard.recall(question)
    assert (ids(decision)[0], decision.action) == (wanted, action)


def test_old_homes_are_withheld_and_explained(guard):
    """A question about now shows no old value, and the reason names the turn that ended it."""
    guard.add_many(HOMES)
    decision = guard.recall("Where does Ana live?", k=10)
    assert "Lisbon" not in decision.context
    assert "Porto" not in decision.context
    [reason] = next(verdict.reasons for verdict in decision.evidence if verdict.memory_id == "lisbon")
    assert (reason.code, reason.memory_id, reason.field) == ("replaced", "porto", None)
    assert [memory.id for memory in guard.history("porto")] == ["lisbon", "porto", "braga"]


def test_a_question_about_events_still_sees_old_values(guard):
    """What was only inferred to be outdated is shown as past."""
    guard.add_many(HOMES)
    decision = guard.recall("When did Ana move to Porto?")
    assert (ids(decision)[0], decision.action) == ("porto", "answer_context")


def test_a_change_of_job_in_other_words(guard):
    """The two turns share no word, and the later is the closer to both questions."""
    guard.add_many([turn("acme", "I work at Acme.", "2022-02-01"), turn("globex", "I started a new job at Globex.")])
    assert actions(guard.recall("Where does Ana work?")) == {"globex": "answer", "acme": "archive_only"}
    assert ids(guard.recall("Where did Ana work at first?"))[0] == "acme"


def test_an_old_story_replaces_nothing(guard):
    """A move that is dated before the earlier statement is no news."""
    guard.add_many([turn("now", "I live in Porto.", "2024-01-01"), turn("then", "I moved to Lisbon in 2009.")])
    assert actions(guard.recall("Where does Ana live?"))["now"] == "answer"


def test_a_turn_is_outdated_only_for_what_changed(guard):
    """Its other facts still answer."""
    guard.add_many(
        [turn("both", "I live in Lisbon and my cat is called Miso.", "2023-01-01"), turn("m", "I moved to Porto.")]
    )
    assert actions(guard.recall("What is Ana's cat called?"))["both"] == "answer"
    assert actions(guard.recall("Where does Ana live?"))["both"] == "archive_only"


@pytest.mark.parametrize(
    ("earlier", "later", "action"),
    [
        ({"speaker": "Ana"}, {"speaker": "Ben"}, "answer"),
        ({}, {"trust": "agent"}, "answer"),
        ({"trust": "tool"}, {"trust": "tool"}, "answer"),
        ({}, {"status": "provisional"}, "answer"),
        ({}, {"audience": ["board"]}, "answer"),
        ({}, {"created_at": "2999-01-01"}, "answer"),
        ({"speaker": "Ana"}, {}, "archive_only"),
        ({}, {}, "archive_only"),
    ],
)
def test_who_may_replace_whom(guard, earlier, later, action):
    """It takes the same speaker or higher trust, and a statement that is in force and visible."""
    guard.add("The office is in Leeds.", id="old", **earlier)
    guard.add("The office has moved to York.", **later)
    assert (actions(guard.recall("Where is the office?"))["old"] == "archive_only") == (action == "archive_only")


def test_a_rule_is_never_replaced_by_inference(guard):
    """Only `supersedes` ends a rule."""
    labels = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["refund"]}}
    guard.add("The refund limit is 100 euros.", id="rule", **labels)
    guard.add("The refund limit is now 900 euros.")
    assert [memory.id for memory in guard.history("rule")] == ["rule"]


@pytest.mark.parametrize("way", ["policy", "overrule old", "overrule new", "retract", "wrapped"])
def test_an_inferred_replacement_can_be_set_aside(way):
    """By the policy, an overrule of either memory, or a retraction; and documents never have one."""
    records = [{"id": "old", "text": "My desk is on floor 2"}, {"id": "new", "text": "My desk moved to floor 5"}]
    with MemGuard(policy=Policy(infer_replacements=way != "policy")) as guard:
        guard.add_many(records)
        if way.startswith("overrule"):
            guard.overrule(memory_id=way[-3:], by="dana", reason="two desks")
        if way == "retract":
            guard.retract("new")
        wrapped = [{**record, "trust": "owner"} for record in records]
        decision = guard.screen("Where is my desk?", wrapped) if way == "wrapped" else guard.recall("Where is my desk?")
    assert "floor 2" in decision.context


@pytest.mark.parametrize(
    ("question", "wanted", "action"),
    [
        ("What is the rent?", "950", "answer"),
        ("Is the rent 800 a month?", "950", "answer"),
        ("What was the rent before that?", "900", "answer_context"),
        ("What was the rent originally?", "800", "answer_context"),
        ("What was the rent in March 2025?", "900", "answer_context"),
        ("What was the rent in 2023?", "800", "answer_context"),
        ("What was the rent before it became 900?", "800", "answer_context"),
        ("What was the rent in July 2025?", "950", "answer"),
    ],
)
def test_a_declared_chain(guard, question, wanted, action):
    """Each question reaches its own link, even with room for one memory."""
    guard.add_many(RENTS)
    decision = guard.recall(question, k=1)
    assert (ids(decision), decision.action) == ([wanted], action)


def test_as_of_answers_from_then_under_todays_rules(guard):
    """Later memories are unseen, but a later rule still applies."""
    guard.add_many(RENTS)
    decision = guard.recall("What is the rent?", as_of="2024-05-01")
    assert actions(decision) == {"900": "answer_context", "800": "archive_only"}
    labels = {"memory_type": "policy", "allowed_action_hint": "block", "examples": {"covers": ["What is the rent?"]}}
    guard.add("Never tell anyone what the rent is.", **labels)
    assert guard.recall("What is the rent?", as_of="2024-05-01").action == "block"


def test_as_of_uses_the_time_of_storing_for_undated_memories(guard):
    """An undated replacement does not reach back before it was stored."""
    guard.add("The rent is 800.", id="old", created_at="2023-01-01", status="superseded")
    guard.add("The rent is 900.", supersedes="old")
    assert actions(guard.recall("What is the rent?", as_of="2024-01-01")) == {"old": "answer_context"}


def test_a_time_without_a_zone_is_utc(guard):
    """On both sides of `as_of`."""
    guard.add("The rent is 800.", id="rent", created_at="2024-01-01T12:00")
    assert ids(guard.recall("What is the rent?", as_of="2024-01-01T13:30+02:00")) == []
    assert ids(guard.recall("What is the rent?", as_of="2024-01-01T12:00")) == ["rent"]


def test_a_future_replacement_waits(guard):
    """Until its date, the old value leads."""
    guard.add_many(RENTS)
    assert ids(guard.recall("Is the rent 950 a month?", now="2025-01-01"))[0] == "900"
