"""Listing, counting and exporting records."""

import csv
import io
import json
from datetime import timedelta
from pathlib import Path

import pytest

from memguard import InputError, MemGuard, NotFoundError
from memguard.record import Record


def ids(records):
    return [record.id for record in records]


def test_filters(guard, turns):
    """Each filter narrows the list, and several must all match."""
    answer, verify, block = ids(turns.values())
    elsewhere = guard.recall("Anything?", namespace="li_", caller="an%").id
    at = guard.audit.show(verify).at
    for filters, expected in [
        ({}, [answer, verify, block, elsewhere]),
        ({"action": "block"}, [block]),
        ({"kind": "tool_call"}, []),
        ({"caller": "ana"}, [answer, block]),
        ({"caller": "an%"}, [elsewhere]),
        ({"caller": "' OR 1=1 --"}, []),
        ({"thread": "t1", "caller": "ana", "namespace": "default"}, [answer]),
        ({"namespace": "li_"}, [elsewhere]),
        ({"memory": "wifi"}, [verify]),
        ({"memory": "wifi", "namespace": "li_"}, []),
        ({"since": at}, [verify, block, elsewhere]),
        ({"until": at.isoformat()}, [answer]),
        ({"until": timedelta(hours=1)}, []),
    ]:
        assert ids(guard.audit.list(**filters)) == ids(guard.audit.scan(**filters)) == expected, filters


@pytest.mark.parametrize(
    "bad", [{"action": "blocked"}, {"calller": "ana"}, {"since": "soon"}, {"since": timedelta.max}, {"limit": 0}]
)
def test_bad_filter(guard, bad):
    """A mistyped filter is an error that names it, not an empty list."""
    with pytest.raises(InputError, match=next(iter(bad))):
        guard.audit.list(**bad)


def test_paging(guard, turns, repeat):
    """Pages, and a scan that is longer than one of its own, give each record once."""
    expected = [turns["block"].id, *repeat(turns["block"], [0] * 1_100)]
    seen, before = [], None
    while page := guard.audit.list(limit=400, before=before, thread="t2"):
        seen, before = [*ids(page), *seen], page[0].id
    assert seen == ids(guard.audit.scan(thread="t2")) == expected


def test_follow(guard, turns):
    """It gives the latest record, and then the matching ones that another guard writes."""
    following = guard.audit.follow(last=1, caller="ana")
    with MemGuard("store") as other:
        other.recall("When is the workshop open?", caller="raj")
        first = other.recall("When is the workshop open?", caller="ana")
        assert [next(following).id, next(following).id] == [turns["block"].id, first.id]
        assert other.recall("How much is a tune-up?", caller="ana").id == next(following).id


def test_erased_records(guard, turns):
    """An erased record is counted, but neither listed nor shown."""
    guard.erase("wifi")
    assert ids(guard.audit.list()) == [turns["answer"].id, turns["block"].id]
    stats = guard.audit.stats()
    assert (stats.decisions, stats.without_content, stats.recent.decisions) == (3, 1, 2)
    with pytest.raises(NotFoundError, match="erased"):
        guard.audit.show(turns["verify_first"].id)


def test_stats(guard, turns, repeat):
    """Decisions are counted by action and day, a reply is not one, and the busiest rule is named."""
    repeat(turns["block"], [10, 10])
    guard.set_policy({"audit": {"record_replies": True}}, by="olga")
    guard.record_reply(turns["block"].id, "I cannot do that.")
    stats = guard.audit.stats()
    assert {action: n for action, n in stats.actions.items() if n} == {"answer": 1, "verify_first": 1, "block": 3}
    assert (stats.kinds, stats.period) == ({"recall": 5, "reply": 1}, "day")
    assert next(iter(stats.over_time.values())) == {"block": 2}
    assert [(cause.memory_id, cause.decisions) for cause in stats.recent.causes] == [("no-cash", 3), ("wifi", 1)]


def test_export_lines(guard, turns):
    """JSON Lines read back as the same records, with no withheld value, from a private file."""
    guard.recall("Is Heron-Spoke-41 still the wifi password?")
    assert guard.audit.export("out.jsonl") == 4
    text = Path("out.jsonl").read_text()
    assert [Record.model_validate(json.loads(line)) for line in text.splitlines()] == guard.audit.list()
    assert "Heron" not in text
    assert Path("out.jsonl").stat().st_mode & 0o077 == 0


def test_export_csv_stays_text(guard):
    """No cell starts a formula, whichever separator a spreadsheet assumes, or holds a control code."""
    for request in ("=SUM(A1:A9)", "  @cmd", "\t+1", "a;-2\n=3", "＝1", "café \x1b[2J"):
        guard.recall(request, caller="=boss")
    guard.audit.export("out.csv")
    text = Path("out.csv").read_text(encoding="utf-8-sig")
    assert [row["request"] for row in csv.DictReader(io.StringIO(text))][::5] == ["'=SUM(A1:A9)", "café \\x1b[2J"]
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]


@pytest.mark.parametrize("target", ["store", "store/memguard.sqlite3", "missing/out.csv"])
def test_export_to_a_bad_place(guard, turns, target):
    """It is a clear error, and the store is unharmed."""
    with pytest.raises(InputError, match="Cannot write"):
        guard.audit.export(target)
    assert guard.audit.verify().records == 3


def test_a_value_learnt_later_is_masked_in_older_records(tmp_path):
    with MemGuard() as guard:
        asked = guard.recall("Is 48213 still right?")
        guard.check_call("open_locker", {"with": 48213})
        assert "48213" in guard.audit.show(asked.id).request
        guard.add("My locker code is 48213.")
        guard.audit.export(tmp_path / "log.jsonl")
        read = [guard.audit.show(asked.id), *guard.audit.list(), next(guard.audit.follow(last=1))]
        said = [(r.request, r.arguments) for r in read] + [d.request for d in guard.audit.replay(today=True).changed]
        assert "48213" not in str(said)
        assert "Is [withheld] still" in (tmp_path / "log.jsonl").read_text()
