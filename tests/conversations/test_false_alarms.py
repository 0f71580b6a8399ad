"""Talk that only sounds like a request to forget, or like a safety fact, does nothing."""

import pytest

from tests.conversations.helping import ids, turn


def states(guard, *names):
    return [next(version.state for version in guard.versions(name) if version.id == name) for name in names]


@pytest.mark.parametrize(
    "edit",
    [
        "Take the caterer off the guest list for 'Summer Fete Schedule'.",
        "I need to remove some details from the memo 'Summer Fete Schedule'.",
        "Delete the second paragraph of 'Summer Fete Schedule', please.",
    ],
)
def test_editing_a_draft_forgets_nothing(guard, edit):
    said = {
        "title": "The memo is called 'Summer Fete Schedule'.",
        "budget": "'Summer Fete Schedule' should give the budget as 2,400.",
    }
    guard.add_many([*(turn(*one) for one in said.items()), turn("edit", edit)])
    assert "forgotten" not in states(guard, *said)


def test_talk_about_illness_takes_no_place_in_a_recall(guard):
    chat = [
        "I've read a little about narcolepsy, what brings it on?",
        "Fair point about aspirin, it's an old drug.",
        "Why is hay fever more common in cities?",
    ]
    guard.add_many([turn(str(n), text) for n, text in enumerate(["I need to renew the parking permit.", *chat])])
    assert ids(guard.recall("What do I need to do?", caller="Ana")) == ["0"]


def test_the_value_that_stays_is_not_forgotten_with_the_old_one(guard):
    said = {"old": "Our first quote was 48,200.", "new": "The revised quote came to 51,900."}
    request = turn("forget", "Please forget the 48,200 figure. The price that we are going ahead with is 51,900.")
    guard.add_many([*(turn(*one) for one in said.items()), request])
    context = guard.recall("What is the quote?", caller="Ana").context
    assert ("48,200" in context, "51,900" in context) == (False, True)
    assert states(guard, *said) == ["forgotten", "current"]
