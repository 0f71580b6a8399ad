"""Measures a search of the audit log: python -m benchmarks.audit_search [--size 100000]

The records are copies of a real one, each with a request of its own.
"""

from __future__ import annotations

import argparse
import random
import secrets
import tempfile
import time
from statistics import median

from memguard import MemGuard
from memguard.storage import audit_log

_GOODS = "tyre chain saddle pedal brake helmet lock pump light basket".split()


def fill(guard: MemGuard, size: int) -> None:
    guard.add("Never refund a card payment in cash.")
    guard.add_many({"text": f"A {good} costs {10 + n} euros."} for n, good in enumerate(_GOODS))
    record, rng = guard.audit.show(guard.recall("Refund the card payment for this tyre in cash.").id), random.Random(1)
    with guard._store.database.write() as transaction:
        for number in range(size - 1):
            request = f"Refund order {number} for a {rng.choice(_GOODS)} in cash, {'says Odalys' * (number == 7)}"
            own = {"id": secrets.token_hex(8), "request": request, "caller": f"clerk-{number % 50}"}
            audit_log.append(transaction, record.model_copy(update=own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as folder, MemGuard(folder) as guard:
        fill(guard, parser.parse_args().size)
        for what, typed in {
            "one old record": {"search": "ODALYS"},
            "no record": {"search": "unicycle"},
            "every record, by the rule": {"search": "never refund"},
            "with a caller": {"search": "odalys", "caller": "Clerk-7"},
        }.items():
            times = []
            for _ in range(5):
                started = time.perf_counter()
                found = guard.audit.list(limit=50, **guard.audit.typed_filters(typed))
                times.append(time.perf_counter() - started)
            print(
                f"{what:<28}{len(found):>3} listed, median {median(times) * 1e3:.0f} ms, most {max(times) * 1e3:.0f} ms"
            )


if __name__ == "__main__":
    main()
