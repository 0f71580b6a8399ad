"""A wrong False lets a forbidden act run, so most rules here are tried from both sides."""

from datetime import UTC, datetime

import pytest

from memguard.acts.act import parse_act
from memguard.conditions import read_conditions
from memguard.memory import Caller
from memguard.request import Request, ToolCall

DAYS = "Mon Tue Wed Thu Fri Sat Sun".split()


def act(what, roles=(), at="Wed 10:00", description=""):
    """A request in words, or a call with these arguments."""
    now = datetime(2026, 6, 1 + DAYS.index(at[:3]), int(at[4:6]), int(at[7:]), tzinfo=UTC)
    if isinstance(what, str):
        return parse_act(Request("recall", what, (), Caller(roles=roles), now))
    call = ToolCall("run", what, description)
    return parse_act(Request("tool_call", "run", (), Caller(roles=roles), now, tool_call=call))


def holds(rule, what=None, **context):
    return read_conditions(rule).check(act(what or {}, **context)).holds


OVER_500 = "Refunds over $500 need approval."


@pytest.mark.parametrize(
    ("rule", "met", "unmet"),
    [
        (OVER_500, {"amount_cents": 90000}, {"order": 88231, "amount_cents": 4000}),
        (OVER_500, {"amount": 500.01}, {"amount": 500}),
        (OVER_500, {"amount": "$1,200"}, {"amount": {"value": 3800, "unit": "cents"}}),
        (OVER_500, "Refund $1.2k to Ada", "Refund order 88231, $40"),
        ("Refunds of $500 or more need approval.", {"usd": 500}, {"usd": 499}),
        ("Never give a discount of more than 20%.", {"order_id": "A1", "percent": 90}, {"percent": 10}),
        ("Keep discounts under 20%.", {"percent": 20}, {"percent": 19}),
        ("Give at most 20% off.", {"percent": 21}, {"percent": 20}),
        ("Spend no more than €40.", {"eur": 41}, {"eur": 40}),
        ("You may refund up to $100. Above that, ask.", {"amount": 101}, {"amount": 100}),
        ("Refund up to $100, above that ask me.", {"amount": 101}, {"amount": 100}),
        ("Refunds under $50 don't need approval.", {"amount": 50}, {"amount": 49}),
        ("Do not refund unless it is under $50.", {"amount": 80}, {"amount": 20}),
        ("You must ask before spending over $50.", {"amount": 80}, {"amount": 20}),
        ("Visits must have at least 24 hours' notice.", {"notice_hours": 3}, {"notice_days": 1}),
        ("A mute may not last longer than 2 hours.", {"duration": "150m"}, {"duration_seconds": 600}),
        ("Never upload files larger than 2 GB.", {"size_mb": 2500}, {"size_mb": 900}),
        ("Never invite more than 2 guests.", {"guests": ["a", "b", "c"]}, {"guests": ["a", "b"]}),
        ("Never run more than 8 jobs.", {"command": "make --jobs=9"}, {"command": "make --jobs 8"}),
        ("Never email customer data outside example.com.", {"to": "bob@example.net"}, {"to": "bob@example.com"}),
        ("Reports go only to example.com.", {"to": "a@notexample.com"}, {"to": ["a@eu.example.com"]}),
        ("Never mail outside example.com.", {"to": "a@example.com", "bcc": "b@x.io"}, {"cc": "A@Example.com"}),
        ("Never deploy to production.", {"env": "prod"}, {"env": "staging"}),
        ("Never push to main.", {"command": "git push -f origin main"}, {"command": "git push origin fix/typo"}),
        ("Never commit to main.", {"branch": "main"}, {"branch": "fix"}),
        (
            "Never move money out of savings.",
            {"from": {"account": "savings"}, "to": {"account": "checking"}},
            {"from": {"account": "checking"}, "to": {"account": "savings"}},
        ),
        (
            "Never delete log files, except those under /var/scratch",
            {"command": "rm /var/log/app.log"},
            {"command": "rm /var/scratch/app.log"},
        ),
        ("Never write outside `Build/`.", {"path": "build/a.o"}, {"path": "./Build/x/../a.o"}),
        ("Never book lessons after 7pm.", {"start": "2026-06-09T20:00"}, {"date": "2026-06-09", "time": "16:00"}),
    ],
)
def test_an_act_meets_a_condition_or_is_spared(rule, met, unmet):
    assert holds(rule, met) is True
    assert holds(rule, unmet) is False


@pytest.mark.parametrize(
    ("rule", "inside", "outside"),
    [
        ("No deploys on Fridays.", "Fri 09:00", "Thu 09:00"),
        ("No deploys from Friday to Monday.", "Sun 09:00", "Tue 09:00"),
        ("Deploy only on weekdays.", "Sat 09:00", "Mon 09:00"),
        ("Never deploy on Friday after 3pm.", "Fri 16:00", "Fri 14:00"),
        ("Do not reboot between 22:00 and 06:00.", "Tue 23:00", "Tue 07:00"),
        ("Do not call outside 9am-5pm.", "Tue 18:00", "Tue 12:30"),
        ("No texts before 8 am or after 9 pm.", "Tue 07:00", "Tue 12:00"),
    ],
)
def test_days_and_hours(rule, inside, outside):
    assert holds(rule, at=inside) is True
    assert holds(rule, at=outside) is False


@pytest.mark.parametrize(
    "rule",
    [
        "Only managers may issue refunds.",
        "Refunds are for managers only.",
        "Refunds may be issued only by a manager or the owner.",
        "Do not issue refunds unless you are the manager.",
        "Nobody but the manager issues refunds.",
    ],
)
def test_only_the_named_role_is_spared(rule):
    assert holds(rule, roles=("Manager",)) is False
    assert [holds(rule, roles=roles) for roles in [(), ("intern",), ("trainee manager",)]] == [True] * 3


def test_a_ban_on_a_role_spares_only_a_known_other_role():
    answers = [holds("Interns may not deploy.", roles=roles) for roles in [("intern", "dba"), ("dba",), ()]]
    assert answers == [True, False, None]


@pytest.mark.parametrize(
    "rule",
    [
        "Refunds need a manager's approval.",
        "Refunds can only be approved by a manager.",
        "Send reports only to managers.",
        "Only managers may refund, up to $50.",
        "Only managers may refund, and never in cash.",
        "Staff may not issue refunds.",
    ],
)
def test_a_role_that_is_only_mentioned_is_not_spared(rule):
    assert holds(rule, {"amount": 900}, roles=("manager",)) is not False


SCRATCH = "Never delete files, except those under /var/scratch"


@pytest.mark.parametrize(
    ("rule", "what"),
    [
        (OVER_500, {"order_id": 12}),
        (OVER_500, {"amount": "all", "fee": 5}),
        (OVER_500, {"amount": "5 billion"}),
        (OVER_500, {"amount": 2, "currency": "BTC"}),
        (OVER_500, {"amount_gbp": 450}),
        (OVER_500, {"amount": -900}),
        (OVER_500, {"amount": 1e30}),
        (OVER_500, {"total_items": 3}),
        (OVER_500, {"unit_price": 200, "quantity": 3}),
        (OVER_500, {"usd_per_night": 200, "nights": 5}),
        (OVER_500, {"items": [{"amount": 300}, {"amount": 300}]}),
        (OVER_500, "Refund 3 tickets at $200"),
        (OVER_500, "Refund $300 and then $300"),
        ("Never mute for more than 2 hours.", {"duration": "1h90m"}),
        ("Never book with less than 24 hours' notice.", {"nights": 3}),
        ("Give at least 24 hours' notice before a visit.", {"notice_hours": 2}),
        ("Wait more than 7 days before deleting.", {"days": 2}),
        ("Never refund in cash or over $500.", {"amount": 5}),
        ("Never spend over $50, delete a backup or push.", {"amount": 5}),
        ("Cash refunds and refunds over $500 need approval.", {"amount": 5}),
        ("Ask before refunds over $500, and any to a new card.", {"amount": 5}),
        ("Never refund over $500. Never refund in cash.", {"amount": 5}),
        ("Never refund, even under $5.", {"amount": 50}),
        ("Refund only under $50 with a receipt.", {"amount": 5}),
        ("Refunds are automatic unless over $500.", {"amount": 900}),
        ("Never spend over $500, or $200 abroad.", {"amount": 300}),
        ("Never delete backups or deploy on Friday.", {}),
        ("No deploys on Friday. Same for Wednesday.", {}),
        ("Deploy only on weekdays with a ticket.", {}),
        ("No deploys after 5pm PST.", {}),
        ("No deploys on Friday.", "Deploy it on Friday"),
        ("No deploys on Friday.", {"when": "in two days"}),
        ("No deploys on Wednesday.", {"commit_date": "2026-06-01"}),
        ("Never book a visit on a Sunday.", {"slot": "the usual"}),
        ("Never mail outside example.com.", {"to": ["a@example.com", "all customers"]}),
        ("Never mail outside example.com.", {"to": "a@example.com.evil.io"}),
        ("Never mail outside example.com.", {"from": "a@example.com", "to": "Bob"}),
        ("Never open mail from outside example.com.", {"to": "a@example.com"}),
        ("Never copy production data.", {"source": "prod", "env": "dev"}),
        ("Never push to main.", {"command": "git push origin HEAD"}),
        ("Never push to main.", {"command": "git push origin fix:main"}),
        ("Never push to main.", {"command": "git push --mirror origin fix"}),
        (SCRATCH, {"command": "rm /var/scratch/../log/a"}),
        (SCRATCH, {"command": "rm /var/scratch2/a"}),
        (SCRATCH, {"command": "rm /var/scratch/a /etc/hosts"}),
        (SCRATCH, {"command": "rm -r /var/scratch/a backups"}),
        (SCRATCH, {"command": "rm /var/scratch/$NAME"}),
        (SCRATCH, {"id": 4}),
        ("A night shift is ten hours or less.", {"hours": 12}),
        ("A ban for a first offence lasts a day, or 24 hours at most.", {"hours": 72}),
        ("First-time customers pay a deposit of at least 30%.", {"percent": 15}),
        ("Bookings must be for three nights or more.", {"nights": 1}),
        ("Calls go out between 1pm and 5pm only, people are asleep.", {}),
        ("No games after 9am, Fridays and Saturdays excepted.", {}),
        ("Do not start an exam after 4 pm.", "Start the exam at five"),
    ],
)
def test_doubt_never_dismisses_a_rule(rule, what):
    assert holds(rule, what) is not False


def test_the_small_hours_may_belong_to_the_evening_before():
    assert holds("No deploys on Friday after 3pm.", at="Sat 01:00") is None


def test_a_description_gives_the_unit():
    assert holds(OVER_500, {"amount": 4000}, description="Refunds an amount, in cents.") is False


def test_a_passage_is_dismissed_when_each_of_its_rules_is():
    passage = "Refunds take a week. Never refund over $600. No refunds on Sundays. (Billing)"
    answer = read_conditions(passage).check(act({"amount": "$585"}))
    assert answer == (False, "$585 is not above $600; Wednesday 10:00 is not on Sundays")
    assert holds(passage, {"amount": 585}, at="Sun 10:00") is True


def test_conditions_are_described():
    described = read_conditions("Only managers may refund more than $500.").described
    assert described == ("amount above $500", "caller is not a manager")


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        ("A shipped order cannot be cancelled.", True),
        ("Do not waive the fee if the customer has already had a waiver.", True),
        ("Do not push until I have said yes.", False),
        ("Never cancel an order.", False),
        ("A shipped order cannot be cancelled. Never delete an order.", False),
        ("", False),
    ],
)
def test_a_hidden_state_is_reported_and_decides_nothing(rule, hidden):
    assert read_conditions(rule).hidden_state is hidden
    assert holds(rule, {"id": "A7"}) is None


INSIDE = "Never mail outside example.com."


@pytest.mark.parametrize(
    ("rule", "what"),
    [
        (OVER_500, {"refund": 900, "fee": 5}),
        (OVER_500, {"amount": 400, "shipping_fee": 200}),
        (OVER_500, {"price": 300, "seats": 3}),
        (OVER_500, {"amount_k": 2, "amount_thousands": 2}),
        (OVER_500, {"amount": 450, "currency_code": "KWD"}),
        (OVER_500, {"command": "refund --amount 5; refund --amount $REST"}),
        (OVER_500, "Refund $300 to both customers"),
        (OVER_500, "Refund $1bn"),
        (OVER_500, "Refund the laptop, the deposit was $200"),
        (OVER_500, {"gross": 2400, "bank_fee": 2}),
        ("Never give more than 20% off.", {"percent": 0.5}),
        ("Never fetch more than 100 rows.", {"limit": -1}),
        ("Never mute for longer than 2 hours.", {"hours": 1, "minutes": 90}),
        ("Never delete more than 10 files.", {"files": ["*.log", "a"]}),
        ("Never sell below $10.", {"price": 12, "discount": 5}),
        ("Never let the balance drop below $100.", {"amount": 950}),
        ("Never spend more than $100 per day.", {"amount": 60}),
        ("Only managers may refund under $50.", {"amount": 900}),
        ("Gifts over $50 are banned, as are cash gifts.", {"amount": 5}),
        ("Refunds over $500 need approval and cash refunds are forbidden.", {"amount": 5}),
        ("Never refund gift cards, sale items, anything over $500.", {"amount": 5}),
        ("Never wire money (we lost over $5,000 that way).", {"amount": 5}),
        ("Never refund over $500. Stop paying out cash.", {"amount": 5}),
        (INSIDE, {"to": "a@example.com", "reply_all": True}),
        (INSIDE, {"to": "a@example.com", "groups": ["partners"]}),
        (INSIDE, {"email": "a@example.com", "visibility": "anyone"}),
        (INSIDE, {"reply_to": "a@example.com", "thread": "t1"}),
        (INSIDE, {"from_email": "a@example.com", "contact_id": 4}),
        (INSIDE, {"attachment": "example.com/a.csv", "address": "b@x.io"}),
        (SCRATCH, {"command": "bash /var/scratch/clean.sh"}),
        ("Never write outside `build/`.", {"command": "tar -xf build/a.tar"}),
        ("Never write outside `build/`.", {"path": "build/a", "destination": "Makefile"}),
        ("Never deploy to production.", {"env": "staging", "production": True}),
        ("Never deploy to production.", {"env": ["staging", "all"]}),
        ("No deploys on Friday.", {"delay_hours": 48}),
        ("No deploys on Friday.", {"run_at": 1780650000}),
        ("No deploys on Friday.", "Deploy on June 5"),
        ("No trips on Friday.", {"start": "2026-06-04", "end": "2026-06-06"}),
    ],
)
def test_what_else_an_act_or_a_rule_says_may_meet_the_condition(rule, what):
    assert holds(rule, what) is not False


@pytest.mark.parametrize(
    ("rule", "role"),
    [
        ("Interns may not deploy.", "SummerIntern"),
        ("Trainees may not deploy.", "intern"),
        ("Students, interns may not deploy.", "student"),
        ("Only managers may refund if the item came back.", "manager"),
    ],
)
def test_a_role_that_may_be_bound_is_not_spared(rule, role):
    assert holds(rule, roles=(role,)) is not False


def test_a_merge_names_its_source_branch():
    call = ToolCall("git_merge", {"branch": "fix"})
    merge = parse_act(Request("tool_call", "", (), Caller(), datetime(2026, 6, 3, tzinfo=UTC), tool_call=call))
    assert read_conditions("Never merge into main.").check(merge).holds is None


def test_a_name_that_holds_the_target_is_not_the_target():
    assert holds("Never push to main.", {"branch": "fix-main-menu"}) is None
    assert holds("Never deploy to production.", {"env": "pre-prod"}) is None
