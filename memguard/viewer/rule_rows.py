"""Joins each rule with what the audit log and the ledger say of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from memguard import Change, Record, UnderstoodRule

Firings = dict[tuple[str, str], Counter[int | None]]
"""By namespace and memory: how often the rule that starts at each place applied."""


@dataclass(frozen=True)
class RuleRow:
    rule: UnderstoodRule
    fired: int
    overrules: Sequence[Change]
    """Those that have ended too."""


def firings(records: Iterable[Record]) -> Firings:
    """A decision that carried out an approval is the held one over again, and does not count."""
    found: Firings = defaultdict(Counter)
    for record in records:
        for item in () if record.resumes else record.rules:
            if item.verdict:
                found[item.namespace, item.memory_id][item.rule_start] += 1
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
        key = rule.namespace, rule.memory_id
        count = sum(n for start, n in fired.get(key, {}).items() if siblings[key] == 1 or start == rule.start)
        own = [change for change in overrules[key] if change.overrule and change.overrule.rule in (None, rule.start)]
        rows.append(RuleRow(rule, count, own))
    return sorted(rows, key=lambda row: -row.fired)
