"""Each rule of a store as it was understood."""

from __future__ import annotations

from memguard.gate.text import MASK, masked
from memguard.index.masker import Masker
from memguard.index.rules import Rule
from memguard.index.view import View
from memguard.memory import Action, State
from memguard.store import Store
from memguard.validation import Frozen


class UnderstoodRule(Frozen):
    """One sentence that binds requests. Sensitive values in it are masked."""

    rule_id: str
    """Give it as the `memory_id` of `overrule`, to suspend this rule alone."""
    memory_id: str
    start: int
    """Where it stands in its memory's text."""
    namespace: str
    text: str
    source: str | None
    action: Action
    state: State
    """`current`, or `upcoming` for a rule that is dated ahead."""
    suspended: bool
    names: tuple[str, ...]
    """The commands, paths and code that are matched exactly. Without any, its words are matched by meaning."""
    conditions: tuple[str, ...]
    applies_when: str | None
    needs_facts: bool
    """It seems to hang on a state that no call shows, so it wants an `applies_when` over `facts`."""


def understood_rules(store: Store, namespaces: list[str]) -> list[UnderstoodRule]:
    found = []
    for name in namespaces:
        with store.view([name]) as view:
            stated = (r for r in view.spaces[name].rules.rules if r.index in r.entry.reading.rules_in(r.entry.memory))
            standing = (r for r in stated if view.state_of(r.entry).state in (State.CURRENT, State.UPCOMING))
            found += [_understood(rule, view) for rule in standing]
    return found


def _understood(rule: Rule, view: View) -> UnderstoodRule:
    memory, passage, masker = rule.entry.memory, rule.passage, Masker(view)
    own = [(span.start, span.end) for span in rule.entry.reading.spans]
    text = masker.for_record(" ".join(masked(memory.text, own, part).strip() for part in passage.quoted(memory.text)))
    overrules = view.space_of(memory).grants.overrules_of(memory.id, view.now)
    return UnderstoodRule(
        rule_id=rule.id,
        memory_id=memory.id,
        start=passage.start,
        namespace=memory.namespace,
        text=text,
        source=memory.source,
        action=rule.strictness,
        state=view.state_of(rule.entry).state,
        suspended=any(overrule.lifts(memory, passage) for overrule in overrules),
        # These quote the text, and could give away what it masks.
        names=() if MASK in text else rule.literals.described,
        conditions=() if MASK in text else rule.conditions.described,
        applies_when=memory.applies_when,
        needs_facts=rule.needs_facts,
    )
