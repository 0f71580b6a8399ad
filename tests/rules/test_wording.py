"""What the rule model is told of an act. It cannot compare numbers or read a calendar by itself."""

from datetime import UTC, datetime

import pytest

from memguard.acts import wording
from memguard.acts.act import parse_act
from memguard.conditions.comparisons import with_comparisons
from memguard.memory import Caller
from memguard.request import Request, ToolCall

NOW = datetime(2026, 6, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"order_id": "A1", "note": "late"}, "note = late; order id = A1"),
        ({"to": ["Ana", "Bo", "Cy"]}, "to = 3 listed: Ana, Bo, Cy"),
        ({"guest": {"name": "Ana", "age": 9}}, "guest: name = Ana, age = 9"),
        ({"guests": [{"name": "Ana"}, {"name": "Bo"}]}, "guests = 2 listed: name = Ana, Bo"),
        ({"day": "2025-12-01"}, "day = Monday 1st December 2025"),
        ({"date_of_birth": "2010-06-04"}, "date of birth = aged 15"),
        (
            {"start": "2026-06-12T11:00:00+02:00", "end": "2026-06-12T11:40:00+02:00"},
            "start = Friday 12th June 11:00; end = Friday 12th June 11:40; lasts 40 minutes",
        ),
        ({"day": "2026-02-31", "file": "2026-06-12-notes"}, "day = 2026-02-31; file = 2026-06-12-notes"),
    ],
)
def test_a_call_in_words(arguments, words):
    act = parse_act(Request("tool_call", "book", (), Caller(), NOW, tool_call=ToolCall("book", arguments)))
    assert wording.body(act) == words


@pytest.mark.parametrize(
    ("rule", "act", "compared"),
    [
        ("No refunds over $500.", "amount = 90; order id = 8812", "amount = 90 (under $500); order id = 8812"),
        ("No refunds over $500.", "amount cents = 50000", "amount cents = 50000 (exactly $500)"),
        ("Cap it at €75, or €200 overnight.", "Send 180 euros", "Send 180 euros (over €75, under €200)"),
        ("4.2 Mute for 4 hours at most.", "minutes = 90", "minutes = 90 (under 4 hours)"),
        ("No more than five guests.", "guests = 6 listed", "guests = 6 (over five) listed"),
        ("Nothing before 09:30.", "Friday 12th June 08:00", "Friday 12th June 08:00 (before 09:30)"),
        ("No parcels over 20 kg.", "It costs $30 at 10:00", "It costs $30 at 10:00"),
        ("Never refund in cash.", "amount = 90", "amount = 90"),
    ],
)
def test_an_acts_figures_are_compared_with_the_rules(rule, act, compared):
    assert with_comparisons(act, rule) == compared
