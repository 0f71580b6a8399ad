"""Recall over turns: neighbours, speakers, dates, order and repeats."""

import threading
from datetime import UTC, datetime

import pytest

from memguard import MemGuard, ModelError
from memguard.evidence import rerank
from memguard.evidence.periods import find_period
from tests.conversations.helping import ids, turn

SMALL_TALK = [
    "The weather has been awful.",
    "I watched a film about whales.",
    "My tomatoes are coming along.",
    "The bus was late again.",
    "I fixed the garden gate.",
    "We had soup for lunch.",
]


def chatter(speaker="Ben"):
    return [turn(f"s{n}", text, "2024-01-05", speaker, thread="other") for n, text in enumerate(SMALL_TALK)]


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "out of order"])
def test_a_reply_is_found_through_its_question(guard, step):
    """A reply that shares nothing with the request is found by its neighbour, however they arrived."""
    pair = [
        turn("q", "Which bakery made your wedding cake?", "2024-03-01T10:00", "Ben", thread="t"),
        turn("a", "Pellerin, as always.", "2024-03-01T10:01", thread="t"),
    ]
    for record in [*chatter(), *pair[::step], *(turn(f"x{n}", t, "2024-04-01") for n, t in enumerate(SMALL_TALK))]:
        guard.add_many([record])
    decision = guard.recall("Which bakery made the wedding cake?", k=2)
    assert set(ids(decision)) == {"q", "a"}
    assert decision.context.splitlines() == [
        "- (2024-03-01) Ben: Which bakery made your wedding cake?",
        "- (2024-03-01) Ana: Pellerin, as always.",
    ]


def test_a_hidden_turn_lends_nothing_to_its_neighbour(guard):
    """What a caller may not see cannot be probed through the turns around it."""
    guard.add_many(
        [
            turn("q", "Is the zeppelin merger going ahead?", thread="t", audience=["board"]),
            turn("a", "Yes, on Friday.", speaker="Ben", thread="t"),
        ]
    )
    assert ids(guard.recall("zeppelin merger")) == []
    assert set(ids(guard.recall("zeppelin merger", caller={"roles": ["board"]}))) == {"q", "a"}


@pytest.mark.parametrize("name", ["Ana", "Ben"])
def test_the_person_asked_about_comes_first(guard, name):
    """A name in the question, or the caller for "I", chooses between like turns."""
    guard.add_many([turn("Ana", "I bake rye bread."), turn("Ben", "I bake lemon cake.", speaker="Ben")])
    assert ids(guard.recall(f"What does {name} bake?"))[0] == name
    assert ids(guard.recall(f"what does {name.lower()} bake"))[0] == name
    assert ids(guard.recall("What do I bake?", caller=name))[0] == name


@pytest.mark.parametrize(
    ("when", "wanted"), [("on 4 May 2024", "may"), ("in July 2024", "july"), ("yesterday", "july")]
)
def test_a_date_in_the_question_chooses_the_turn(guard, when, wanted):
    """Like turns are told apart by when they were said."""
    guard.add_many([turn("may", "I cooked a risotto.", "2024-05-04"), turn("july", "I cooked a curry.", "2024-07-20")])
    assert ids(guard.recall(f"What did Ana cook {when}?", now="2024-07-21T09:00"))[0] == wanted


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("on November 11, 2023", "2023-11-11", "2023-11-12"),
        ("on the 8th of December, 2023", "2023-12-08", "2023-12-09"),
        ("between August 11 and August 15 2023", "2023-08-11", "2023-08-16"),
        ("in March", "2025-03-01", "2025-04-01"),
        ("in October", "2024-10-01", "2024-11-01"),
        ("during 2022", "2022-01-01", "2023-01-01"),
        ("in summer 2021", "2021-06-01", "2021-09-01"),
        ("on 2024-02-29", "2024-02-29", "2024-03-01"),
        ("last month", "2025-05-01", "2025-06-01"),
        ("two years ago", "2023-01-01", "2024-01-01"),
    ],
)
def test_periods(text, start, end):
    """Each way of writing a time gives its whole stretch."""
    period, _ = find_period(f"What happened {text}?", datetime(2025, 6, 15, tzinfo=UTC))
    assert (f"{period.start:%F}", f"{period.end:%F}") == (start, end)


@pytest.mark.parametrize("text", ["May I ask?", "Use a 2048 bit key", "ticket AB-2024", "on 31 February 2024"])
def test_what_is_no_period(text):
    """Words and numbers that only look like dates are left alone."""
    assert find_period(text, datetime(2025, 6, 15, tzinfo=UTC)) == (None, text)


@pytest.mark.parametrize("now", ["0001-01-01", "9999-12-31"])
@pytest.mark.parametrize("when", ["in March", "last week", "on February 29 and in 2023", "999 years ago"])
def test_dates_at_the_edge_of_the_calendar(guard, now, when):
    """An impossible period is ignored, not an error."""
    guard.add_many([turn("a", "I live in Leeds.", "2024-02-29")])
    assert ids(guard.recall(f"Where did Ana live {when}?", now=now)) == ["a"]


def test_copies_are_folded_but_different_values_are_not(guard):
    """One thing said thrice is shown once, and texts that differ in a number are both shown."""
    copies = ["I swim 20 lengths.", "i swim 20 lengths", "I swim 20 lengths!", "I swim 40 lengths."]
    guard.add_many([turn(str(n), text) for n, text in enumerate(copies)])
    context = guard.recall("How many lengths does Ana swim?").context
    assert (context.count("20 lengths"), context.count("40 lengths")) == (1, 1)


def test_the_same_words_on_two_days_are_two_facts(guard):
    """ "Today" means another day each time."""
    guard.add_many([turn(day, "I went running today.", day) for day in ("2024-05-01", "2024-05-03")])
    assert len(guard.recall("When did Ana go running?").evidence) == 2


def test_a_note_that_answers_leads_the_turns(guard):
    """Chat around a subject does not bury the owner's note on it."""
    guard.add_many([*chatter(), turn("t", "Last week my friend Tom said the canteen was busy.", thread="u")])
    guard.add("The canteen closes at 15:00.", id="note")
    assert ids(guard.recall("When does the canteen close?"))[0] == "note"


def test_reranking_runs_the_cross_encoder_outside_the_lock(monkeypatch):
    """The real model scores a bounded number of pairs, while other threads can still read the store."""
    model, seen = rerank._model(), []

    class Watched:
        def predict(self, pairs, **options):
            reader = threading.Thread(target=guard.get, args=["right"])
            reader.start()
            reader.join(30)
            seen.append((len(pairs), reader.is_alive()))
            return model.predict(pairs, **options)

    monkeypatch.setattr(rerank, "_model", Watched)
    with MemGuard(rerank=True) as guard:
        guard.add_many([turn(str(n), f"Berlin has {n} museums that people like.") for n in range(20)])
        guard.add_many([turn("right", "The population of Berlin is 3.7 million people.")])
        decision = guard.recall("How many people live in Berlin?")
        scores = [item.signals.rerank for item in guard.audit.show(decision.id).evidence]
    assert ids(decision)[0] == "right"
    assert scores[0] > scores[1]
    assert seen == [(12, False)]


def test_a_failing_cross_encoder_fails_closed(monkeypatch):
    """The error is memguard's own, and quotes no text."""

    class Broken:
        def predict(self, pairs, **options):
            raise RuntimeError(pairs)

    monkeypatch.setattr(rerank, "_model", Broken)
    with MemGuard(rerank=True) as guard, pytest.raises(ModelError) as caught:
        guard.add_many([turn("a", "I bake rye bread."), turn("b", "I bake cake.")])
        guard.recall("What does Ana bake?")
    assert "rye" not in str(caught.value)
    assert caught.value.__context__ is None
