"""Clocks that step back, run ahead, or disagree with the server's."""

from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.language_models import FakeListChatModel

from langchain_memguard import GuardedRunnable
from memguard import Policy
from memguard.storage import audit_log, policies
from memguard.storage.retention import Retention
from tests.storage.support import turns

EARLIER, LATER = "I work at Acme.", "I left Acme, I'm at Globex now."
ASKED = "Where do I work?"


def _on_both(cases):
    """Every case in a folder, and the first on a server too."""
    return [*(("sqlite", *case) for case in cases), pytest.param("pgbouncer", *cases[0], marks=pytest.mark.servers)]


def _add(guard, text):
    guard.add(text, speaker="ana")


def _capture(guard, text):
    chain = GuardedRunnable(FakeListChatModel(responses=["Noted."]), guard=guard, capture=True)
    chain.invoke(text, {"configurable": {"memguard_caller": "ana"}})


def _current(guard):
    return [verdict.text for verdict in guard.recall(ASKED, caller="ana").evidence if verdict.action == "answer"]


def _warnings(guard, **options):
    return {check.name: check.detail for check in guard.health(**options).checks if check.status != "ok"}


@pytest.mark.parametrize("say", [_add, _capture])
@pytest.mark.parametrize(
    ("backend", "first", "second"), _on_both([(1, 0), (24 * 365, 0), (0, -1), (0, -24 * 365)]), indirect=["backend"]
)
def test_a_later_turn_does_not_lose_to_an_earlier_one(worker, clock_off_by, say, first, second):
    guard = worker(embeddings=None)
    for text, wrong_by in ((EARLIER, first), (LATER, second)):
        with clock_off_by(hours=wrong_by):
            say(guard, text)
    for reader in (guard, worker(embeddings=None)):
        assert [text.endswith(LATER) for text in _current(reader)] == [True]


def test_a_wrong_time_stays_in_its_namespace_and_the_doctor_finds_it(opener, clock_off_by):
    guard = opener()
    assert "clock" not in _warnings(guard, thorough=True)
    with clock_off_by(days=365):
        guard.add_many(turns(1, namespace="ana"))
    guard.add_many([*turns(1, "u", namespace="ana"), *turns(1, "u", namespace="bob")])
    [ana], [bob] = (guard.audit.masked_versions("u0", name) for name in ("ana", "bob"))
    assert bob.recorded_at <= datetime.now(UTC) < ana.recorded_at
    assert "in the future" in _warnings(guard, thorough=True)["clock"]


def _write_records(guard, ages):
    record = guard.audit.show(guard.recall("Anything new?").id)
    guard.erase_namespace("default")  # Only the copies are left.
    with guard._store.database.write() as transaction:
        policies.keep(transaction, Policy())
        for number, age in enumerate(ages):
            changes = {"id": f"{age}-{number}", "at": record.at - timedelta(age)}
            audit_log.append(transaction, record.model_copy(update=changes))


@pytest.mark.parametrize(
    ("backend", "ages", "left"),
    _on_both(
        [
            ([-365, 40, 40, 5], [5]),
            ([40, -365, 40, 5, -365], [5, -365]),
            ([10, 40, 40, 5], [10, 5]),
            ([*[-365] * 450, *[40] * 500, 5], [5]),
        ]
    ),
    indirect=["backend"],
)
@pytest.mark.parametrize("asked", [False, True])
def test_retention_goes_on_past_a_wrong_time(worker, ages, left, asked):
    """A record from the future goes with those that came after it."""
    guard = worker()
    _write_records(guard, ages)
    if asked:
        assert guard.audit.prune(30) == len(ages) - len(left)
    else:
        retention = Retention(guard._store.database)
        for _ in range(6):
            retention.tick(Policy(audit={"retention_days": 30}))
    assert [int(record.id.rpartition("-")[0]) for record in guard.audit.list(limit=999)] == left
    assert guard.audit.verify()


@pytest.mark.servers
@pytest.mark.parametrize(("days", "words"), [(365, "ahead of"), (-365, "behind")])
def test_a_worker_with_a_wrong_clock_goes_by_the_servers(postgres, opener, clock_off_by, days, words):
    """It neither empties the log, nor writes records that expire at once, nor misjudges what has expired."""
    url, start = postgres.new_database(), datetime.now(UTC)
    right = opener(url, policy={"audit": {"retention_days": 30}})
    right.add("The vault code is Otter-Kiln-52.", id="vault", memory_type="credential")
    right.add("The lift is out of order.", id="lift", expires_at=start + timedelta(days=1), namespace="a")
    right.add("The lift is being painted.", id="paint", expires_at=start - timedelta(days=1), namespace="a")
    held = right.recall("What is the vault code?")
    with clock_off_by(days=days):
        wrong = opener(url, policy={"audit": {"retention_days": 30}})
        wrong.add_many(turns(1))
        seen = wrong.recall("What about the lift?", namespace="a")
        [approval] = wrong.verify(held.id, by="olga", expires=timedelta(minutes=5))
        assert "Otter-Kiln-52" in wrong.recall("What is the vault code?").context
        assert words in _warnings(wrong)["clock"]
        assert wrong.audit.prune() == 0
    assert [verdict.memory_id for verdict in seen.evidence if verdict.action == "answer"] == ["lift"]
    stamps = [
        right.audit.masked_versions("t0", "default")[0].recorded_at,
        right.audit.show(seen.id).at,
        approval.expires_at - timedelta(minutes=5),
    ]
    assert all(start - timedelta(seconds=5) < stamp < datetime.now(UTC) + timedelta(seconds=5) for stamp in stamps)
    assert (right.audit.prune(), len(right.audit.list()), _warnings(right)) == (0, 3, {})
