"""Prepares the reason that someone gives for a change. Auditors see it, so it loses guarded values as requests do."""

from __future__ import annotations

from collections.abc import Sequence

from memguard.gate.text import masked
from memguard.reading.patterns import certain_values
from memguard.store.store import Store
from memguard.validation import checked_reason


def masked_reason(store: Store, namespaces: Sequence[str], reason: str) -> str:
    if not (reason := checked_reason(reason)):
        return reason
    with store.reading(namespaces) as spaces:
        known = [span for space in spaces for _, span in space.values.find(reason)]
    return masked(reason, [(span.start, span.end) for span in (*known, *certain_values(reason))])
