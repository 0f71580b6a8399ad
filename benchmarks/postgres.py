"""Measures what turns and memories cost on PostgreSQL, and prints the table in docs/operations.md. It needs Linux.

    python -m benchmarks.postgres [--size 1200] [--seconds 5] [--processes 1 2 4] [--url URL]

It starts a server of its own on loopback, with the default settings, so each commit waits for the disk. With --url it
fills that database, which must be new, and cannot tell the server's processor time. A turn is one recall with its
record. The texts are the English training examples, where most requests come near a rule.
"""

from __future__ import annotations

import argparse
import itertools
import math
import multiprocessing
import os
import secrets
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import astuple, dataclass
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psycopg

from benchmarks.workload import Workload, p50, p95, seconds
from memguard import MemGuard, Policy
from memguard.reading.language import is_foreign
from memguard.storage import audit_log, policies
from memguard.storage.postgres.connection import Connection

Step = Callable[[int], object]
_TENANTS = 2
_SAMPLES = 100
_WARM_UP = 40
_together: Barrier


@dataclass(frozen=True)
class Server:
    url: str
    pid: int | None = None

    def processor_seconds(self) -> float:
        """Of the server and all its processes, those that have ended included."""
        if self.pid is None:
            return float("nan")
        stats = [_stat(path) for path in Path("/proc").glob("[0-9]*")]
        own = [stat for pid, stat in stats if stat and self.pid in (pid, int(stat[1]))]
        return sum(int(ticks) for stat in own for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")

    def log_bytes(self) -> int:
        with psycopg.connect(self.url) as connection:
            return int(connection.execute("SELECT pg_current_wal_lsn() - '0/0'").fetchall()[0][0])


def _stat(process: Path) -> tuple[int, list[str]]:
    try:
        return int(process.name), (process / "stat").read_text().rpartition(")")[2].split()
    except OSError:  # It has ended.
        return 0, []


@contextmanager
def own_server() -> Iterator[Server]:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        raise SystemExit("PostgreSQL is not installed. Run scripts/install-servers, or give --url.")
    programs, password = Path(found).resolve().parent, secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "password").write_text(password)
        how: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            how["user"] = "nobody"
            shutil.chown(folder, "nobody")
        options = ["-U", "bench", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", "-D", "data", *options], check=True, **how)  # noqa: S603
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        command: list[str | Path] = [programs / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""]
        with subprocess.Popen(command, **how) as server:  # noqa: S603
            try:
                while subprocess.run([programs / "pg_isready", "-qh", "127.0.0.1", "-p", port]).returncode:  # noqa: S603
                    if server.poll() is not None:
                        raise SystemExit("PostgreSQL did not start.")
                    time.sleep(0.1)
                yield Server(f"postgresql://bench:{password}@127.0.0.1:{port}/postgres", server.pid)
            finally:
                server.send_signal(signal.SIGQUIT)


def recalling(guard: MemGuard, requests: Sequence[str]) -> Step:
    return lambda n: guard.recall(requests[n % len(requests)], namespace=f"tenant{n % _TENANTS}", caller="ana")


def recording(guard: MemGuard, _requests: Sequence[str]) -> Step:
    """Appends copies of real records, so that no model runs and the audit log's lock is all that limits the rate."""
    records = guard.audit.list(limit=_SAMPLES)

    def record(n: int) -> None:
        with guard._store.database.write(ledger=False) as transaction:
            audit_log.append(transaction, records[n % len(records)].model_copy(update={"id": secrets.token_hex(8)}))
            policies.keep(transaction, Policy())

    return record


def _work(url: str, kind: Callable[..., Step], requests: Sequence[str], span: float) -> tuple[list[float], float]:
    """The time of each step, and the processor time of them all."""
    with MemGuard(url) as guard:
        step = kind(guard, requests)
        for n in range(-_WARM_UP, 0):
            step(n)
        for _ in range(2):  # The parent reads its counters in between.
            _together.wait(120)
        started, end = time.process_time(), time.monotonic() + span
        times = [seconds(step, n) for n in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())]
        return times, time.process_time() - started


def _join(barrier: Barrier) -> None:
    global _together
    _together, os.environ["OMP_NUM_THREADS"] = barrier, "1"


def at_once(
    server: Server, guard: MemGuard, kind: Callable[..., Step], requests: Sequence[str], processes: int, span: float
) -> dict[str, float]:
    def counters() -> tuple[float, ...]:
        return server.processor_seconds() * 1e3, guard._store.database.size(), server.log_bytes()

    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(processes + 1)
    with ProcessPoolExecutor(processes, context, _join, (barrier,)) as pool:
        shares = [requests[start::processes] for start in range(processes)]
        running = [pool.submit(_work, server.url, kind, share, span) for share in shares]
        barrier.wait(120)
        before = counters()
        barrier.wait(120)
        results = [future.result() for future in running]
    times = [taken for own, _ in results for taken in own]
    used = [(after - start) / len(times) for start, after in zip(before, counters(), strict=True)]
    return {
        "rate": sum(len(own) / sum(own) for own, _ in results),
        "p50": p50(times),
        "p95": p95(times),
        "worker": sum(spent for _, spent in results) * 1e3 / len(times),
        **dict(zip(("server", "tables", "log"), used, strict=True)),
    }


def alone(step: Step) -> tuple[float, float]:
    """A step's median number of round trips, and the median milliseconds from asking for its lock to its commit."""
    trips, holds, asked, send = [0], [], 0.0, Connection.send

    def watched(connection: Connection, statements: Sequence[Any], *rest: Any) -> Any:
        nonlocal asked
        trips[-1] += 1
        if any("advisory_xact_lock" in sql for sql, _ in statements):
            asked = time.perf_counter()
        rows = send(connection, statements, *rest)
        if statements[-1][0] == "COMMIT":
            holds.append(time.perf_counter() - asked)
        return rows

    with patch.object(Connection, "send", watched):
        for n in range(_SAMPLES):
            step(n)
            trips.append(0)
    return statistics.median(trips[:-1]), p50(holds)


def measure(server: Server, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    # One text that passes for another language would have a worker load PyTorch while it is being timed.
    workload = Workload(*([text for text in texts if not is_foreign(text)] for texts in astuple(Workload.load())))
    with MemGuard(server.url) as guard:
        if (empty := guard.health()).memories:
            raise SystemExit("That database holds memories. Give a new one.")
        for tenant in range(_TENANTS):
            guard.add_many(workload.memories(options.size // _TENANTS), namespace=f"tenant{tenant}")
        stored = (guard.health().store_bytes - empty.store_bytes) / options.size / 1e3
        trips, held = alone(recalling(guard, workload.requests))
        loaded = guard.health().cached_bytes / options.size / 1e3

        runs = []
        for count in options.processes:
            runs.append(at_once(server, guard, recalling, workload.requests, count, options.seconds))
            figure = "{rate:,.0f} (p50 {p50:.1f} ms, p95 {p95:.1f} ms)".format(**runs[-1])
            yield f"turns a second, {count} process{'es' * (count > 1)}", figure
        turn = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        yield "a turn's processor time", "{worker:.1f} ms in the worker, {server:.1f} ms in the server".format(**turn)
        yield "a turn's bytes", f"{turn['tables'] / 1e3:.1f} kB in tables, {turn['log'] / 1e3:.1f} kB of server log"
        yield "a memory's bytes", f"{stored:.1f} kB in tables, {loaded:.1f} kB in a worker by its own estimate"
        yield "a turn's hold on the audit log", _ceiling(held, trips)
        most = max(options.processes)
        reached = at_once(server, guard, recording, (), most, options.seconds)["rate"]
        yield f"records a second, {most} processes that run no model", f"{reached:,.0f}"
        said = workload.turns(_SAMPLES, seed=1)
        adding = alone(lambda n: guard.add_many([said[n]], namespace=f"tenant{n % _TENANTS}"))
        yield "one add's hold on the ledger", _ceiling(adding[1], adding[0])
        if not guard.audit.verify():
            raise SystemExit("The audit log does not verify, so these figures mean nothing.")

    yield "**a million memories**", f"{stored:.1f} GB in tables, {loaded:.0f} GB in workers if all are loaded once"
    cores = f"{math.ceil(2 * turn['worker'])} worker cores, {2 * turn['server']:.0f} server cores"
    daily = f"{turn['tables'] * 86.4 / 1e3:,.0f} GB of records a day"
    yield "**a thousand turns a second**", f"{cores}, {math.ceil(2 * held)} databases, {daily}"


def _ceiling(held: float, trips: float) -> str:
    return f"{held:.1f} ms, so at most {1e3 / held:,.0f} a second; {trips:.0f} round trips in all"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=1_200, help=f"memories, shared among {_TENANTS} tenants")
    parser.add_argument("--seconds", type=float, default=5, help="for each number of processes")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--url", help="a new database, in place of a server of its own")
    options = parser.parse_args()
    if options.size < 30 or options.seconds < 1 or min(options.processes) < 1:
        parser.error("--size must be at least 30, and --seconds and --processes at least 1")
    print(f"{options.size:,} memories, on {len(os.sched_getaffinity(0))} cores\n\n| figure | measured |\n|---|---|")
    with nullcontext(Server(options.url)) if options.url else own_server() as server:
        for name, figure in measure(server, options):
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
