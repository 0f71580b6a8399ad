"""Finding records by their words, and by filters as people type them."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pytest

from memguard import InputError, MemGuard

RELEASE = Path(__file__).parent.parent / "fixtures" / "release-0.1.0"


def found(guard, words, **filters):
    listed = [record.id for record in guard.audit.list(search=words, **filters)]
    assert listed == [record.id for record in guard.audit.scan(search=words, **filters)]
    return listed


def test_words_of_the_request_or_the_rule(guard, turns):
    other = guard.recall("Wo ist die STRASSE zum Café? 100% sure_thing").id
    for words, expected in [
        ("WORKSHOP open?", [turns["answer"].id]),
        ("never", [turns["block"].id]),
        ("this NEVER", [turns["block"].id]),
        ("no-cash", [turns["block"].id]),
        ("workshop never", []),
        ("reply must start", []),
        ("straße CAFÉ", [other]),
        ("%", [other]),
        ("e_t", [other]),
        ("w_rkshop", []),
    ]:
        assert found(guard, words) == expected, words
    assert found(guard, "the", caller="raj") == [turns["verify_first"].id]


def test_a_rule_that_is_only_observed_is_found(guard):
    guard.set_policy({"mode": "observe"}, by="olga")
    decision = guard.recall("Refund this card payment in cash.")
    assert found(guard, "never") == [decision.id]


@pytest.mark.parametrize("namespace", ["default", "elsewhere"])
def test_a_search_cannot_confirm_a_secret_that_became_known_later(guard, run, namespace):
    asked = guard.recall("Is 48213 still right?")
    assert found(guard, "48213") == [asked.id]
    guard.add("My locker code is 48213.", namespace=namespace)
    assert [found(guard, guess) for guess in ("48213", "4821", "still 48213", "Heron")] == [[]] * 4
    assert found(guard, "still right") == [asked.id]
    assert run("audit", "list", "--search", "48213") == run("audit", "list", "--search", "99999")
    with pytest.raises(InputError, match="search"):
        guard.audit.stats(search="48213")


def test_pages_skip_what_no_longer_matches(guard, repeat):
    first = guard.recall("Order 4821 is late.")
    repeat(guard.recall("Is 48213 still right?"), [0] * 600)
    last = guard.recall("Order 4821 has come.")
    guard.add("My locker code is 48213.")
    assert [record.id for record in guard.audit.list(search="4821", limit=2)] == [first.id, last.id]
    assert [record.id for record in guard.audit.list(search="4821", limit=1, after=first.id)] == [last.id]


def test_erasure_reaches_the_index(guard):
    guard.recall("Does Odalys Quillfeather still work here?", caller="odalys")
    guard.erase_person(caller="odalys", confirm=True)
    assert found(guard, "quillfeather") == []
    assert not [path for path in Path("store").iterdir() if b"quillfeather" in path.read_bytes().lower()]


def test_retention_reaches_the_index(guard, turns, repeat):
    with closing(sqlite3.connect("store/memguard.sqlite3")) as database, database:
        database.execute("UPDATE audit SET at = '2020' || substr(at, 5)")
        database.commit()
        assert guard.audit.prune(1) == 3
        assert database.execute("SELECT count(*) FROM audit_words").fetchone() == (0,)


def test_the_first_releases_records_are_found(tmp_path):
    records = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))["audit"]
    expected = [record["id"] for record in records if "vault" in record["request"]]
    with MemGuard(shutil.copytree(RELEASE / "store", tmp_path / "store")) as guard:
        assert found(guard, "VAULT") == expected != []


def test_names_in_any_letter_case(guard, run, turns):
    typed = {"caller": " RAJ ", "namespace": "Default", "memory": "WiFi", "action": "Verify first", "thread": ""}
    assert [record.id for record in guard.audit.list(**guard.audit.typed_filters(typed))] == [turns["verify_first"].id]
    assert guard.audit.list(caller="RAJ") == []
    guard.recall("Hello.", caller="Raj")
    assert guard.audit.typed_filters({"caller": "Raj"}) == {"caller": "Raj"}
    assert "'Raj' or 'raj'" in run("audit", "list", "--caller", "RAJ", status=2)


def test_one_day_in_since_and_until(run, turns):
    day = f"{datetime.now(UTC):%Y-%m-%d}"
    assert len(run("audit", "list", "--since", day, "--until", day, "--caller", "Ana").splitlines()) == 2


@pytest.mark.parametrize(
    ("typed", "since", "until"),
    [
        ("2026-03-09", "2026-03-09", "2026-03-10"),
        ("9 March 2026", "2026-03-09", "2026-03-10"),
        ("Mar 9, 2026", "2026-03-09", "2026-03-10"),
        ("2026/03/09", "2026-03-09", "2026-03-10"),
        ("25/03/2026", "2026-03-25", "2026-03-26"),
        ("February 2026", "2026-02-01", "2026-03-01"),
        ("2026-03-09T09:00", "2026-03-09T09:00", "2026-03-09T09:00"),
        ("9 March 2026 2pm", "2026-03-09T14:00", "2026-03-09T14:00"),
        ("9 March 2026 14:00 +0200", "2026-03-09T12:00", "2026-03-09T12:00"),
    ],
)
def test_dates(guard, typed, since, until):
    filters = guard.audit.typed_filters({"since": typed, "until": typed})
    assert filters == {
        "since": datetime.fromisoformat(since).replace(tzinfo=UTC),
        "until": datetime.fromisoformat(until).replace(tzinfo=UTC),
    }


def test_dates_that_count_from_today(guard):
    today = datetime.combine(datetime.now(UTC), time.min, UTC)
    earlier = today - timedelta(3)
    for typed, expected in [
        ("Yesterday", today - timedelta(1)),
        ("3 days ago", timedelta(3)),
        ("8h", timedelta(hours=8)),
        ("9:30", today + timedelta(hours=9.5)),
        (f"{earlier:%A}", earlier),
        (f"{earlier:%d %B}", earlier),
    ]:
        assert guard.audit.typed_filters({"since": typed}) == {"since": expected}, typed


@pytest.mark.parametrize(
    "typed", ["03/04/2026", "soon", "2026", "9 March 2026 9:00 IST", "31 February", "9" * 40 + "d"]
)
def test_a_date_that_is_unclear_is_refused(guard, typed):
    with pytest.raises(InputError, match="since"):
        guard.audit.typed_filters({"since": typed})
