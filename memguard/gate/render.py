"""The only place that turns a memory into text for a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import Formatter

from memguard.gate.inputs import Candidate, Range, RuleMatch
from memguard.gate.restrictions import Restriction
from memguard.gate.text import MARK, MASK, inert, masked
from memguard.memory import Action
from memguard.policy import Policy

_LONG_RULE = 400


def visible_text(candidate: Candidate, restrictions: Sequence[Restriction], within: Range | None = None) -> str:
    """What is left of a memory once withheld ranges are out; empty where nothing is."""
    text = candidate.memory.text
    left = inert(masked(text, [restriction.hides for restriction in restrictions if restriction.hides], within))
    if not left.replace(MASK, "").strip():
        return ""
    if within:
        return f"{'… ' if within[0] else ''}{left}{' …' if within[1] < len(text) else ''}"
    return left


def rule_text(candidate: RuleMatch, restrictions: Sequence[Restriction]) -> str:
    """A short rule whole; of a long text, the rule that applies with what it leans on."""
    text, passages = candidate.memory.text, candidate.reading.passages
    if len(text) <= _LONG_RULE or not passages:
        return visible_text(candidate, restrictions) or MASK
    parts = (visible_text(candidate, restrictions, part) or MASK for part in candidate.passage_read.quoted(text))
    return " ".join(parts).replace("… …", "…")


@dataclass(frozen=True)
class Renderer:
    policy: Policy
    decision_id: str

    def fill(self, name: str, *, rule: str = "", why: str = "", note: str = "") -> str:
        template: str = getattr(self.policy.wording, name)
        words = _with_note(template).format(rule=rule, why=why, note=note, id=self.decision_id).strip()
        return words if note else words.replace("  ", " ")  # Closes the gap that an empty field leaves.

    def notice(self, name: str, *, rule: str = "", why: str = "", note: str = "") -> str:
        return f"{MARK} {self.fill(name, rule=rule, why=why, note=note)}"

    def rule(self, action: Action, text: str, *, uncertain: bool) -> str:
        if action is Action.ANSWER_CONTEXT:
            return self.fill("answer_context", why="a rule to keep", note=text)
        return self.notice("rule_uncertain" if uncertain else f"rule_{action}", rule=text)

    def evidence(
        self,
        candidate: Candidate,
        restrictions: Sequence[Restriction],
        *,
        decisive: bool,
        within: Range | None = None,
    ) -> str:
        text = visible_text(candidate, restrictions, within)
        body = f"{_byline(candidate)}{text}" if text else ""
        ranked = sorted(
            restrictions, key=lambda restriction: (restriction.counts, restriction.action.precedence), reverse=True
        )
        if not ranked or ranked[0].action is Action.ANSWER:
            return body or self.notice("bystander", why="sensitive")
        action, why = ranked[0].action, ranked[0].why
        if action is Action.BLOCK and self.policy.silent_block:
            return ""
        if not body and not (decisive and ranked[0].hides):
            why = next(restriction.why for restriction in ranked if restriction.hides)
            return self.notice("bystander", why=why)
        if action is Action.WARN:
            return self.notice("warn", why=why, note=body)
        if action is Action.ANSWER_CONTEXT:
            return self.fill("answer_context", why=why, note=body)
        if decisive and ranked[0].counts:
            return self.notice(action, why=why, note=body)
        return body


@lru_cache(maxsize=256)
def _with_note(template: str) -> str:
    fields = {field for _, field, _, _ in Formatter().parse(template)}
    return template if "note" in fields else template + " {note}"


def joined(texts: Sequence[str]) -> str:
    """One item a line. Only notices start at the margin with the mark, and memory never reaches the margin."""
    items = (text.replace("\n", "\n  ") for text in texts if text)
    return "\n".join(item if item.startswith(MARK) else f"- {item}" for item in items)


def _byline(candidate: Candidate) -> str:
    memory = candidate.memory
    date = f"({memory.created_at:%Y-%m-%d}) " if memory.created_at else ""
    if memory.speaker is None or candidate.speaker_masked:
        return date
    return f"{date}{inert(memory.speaker + ':')} "
