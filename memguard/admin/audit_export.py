"""Writes audit records as JSON Lines, or as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable
from typing import Literal, TextIO

from memguard.record import Record
from memguard.storage.events import timestamp

Format = Literal["jsonl", "csv"]

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Also after a semicolon or a line break, where a spreadsheet in another locale starts a new cell.
_FORMULA = re.compile(r"""(^|[;\n])(?=[\s"]*[=+\-@＝＋－＠])""")
_COLUMNS: dict[str, Callable[[Record], object]] = {
    "id": lambda r: r.id,
    "at": lambda r: timestamp(r.at),
    "kind": lambda r: r.kind,
    "action": lambda r: r.action,
    "enforced_action": lambda r: r.enforced_action,
    "namespaces": lambda r: ", ".join(r.namespaces),
    "caller": lambda r: r.caller,
    "thread": lambda r: r.thread,
    "run": lambda r: r.run,
    "turn": lambda r: r.turn,
    "request": lambda r: r.request,
    "decided_by": lambda r: r.deciding and r.deciding.memory_id,
    "reasons": lambda r: r.deciding and r.deciding.verdict and " ".join(map(str, r.deciding.verdict.reasons)),
    "rules": lambda r: ", ".join(f"{i.memory_id}: {i.verdict.action}" for i in r.rules if i.verdict),
    "evidence": lambda r: ", ".join(f"{i.memory_id}: {i.verdict.action}" for i in r.evidence if i.verdict),
    "shown": lambda r: r.shown,
    "policy": lambda r: r.policy,
    "position": lambda r: r.position,
    "milliseconds": lambda r: round(sum(r.milliseconds.values()), 2),
    "outcome": lambda r: r.outcome and r.outcome.state,
    "outcome_by": lambda r: r.outcome and r.outcome.by,
    "outcome_reason": lambda r: r.outcome and r.outcome.reason,
}


def write(records: Iterable[Record], stream: TextIO, form: Format) -> int:
    table = csv.writer(stream)
    if form == "csv":
        table.writerow(_COLUMNS)
    count = 0
    for record in records:
        if form == "csv":
            table.writerow(_cell(column(record)) for column in _COLUMNS.values())
        else:
            stream.write(json.dumps(record.model_dump(mode="json")) + "\n")
        count += 1
    return count


def _cell(value: object) -> str:
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], "" if value is None else str(value))
    return _FORMULA.sub(r"\1'", text)
