"""Joins each rule with what the audit log and the ledger say of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from memguard import Change, Record, UnderstoodRule
from memguard.viewer.offers import suspension_id

Firings = dict[tuple[str, str], Counter[str]]
"""By namespace and memory: how often each wording applied."""


@dataclass(frozen=True)
class RuleRow:
    rule: UnderstoodRule
    suspension_id: str
    fired: int
    overrules: Sequence[Change]
    """Those that have ended too."""


def firings(records: Iterable[Record]) -> Firings:
    """A decision that carried out an approval is the held one over again, and does not count."""
    found: Firings = defaultdict(Counter)
    for record in records:
        for item in () if record.resumes else record.rules:
            if item.verdict:
                found[item.namespace, item.memory_id][_plain(item.wording or item.verdict.text)] += 1
    return found


def rule_rows(rules: Sequence[UnderstoodRule], fired: Firings, changes: Iterable[Change]) -> list[RuleRow]:
    """The busiest first."""
    overrules = defaultdict(list)
    for change in changes:
        if change.overrule and change.overrule.effect != "mask":
            overrules[change.namespace, change.memory_id].append(change)
    siblings = Counter((rule.namespace, rule.memory_id) for rule in rules)
    rows = []
    for rule in rules:
        key, words = (rule.namespace, rule.memory_id), _plain(rule.text)
        count = sum(n for wording, n in fired.get(key, {}).items() if siblings[key] == 1 or words in wording)
        names = dict.fromkeys([rule.memory_id, suspension_id(rule)])
        rows.append(RuleRow(rule, suspension_id(rule), count, [c for n in names for c in overrules[rule.namespace, n]]))
    return sorted(rows, key=lambda row: -row.fired)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
