"""Bulk work gives way to decisions, and is never starved. Time here is a clock that the tests move."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from memguard import giving_way, models
from memguard.storage import traffic
from tests.storage.support import files_holding, turns


class Clock:
    def __init__(self):
        self.now = self.slept = 0.0

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        self.now += seconds
        self.slept += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(giving_way, "time", clock)
    monkeypatch.setattr(traffic, "time", clock)
    monkeypatch.setattr(traffic, "_LATELY", timedelta(hours=1))
    return clock


def ask_from_another_thread(guard, namespace):
    with ThreadPoolExecutor() as pool:
        pool.submit(guard.recall, "Anything on xylophones?", namespace=namespace).result()


@contextmanager
def another_thread(*states):
    inside, leave = threading.Barrier(2), threading.Event()

    def stay(state, *inner):
        with state():
            return stay(*inner) if inner else (inside.wait(), leave.wait())

    thread = threading.Thread(target=stay, args=states)
    thread.start()
    inside.wait()
    try:
        yield
    finally:
        leave.set()
        thread.join()


def rest_in(clock, steps):
    """How long bulk work rests, where each step takes 10 ms."""
    before = clock.slept
    for _ in giving_way.paced(range(steps)):
        clock.now += 0.01
    return clock.slept - before


def test_bulk_work_keeps_a_quarter_of_the_time(clock):
    with another_thread(giving_way.deciding):
        assert rest_in(clock, 1_000) == pytest.approx(30, rel=0.1)


def test_it_rests_only_for_another_threads_decision(clock):
    assert rest_in(clock, 100) == 0
    with giving_way.deciding():
        assert rest_in(clock, 100) == 0
    with another_thread(giving_way.deciding, giving_way.standing_aside):
        assert rest_in(clock, 100) == 0


def test_a_few_items_are_no_bulk(clock):
    with another_thread(giving_way.deciding):
        assert rest_in(clock, giving_way.BULK) == 0


@pytest.mark.parametrize(("asker", "threads"), [(None, 4), ("importer", 4), ("other", 2)])
def test_an_import_leaves_cores_to_other_tenants(worker, clock, monkeypatch, asker, threads):
    """Whichever process they work in."""
    if asker:
        ask_from_another_thread(worker(), asker)
    real, pools = models.ThreadPoolExecutor, []
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(models, "ThreadPoolExecutor", lambda size, **options: pools.append(size) or real(1, **options))
    worker().add_many(turns(20), namespace="importer")
    assert set(pools) == {threads}


@pytest.mark.parametrize(("cores", "others", "rest"), [("2", True, 3), ("2", False, 0), ("3", True, 0)])
def test_with_no_core_to_spare_it_rests_for_other_processes_too(clock, monkeypatch, cores, others, rest):
    def work(_):
        clock.now += 0.01

    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    with giving_way.sharing_cores(lambda: others):
        models.across_cores(work, range(100))
    assert clock.slept == pytest.approx(rest, rel=0.1)


def test_an_erasure_outwaits_another_connections_checkpoint(tmp_path, opener, monkeypatch):
    """SQLite does not wait for that one lock, and other tenants' commits take it after the file is rewritten."""
    guard = opener(tmp_path / "store")
    guard.add_many(turns(1))
    database, refusals = guard._store.database, [[(1, -1, -1)]] * 2
    real = database.read

    def read(sql, *values):
        return refusals.pop() if refusals and "wal_checkpoint" in sql else real(sql, *values)

    monkeypatch.setattr(database, "read", read)
    assert guard.erase("t0").files_cleaned
    assert not refusals
    assert not files_holding(tmp_path / "store", b"crate t0")


@pytest.mark.parametrize(
    ("asker", "held", "rest"), [(None, 0.1, 0), ("eraser", 0.1, 0), ("other", 0.1, 6), ("other", 10, 30)]
)
def test_erasures_are_spaced_out_while_other_tenants_work(worker, clock, asker, held, rest):
    """By how long the last one held up the writers, but for no longer than the timeout."""
    guard = worker()
    guard.add_many(turns(2), namespace="eraser")
    if asker:
        ask_from_another_thread(worker(), asker)
    guard.recall("The eraser's own thread is nobody to wait for.", namespace="another")
    guard.erase("t0", namespace="eraser")
    assert clock.slept == 0
    with guard._store.database.write() as transaction:
        traffic.note_hold(transaction, held)
    assert worker().erase("t1", namespace="eraser").memories == 1
    assert clock.slept == pytest.approx(rest)
