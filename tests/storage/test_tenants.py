"""What one tenant loads, writes or erases neither blocks, restarts nor unloads another."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from memguard import StoreError, pipeline, store
from memguard.storage import events
from tests.storage.support import FORBIDDEN, RULE, Child, ids, turns

HANG = 60
"""Seconds after which a test gives up. None waits that long unless it fails."""


@pytest.fixture
def guard(worker):
    guard = worker()
    guard.add_many([*turns(3, "a", namespace="a"), *turns(3, "b", namespace="b"), {**RULE, "namespace": "shared"}])
    return guard


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


@contextmanager
def stalled(monkeypatch, module, name, when):
    """The first call of a function whose arguments pass `when` stops at its end, until the block ends."""
    real, reached, go_on = getattr(module, name), threading.Event(), threading.Event()

    def stalling(*arguments):
        result = real(*arguments)
        if when(*arguments) and not reached.is_set():
            reached.set()
            assert go_on.wait(HANG)
        return result

    monkeypatch.setattr(module, name, stalling)
    try:
        yield lambda: reached.wait(HANG) or pytest.fail(f"{name} was never called.")
    finally:
        go_on.set()


def loading(monkeypatch, namespace):
    return stalled(monkeypatch, store, "fill", lambda space, *_: space.name == namespace)


def attempts(monkeypatch, meanwhile):
    """Calls `meanwhile` with the number of each attempt at a decision, after it is made and before it is recorded."""
    real, made = pipeline.commit, []

    def commit(*arguments):
        made.append(arguments)
        meanwhile(len(made))
        real(*arguments)

    monkeypatch.setattr(pipeline, "commit", commit)
    return made


def space_of(guard, name):
    with guard._store.locked([name]) as [space]:
        return space


def work_in_a(guard):
    guard.add_many(turns(1, "new", namespace="a"))
    guard.retract("a0", namespace="a", reason="It was another crate.")
    guard.erase("a1", namespace="a")
    assert guard.recall(FORBIDDEN, namespace=["shared", "a"]).action == "block"
    return sorted(ids(guard.recall("crate on a shelf", namespace="a")))


@pytest.mark.parametrize("names", ["b", ["shared", "b"]])
def test_others_work_while_a_namespace_loads(guard, pool, monkeypatch, names):
    """Also with a namespace that the waiting request shares with them."""
    with loading(monkeypatch, "b") as reached:
        slow = pool.submit(guard.recall, "crate b1", namespace=names)
        reached()
        assert pool.submit(work_in_a, guard).result(HANG) == ["a2", "new0"]
    assert ids(slow.result(HANG))[0] == "b1"


def test_a_shared_namespace_is_not_held_while_a_later_one_loads(guard, pool, monkeypatch):
    with loading(monkeypatch, "shared") as reached:
        slow = pool.submit(guard.recall, FORBIDDEN, namespace=["a", "shared"])
        reached()
        assert ids(pool.submit(guard.recall, "crate a1", namespace="a").result(HANG))[0] == "a1"
    assert slow.result(HANG).action == "block"


def test_others_work_while_a_decision_runs_its_models(guard, pool, monkeypatch):
    with stalled(monkeypatch, pipeline, "match_rules", lambda request, *_: request.namespaces == ("b",)) as reached:
        slow = pool.submit(guard.recall, "crate b1", namespace="b")
        reached()
        assert pool.submit(work_in_a, guard).result(HANG) == ["a2", "new0"]
    assert ids(slow.result(HANG))[0] == "b1"


ERASURES = {
    "a memory": lambda guard: guard.erase("b1", namespace="b"),
    "a namespace": lambda guard: guard.erase_namespace("b"),
    "a person in every namespace": lambda guard: guard.erase_person(matching="crate b1", confirm=True),
}


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize("erasure", ERASURES)
def test_an_erasure_neither_restarts_nor_unloads_another_namespace(guard, worker, monkeypatch, erasure, elsewhere):
    eraser = worker() if elsewhere else guard
    kept, erased = space_of(guard, "a"), weakref.ref(space_of(guard, "b"))
    made = attempts(monkeypatch, lambda _: ERASURES[erasure](eraser))
    assert ids(guard.recall("crate a1", namespace="a"))[0] == "a1"
    assert len(made) == 1
    assert space_of(guard, "a") is kept
    gc.collect()
    assert erased() is None


@pytest.mark.parametrize("names", ["b", ["a", "b"]])
@pytest.mark.parametrize("erasure", ERASURES)
def test_a_decision_on_what_is_erased_meanwhile_is_made_again(guard, worker, monkeypatch, erasure, names):
    made = attempts(monkeypatch, lambda attempt: attempt == 1 and ERASURES[erasure](worker()))
    decision = guard.recall("crate on shelf s1", namespace=names, k=10)
    assert len(made) == 2
    assert "b1" in ids(made[0][1].decision)
    assert "b1" not in decision.context + guard.audit.show(decision.id).model_dump_json(include={"shown"})


def test_an_erasure_during_a_load_is_not_lost(guard, worker, pool, monkeypatch):
    """Another tenant's recall notices it, while the loader holds the erased memory and has not yet put it in place."""
    with loading(monkeypatch, "b") as reached:
        slow = pool.submit(guard.recall, "crate on shelf s1", namespace="b")
        reached()
        worker().erase("b1", namespace="b")
        guard.recall("crate a1", namespace="a")
    assert sorted(ids(slow.result(HANG))) == ["b0", "b2"]
    assert [memory.id for memory in guard.memories("b")] == ["b0", "b2"]


def test_an_erasure_returns_only_when_its_readers_have_let_go(guard, pool, monkeypatch):
    order, compact = [], guard._store.database.compact
    monkeypatch.setattr(guard._store.database, "compact", lambda: (order.append("cleaned"), compact()))
    with guard._store.locked(["b"]):
        with stalled(monkeypatch, guard._store, "catch_up", lambda: True) as committed:
            erasing = pool.submit(guard.erase_namespace, "b")
            committed()
        wait([erasing], 0.2)  # Its chance to go on too soon.
        order.append("let go")
    assert erasing.result(HANG).memories == 3
    assert order == ["let go", "cleaned"]


def test_an_erasure_keeps_what_was_read_of_other_tenants_documents(guard, monkeypatch):
    reader, read = guard._store.reader, []
    real = reader.read
    monkeypatch.setattr(reader, "read", lambda memory, **options: read.append(memory.text) or real(memory, **options))

    def screen():
        for name in ("a", "b"):
            guard.screen("When is tea?", [{"text": f"Tea is at four in {name}."}], namespace=name)
            reader.phrase_vector(f"Never serve tea in {name}.", name)

    screen()
    guard.erase(guard.document_id("Tea is at four in b."), namespace="b")
    assert [name for name in "ab" if reader.phrases.get((name,), f"Never serve tea in {name}.") is not None] == ["a"]
    screen()
    assert read == ["Tea is at four in a.", "Tea is at four in b.", "Tea is at four in b."]


def test_a_reason_loads_only_its_own_namespace(guard):
    guard.retract("a0", namespace="a", reason="It was another crate.")
    assert guard._store._loaded.names() == ["a"]


def test_requests_may_name_namespaces_in_any_order(guard, pool):
    orders = [["a", "b", "shared"], ["shared", "b", "a"], ["b", "a"], ["shared", "a"]]

    def lock(names):
        for _ in range(300):
            with guard._store.locked(names) as spaces:
                assert [space.name for space in spaces] == names
                assert len({space.position for space in spaces}) == 1

    for future in [pool.submit(lock, names) for names in orders]:
        future.result(HANG)


def test_a_lock_cannot_be_widened_from_inside(guard):
    """That would take locks out of order."""
    with guard._store.locked(["b"]), pytest.raises(RuntimeError, match="one call"):
        guard.get("a0", namespace="a")


def test_a_fork_among_threads_that_load_new_namespaces(guard, pool):
    """Each has just made a lock, which the child must not inherit as taken."""
    done, latest = threading.Event(), {}

    def load(thread):
        number = 0
        while not done.is_set():
            latest[thread] = f"t{thread}n{(number := number + 1)}"
            guard.memories(latest[thread])

    busy = [pool.submit(load, thread) for thread in range(3)]
    try:
        for _ in range(10):
            assert not any(Child(lambda: [guard.memories(name) for name in latest.values()]).result())
    finally:
        done.set()
    for future in busy:
        future.result(HANG)


def test_a_closed_store_masks_nothing_from_an_empty_cache(guard):
    guard.close()
    with pytest.raises(StoreError, match="closed"), guard._store.locked(["a"], fresh=False):
        pass


def test_names_are_found_by_prefix(guard):
    guard.add_many([record for name in ("a.b", "a.c", "ab", "é") for record in turns(2, namespace=name)])
    guard.erase_namespace("a.c")
    assert events.namespaces(guard._store.database) == ["a", "a.b", "ab", "b", "shared", "é"]
    assert [events.namespaces(guard._store.database, start) for start in ("a.", "é", "c")] == [["a.b"], ["é"], []]


def queries(guard, monkeypatch, call):
    database, asked = guard._store.database, []
    with monkeypatch.context() as counting:
        real = database.read
        counting.setattr(database, "read", lambda *arguments: asked.append(arguments[0]) or real(*arguments))
        call()
    return len(asked)


def test_an_import_holds_the_writer_for_a_few_queries(guard, monkeypatch):
    guard.add_many(turns(1))  # The embedder is checked once.
    small, large = (
        queries(guard, monkeypatch, lambda size=size: guard.add_many(turns(size, f"s{size}x"))) for size in (10, 400)
    )
    assert large == small


def test_the_budget_goes_by_size(opener, monkeypatch):
    """One long memory takes the room of many short ones, and the least recently used of those go."""
    monkeypatch.setenv("MEMGUARD_CACHED_MB", "1")
    guard, names = opener(), [f"n{number}" for number in range(10)]
    guard.add_many([record for name in names for record in turns(8, namespace=name)])
    guard.add("The crate sits on a shelf. " * 2_000, speaker="Ana", namespace="long")
    for name in names:
        guard.memories(name)
    assert guard._store._loaded.names() == names
    guard.memories("long")
    loaded = guard._store._loaded.names()
    assert 1 < len(loaded) < 10
    assert loaded == [*names, "long"][-len(loaded) :]
    assert 500_000 < guard.health().cached_bytes <= 1_000_000


def test_a_sweep_takes_no_room_from_tenants_at_work(opener, monkeypatch):
    monkeypatch.setenv("MEMGUARD_CACHED_MEMORIES", "20")
    guard = opener()
    guard.add_many([record for number in range(6) for record in turns(8, namespace=f"n{number}")])
    at_work = {name: space_of(guard, name) for name in ("n1", "n3")}
    guard.set_policy({}, by="Mei", reason="A new quarter.")
    assert guard.health(thorough=True)
    assert guard._store._loaded.names() == ["n1", "n3"]
    assert {name: space_of(guard, name) for name in at_work} == at_work


def test_a_namespace_over_the_budget_is_loaded_once_for_a_decision(opener, monkeypatch, pool):
    monkeypatch.setenv("MEMGUARD_CACHED_MEMORIES", "20")
    guard = opener()
    guard.add_many([*turns(30), *turns(3, namespace="small")])
    with stalled(monkeypatch, guard._store, "check_embedder", lambda: True) as reached:
        slow = pool.submit(guard.recall, "crate t7")
        reached()
        guard.memories("small")
        assert "default" in guard._store._loaded.names()
    assert ids(slow.result(HANG))[0] == "t7"
