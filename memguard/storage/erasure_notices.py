"""How an erasure tells every process which namespaces it touched, so that the others are left alone.

A notice is an `erase` event with no subject. It holds keyed digests, because a namespace's name is often a person's.
"""

from __future__ import annotations

import hmac
import json
from collections.abc import Iterable

from memguard.storage import events
from memguard.storage.database import Queryable, Transaction
from memguard.storage.events import Event, Kind, NewEvent


def announce(transaction: Transaction, key: bytes, changed: Iterable[str], within: str | None) -> None:
    """`changed` are the namespaces that lose events. `within` is where it looked, and None is everywhere."""
    body = events.as_body(
        changed=sorted({_digest(key, name) for name in changed}), within=within and _digest(key, within)
    )
    events.append(transaction, [NewEvent(Kind.ERASE, events.STORE_WIDE, body)])


class Erasures:
    """Those that some store-wide events announce. It is false if there are none."""

    def __init__(self, key: bytes, found: Iterable[Event]) -> None:
        notices = [json.loads(event.body) for event in found if event.kind is Kind.ERASE]
        self._key = key
        # None stands for every namespace, so a notice that names nothing counts against them all.
        self._changed = {digest for notice in notices for digest in notice.get("changed", [None])}
        self._within = {notice.get("within") for notice in notices}

    @classmethod
    def since(cls, database: Queryable, key: bytes, position: int) -> Erasures:
        return cls(key, events.store_wide(database, position))

    def __bool__(self) -> bool:
        return bool(self._within)

    def changed(self, namespace: str) -> bool:
        """Whether what was loaded or decided before them may hold something that is now gone."""
        return self._among(self._changed, namespace)

    def reached(self, namespace: str) -> bool:
        """Whether they may have removed something, if only a request or a wrapped document from its records."""
        return self._among(self._within, namespace)

    def _among(self, digests: set[str | None], namespace: str) -> bool:
        return bool(digests) and (None in digests or _digest(self._key, namespace) in digests)


def _digest(key: bytes, namespace: str) -> str:
    return hmac.digest(key, json.dumps(["erased from", namespace]).encode(), "sha256").hex()[:16]
