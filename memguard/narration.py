"""What records and changes mean, in the words that `memguard audit` and the viewer both use."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memguard import Change, Considered, HeldOutcome, Overrule, Preview, Record

_AUTHORS = {
    "model": "What the model said",
    "memguard": "memguard's own notice, which no model wrote",
    "tool": "A tool's result, with which the run ended",
    None: "The reply. This older record does not say whether a model wrote it",
}


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}Z"


def command_line(store: str | None, *words: object) -> str:
    """A command that can be pasted into a shell. A URL may hold a password, so it is left to the environment."""
    place = (
        '"$MEMGUARD_STORE"'
        if store is None or "://" in store
        else shlex.quote(str(Path(store).expanduser().absolute()))
    )
    return f"memguard {shlex.join(map(str, words))} --store {place}"


def outcome_label(outcome: HeldOutcome) -> str:
    if outcome.state in ("pending", "unknown"):
        return "pending" if outcome.state == "pending" else "outcome not recorded"
    return f"{outcome.state} by {outcome.by or 'an unnamed verifier'}"


def outcome_detail(outcome: HeldOutcome) -> str:
    """What the label leaves out, bar the reason."""
    if outcome.at is None:
        if outcome.state == "pending":
            return "Nobody has approved or refused it."
        return "This older record cannot say whether anyone approved or refused it."
    if outcome.state == "edited":
        sequel = "This call did not run. The edited one was judged in its place."
    elif outcome.state == "refused":
        sequel = "It did not go ahead."
    elif outcome.led_to:
        sequel = "The approval has been used."
    elif outcome.expires_at and outcome.expires_at > datetime.now(UTC):
        sequel = f"The approval is not used yet, and stands until {moment(outcome.expires_at)}."
    else:
        sequel = "The approval expired unused."
    return f"At {moment(outcome.at)}. {sequel}"


def one_row_each(records: Sequence[Record]) -> list[Record]:
    """Leaves out a decision that only carried out the approval or the edit of another one in the list."""
    listed = {record.id for record in records}

    def only_carries_out(record: Record) -> bool:
        approved = record.outcome is not None and record.outcome.state == "approved"
        return record.resumes in listed and (approved or not record.enforced_action.stops)

    return [record for record in records if not only_carries_out(record)]


def shown_title(record: Record) -> str:
    if record.kind == "reply":
        return _AUTHORS[record.author]
    if record.kind == "tool_call":
        return "What memguard said of the call"
    if record.halted:
        return "No model was called"
    return "The context that the application got" if _may_have_halted(record) else "What the model was given"


def shown_note(record: Record) -> str:
    if record.halted:
        went_on = record.outcome is not None and record.outcome.led_to
        return "The request was decided again after its approval." if went_on else "The turn stopped at the gate."
    return "The record does not say whether a model was then given this." if _may_have_halted(record) else ""


def _may_have_halted(record: Record) -> bool:
    """Only an application knows whether it went on to call a model."""
    return record.kind != "reply" and record.halted is None and record.enforced_action.stops


def marks_in(shown: str) -> dict[str, str]:
    """What each placeholder in a context stands for."""
    from memguard import HIDDEN, MASK
    from memguard.record import RELEASED

    meanings = {
        MASK: "was kept out of the context.",
        HIDDEN: "was in the context, so the model had the value. Only the log hides it.",
        RELEASED: "was in the context, so the model had the value. The log never held it.",
    }
    return {mark: meaning for mark, meaning in meanings.items() if mark in shown}


def part_played(item: Considered, record: Record) -> str:
    """How far a memory got in a turn."""
    if (verdict := item.verdict) is None:
        return "overruled" if item.signals.overruled_by else "only considered"
    if record.deciding is item:
        return "decided it"
    if record.halted or not verdict.text:
        return "withheld" if verdict.withheld else "applied" if item in record.rules else "only considered"
    return "withheld" if verdict.withheld else "shown"


def effect(overrule: Overrule, *, planned: bool = False) -> str:
    """How far an overrule reaches, or if it is only `planned`, would reach."""
    name, request = overrule.memory_id, " ".join((overrule.request or "").split())
    be, spare = ("would be", "would spare") if planned else ("is", "spares")
    return {
        "narrow": f'The rule {name} {spare} "{request}", for every caller',
        "suspend": f"The rule {name} {be} suspended for every request and every caller",
        "reading": f"All that was read from {name} {be} set aside, for every caller",
        "mask": f"A value stays masked in {name}, whose own memory was erased",
        "open": f"What {name} holds {be} opened to {overrule.caller or 'unnamed callers'} only",
    }[overrule.effect]


def change_summary(change: Change) -> str:
    if change.overrule:
        return effect(change.overrule)
    if change.kind == "labels":
        return f"The labels suggested for {change.memory_id} are declared"
    verb = "Approved once" if change.kind == "approval" else "Edited" if change.led_to else "Refused"
    return f"{verb} for {change.caller or 'an unnamed caller'}: what {change.memory_id} held up"


def change_state(change: Change) -> str:
    if change.undone_at:
        return f"undone by {change.undone_by}"
    if change.used or not change.stands:
        return "used" if change.used else "expired"
    return f"until {moment(change.expires_at)}" if change.expires_at else "stands"


def turns_summary(preview: Preview) -> str:
    turns = preview.turns
    skipped = sum(map(len, turns.skipped.values()))
    summary = f"{len(turns.changed):,} of the latest {turns.replayed:,} turns that met it would have gone otherwise."
    return f"{summary} Another {skipped:,} could have, and cannot be replayed." if skipped else summary
