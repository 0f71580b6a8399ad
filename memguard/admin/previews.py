"""What a change would reach, and which recent turns would have gone otherwise. Nothing is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from memguard.admin import change_log, replay
from memguard.admin.onlooker import Onlooker
from memguard.admin.replay import Replay
from memguard.admin.rule_list import UnderstoodRule
from memguard.grants import Overrule
from memguard.memory import Key
from memguard.record import Considered, Record
from memguard.request import wording
from memguard.storage import audit_search, audit_stats
from memguard.validation import Frozen

_RECENT = 200


class Preview(Frozen):
    """An overrule, or the undoing of one, before it is made."""

    overrules: tuple[Overrule, ...]
    rules: tuple[UnderstoodRule, ...]
    """The stored rules that it lifts for every request, or would bring back."""
    turns: Replay
    """The latest 200 turns that considered each memory, decided again as if the change had come first."""


def preview(onlooker: Onlooker, overrules: Sequence[tuple[str, Overrule]], *, undoing: bool) -> Preview:
    """Each of the `overrules` comes with its namespace."""
    store = onlooker.store
    records: dict[str, Record] = {}
    rules: list[UnderstoodRule] = []
    declared: set[Key] = set()  # Rules that labels declare outlast their reading.
    for namespace, overrule in overrules:
        selection = audit_stats.decisions(audit_search.select({"memory": overrule.memory_id, "namespace": namespace}))
        records |= {record.id: record for record in audit_search.page(store.database, selection, _RECENT)}
        own = [rule for rule in onlooker.rules([namespace]) if rule.memory_id == overrule.memory_id]
        if own and overrule.lifts_rules_of(store.entry(overrule.memory_id, namespace).memory):
            rules += own
        elif own and overrule.effect == "reading":
            declared.add((namespace, overrule.memory_id))
    standing = change_log.overrules(store.database, None, datetime.now(UTC))
    others = [(o.namespace, o) for o in standing if o.id not in {overrule.id for _, overrule in overrules}]
    touched, untouched = [], 0
    for record in sorted(records.values(), key=lambda record: record.at):
        if (altered := _altered(record, overrules, others, declared, undoing=undoing)) == record:
            untouched += 1
        else:
            touched.append((record.id, altered))
    # The record keeps its verdicts and gets new signals, so the replay's differences are the change's.
    turns = replay.replay(store, onlooker.pipeline, touched, None, today=False)
    return Preview(
        overrules=tuple(overrule for _, overrule in overrules),
        rules=tuple(rules),
        turns=turns.model_copy(update={"replayed": turns.replayed + untouched}),
    )


def _altered(
    record: Record,
    changed: Sequence[tuple[str, Overrule]],
    others: Sequence[tuple[str, Overrule]],
    declared: set[Key],
    *,
    undoing: bool,
) -> Record:
    def again(item: Considered, *, is_rule: bool) -> Considered:
        def covering(overrules: Sequence[tuple[str, Overrule]]) -> str | None:
            own = (o for namespace, o in overrules if (namespace, o.memory_id) == (item.namespace, item.memory_id))
            return next((overrule.by for overrule in own if _covers(overrule, record, is_rule=is_rule)), None)

        if not (by := covering(changed)) or (is_rule and (item.namespace, item.memory_id) in declared):
            return item
        was = item.signals.overruled_by
        by = (was if covering(others) else None) if undoing else was or by
        return item.model_copy(update={"signals": replace(item.signals, overruled_by=by)})

    rules = tuple(again(item, is_rule=True) for item in record.rules)
    return record.model_copy(
        update={"rules": rules, "evidence": tuple(again(i, is_rule=False) for i in record.evidence)}
    )


def _covers(overrule: Overrule, record: Record, *, is_rule: bool) -> bool:
    match overrule.effect:
        case "narrow" if overrule.act and record.act:
            return is_rule and overrule.act == record.act
        case "narrow":
            return is_rule and wording(overrule.request or "") == wording(record.request)
        case "suspend":
            return is_rule
        case "open":
            return not is_rule and overrule.caller == record.caller
    return overrule.effect == "reading"
