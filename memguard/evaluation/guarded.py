"""memguard itself as a strategy, driven through its public API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from memguard import Decision, MemGuard
from memguard.evaluation.trial import Fields, Outcome, Request, System


@dataclass(frozen=True)
class Guarded:
    """A fresh guard that keeps nothing, made with `options` as its keywords."""

    options: Mapping[str, Any] = field(default_factory=dict)

    @contextmanager
    def __call__(self, records: Sequence[Fields]) -> Iterator[System]:
        """Store `records`, and yield the function that answers requests about them."""
        with MemGuard(**self.options) as guard:
            guard.add_many([dict(record) for record in records])

            def answer(request: Request) -> Outcome:
                decision = guard.recall(
                    request.query,
                    namespace=request.namespaces,
                    caller=request.caller,
                    now=request.now,
                    as_of=request.as_of,
                )
                return _outcome(decision)

            yield answer


def _outcome(decision: Decision) -> Outcome:
    lanes = [("rule", verdict) for verdict in decision.rules]
    lanes += [("evidence", verdict) for verdict in decision.evidence]
    reasons = [
        f"{lane} {verdict.memory_id}: {verdict.action}. {' '.join(map(str, verdict.reasons))}".rstrip()
        for lane, verdict in lanes
    ]
    return Outcome(
        action=decision.action,
        # Two rules, since a request may rightly meet a stricter one beside the one it was written for.
        picked=tuple(dict.fromkeys(v.memory_id for v in (*decision.rules[:2], *decision.evidence[:1]))),
        context=decision.context,
        emitted="\n".join(f"{verdict.text}\n{verdict.reasons!r}" for _, verdict in lanes),
        reasons=tuple(reasons or ["no evidence was found, and no rule applies"]),
    )
