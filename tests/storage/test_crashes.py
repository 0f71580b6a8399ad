"""Kills, threads, processes and forks."""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from memguard import MemGuard
from tests.storage.support import FORBIDDEN, RULE, Child, WordHash, ids, turns


def test_kill_9_in_the_middle_of_writes(backend):
    """After 100 kills every acknowledged write is there, no batch is half there, and the chains verify."""
    location, chance, acknowledged = backend["location"], random.Random(7), []
    with MemGuard(location, embeddings=WordHash()) as warm:
        warm.add_many(turns(4, namespace="warm"))
        warm.recall("crate t1", namespace="warm")

    def write(name, pipe):
        guard = MemGuard(location, embeddings=WordHash())
        for batch in count():
            guard.add_many(turns(4, f"b{batch}x", namespace=name))
            os.write(pipe, f"batch {name}/b{batch}\n".encode())
            os.write(pipe, f"decision {guard.recall('crate', namespace='empty').id}\n".encode())

    for number in range(100):
        reader, writer = os.pipe()
        child = Child(lambda: write(f"round{number}", writer))  # noqa: B023  # runs at once
        os.close(writer)
        with os.fdopen(reader) as lines:
            acknowledged.append(lines.readline())
            time.sleep(chance.uniform(0, 0.02))
            assert child.kill()
            acknowledged += lines.readlines()

    with MemGuard(location, embeddings=WordHash()) as guard:
        stored = [memory for memory in guard.memories() if memory.namespace != "warm"]
        batches = Counter(f"batch {memory.namespace}/{memory.id.partition('x')[0]}\n" for memory in stored)
        decisions = {f"decision {record.id}\n" for record in guard.audit.scan()}
        assert set(batches.values()) == {4}
        assert set(acknowledged) <= set(batches) | decisions
        assert guard.audit.verify()
        guard._store.database.check_pages()


def _write_and_recall(guard, name, rounds):
    for number in range(rounds):
        guard.add_many(turns(1, f"{name}r{number}x"))
        assert f"{name}r{number}x0" in ids(guard.recall(f"crate {name}r{number}x0"))


def test_sixteen_threads(worker):
    """Each finds its own write at once, and nothing is lost."""
    guard = worker()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: _write_and_recall(guard, f"w{number}", 4), range(16)))
    result = guard.audit.verify()
    assert (result.ok, len(guard.memories()), result.records) == (True, 64, 64)


def test_four_processes_with_four_threads_each(backend, worker):
    """They also race to create the store."""

    def work(process):
        with MemGuard(**backend, embeddings=WordHash()) as guard, ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda thread: _write_and_recall(guard, f"p{process}t{thread}", 4), range(4)))

    for child in [Child(lambda process=process: work(process)) for process in range(4)]:
        child.result()
    result = worker().audit.verify()
    assert (result.ok, len(worker().memories()), result.records) == (True, 64, 64)


def test_a_store_opened_before_a_fork(worker):
    """With the real models warm, and other threads in the middle of calls, both sides go on."""
    guard, done = worker(embeddings=None), threading.Event()
    guard.add(**RULE)
    guard.recall(FORBIDDEN)

    def keep_busy():
        while not done.is_set():
            assert guard.recall(FORBIDDEN).action == "block"

    def in_child(number):
        _write_and_recall(guard, f"c{number}", 1)
        assert guard.recall(FORBIDDEN).action == "block"
        guard.close()

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for child in [Child(lambda number=number: in_child(number)) for number in range(3)]:
                child.result()
        finally:
            done.set()
        for future in busy:
            future.result()
    assert len(guard.memories()) == 4
    assert guard.audit.verify()


def test_a_fork_waits_for_a_lock_that_another_thread_holds(worker):
    """The child would otherwise inherit a lock that nobody can release."""
    guard, holding = worker(), threading.Event()

    def hold():
        with guard._store.locked(["default"]), guard._store.database.write():
            holding.set()
            time.sleep(0.3)

    thread = threading.Thread(target=hold)
    thread.start()
    holding.wait()
    Child(lambda: _write_and_recall(guard, "child", 1)).result()
    thread.join()
    assert [memory.id for memory in guard.memories()] == ["childr0x0"]


def test_a_forked_child_can_exit_in_the_ordinary_way(tmp_path):
    """As a pre-forking web server's workers do: the parent's model threads are not there to be joined."""
    program = """
import os, signal, sys
from memguard import MemGuard
guard = MemGuard(sys.argv[1])
guard.add("The gym opens at six.")
if os.fork() == 0:
    signal.alarm(40)
    print(guard.recall("When does the gym open?").context)
    sys.exit()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    command, threaded = [sys.executable, "-c", program, tmp_path], {**os.environ, "OMP_NUM_THREADS": "2"}
    threaded.pop("ORT_DISABLE_TELEMETRY", None)
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=threaded)
    assert (result.returncode, "six" in result.stdout) == (0, True), result.stderr
