"""Prints audit records and results for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.text import Text

from memguard import narration
from memguard.cli.output import action_label, console, print_json, safe
from memguard.cli.oversight_options import counted, moment

if TYPE_CHECKING:
    from memguard import Considered, Integrity, Record, Replay, Shift, Stats

_ACTION_WIDTH = len("answer_context")
_REQUEST_WIDTH = 100
_BAR_WIDTH = 30
_IDS_NAMED = 20
_OBSTACLES = {
    "erased": "erased, or past retention",
    "wrapped": "from a wrapped retriever, and too large to keep, or recorded by an earlier version",
    "reread": "decided by another version of the reader; --today replays them",
    "verified": "let through by a verification that is now spent",
}


def say(result: object, message: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        console.print(safe(message), soft_wrap=True)


def print_line(record: Record) -> None:
    words = one_line(record.shown if record.kind == "reply" else record.request)
    kind = "notice" if record.author == "memguard" else record.kind if record.kind != "recall" else ""
    outcome = record.outcome and narration.outcome_label(record.outcome)
    notes = [kind, "" if record.enforced else "not enforced", record.caller, outcome]
    console.print(
        safe(moment(record.at), "dim"),
        record.id,
        _padded(record.action),
        safe(words) + safe("".join(f" ({note})" for note in notes if note), "dim"),
        soft_wrap=True,
    )


def one_line(text: str) -> str:
    """So that no request can pass for a further line of the listing."""
    line = " ".join(text.split())
    return line if len(line) <= _REQUEST_WIDTH else f"{line[: _REQUEST_WIDTH - 1]}…"


def print_record(record: Record, followers: Sequence[Record]) -> None:
    observed = "" if record.enforced else f" (observed; {record.enforced_action} was enforced)"
    console.print(action_label(record.action) + safe(f"{observed}  {record.kind} {record.id}  {moment(record.at)}"))
    facts = {
        "namespace": ", ".join(record.namespaces),
        "caller": record.caller,
        "roles": record.situation and ", ".join(record.situation.caller.roles),
        "as of": record.situation and record.situation.as_of and moment(record.situation.as_of),
        "thread": record.thread,
        "run": record.run,
        "part of": record.turn,
        "resumes": record.resumes,
        "policy": record.policy,
        "models": ", ".join(record.models.values()),
        "ledger": record.position,
        "took": ", ".join(f"{step} {ms:g} ms" for step, ms in record.milliseconds.items()),
    }
    for name, value in facts.items():
        if value:
            console.print(safe(f"{name:<10}{value}", "dim"), soft_wrap=True)
    if record.kind == "reply":
        _quoted(narration.shown_title(record), record.shown)
        return
    _quoted("Tool call" if record.call else "Request", record.request)
    if outcome := record.outcome:
        because = f"\nReason: {outcome.reason}" if outcome.reason else ""
        _quoted(f"Outcome: {narration.outcome_label(outcome)}", narration.outcome_detail(outcome) + because)
    _candidates("Rules", record.rules, "did not apply")
    if record.rules_left_out:
        console.print(safe(f"  and {record.rules_left_out:,} more like these, which the record does not keep", "dim"))
    _candidates("Evidence", record.evidence, "shown as a rule")
    shown = [narration.shown_note(record), "" if record.halted else record.shown or "(nothing)"]
    _quoted(narration.shown_title(record), "\n".join(filter(None, shown)))
    if not record.halted:
        for mark, meaning in narration.marks_in(record.shown).items():
            console.print(safe(f"  {mark} {meaning}", "dim"), soft_wrap=True)
    if followers:
        _heading("Then")
    for follower in narration.one_row_each(followers):
        print_line(follower)


def print_stats(stats: Stats) -> None:
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in stats.kinds.items())
    console.print(safe(counted(stats.decisions, "decision"), "bold") + safe(f" ({kinds})" if kinds else ""))
    for action, count in stats.actions.items():
        share = count / (stats.decisions or 1)
        bar = safe("█" * round(share * _BAR_WIDTH), str(action_label(action).style))
        console.print(" ", _padded(action), f"{count:>9,} {share:>6.1%}", bar)
    if stats.without_content:
        console.print(f"Erased, or past retention: {counted(stats.without_content, 'record')}.")
    recent = stats.recent
    if not recent.decisions:
        return
    _heading(f"Of the latest {recent.decisions:,}")
    console.print(f"  Median {recent.median_milliseconds:g} ms, 95th percentile {recent.p95_milliseconds:g} ms.")
    if recent.not_enforced:
        console.print(f"  Observed, and not enforced: {recent.not_enforced:,}.")
    for cause in recent.causes:
        console.print(
            " ", _padded(cause.action), f"{cause.decisions:>9,}", safe(f"by {cause.memory_id} in {cause.namespace}")
        )


def print_integrity(result: Integrity) -> None:
    if result.fault:
        console.print(safe("Broken.", "bold red"), safe(result.fault), soft_wrap=True)
        return
    checked = f"{counted(result.records, 'audit record')} and {counted(result.events, 'ledger event')}"
    console.print(safe("Intact.", "bold green"), f"Checked {checked}.")
    if result.records_erased or result.records_expired or result.events_erased:
        console.print(
            f"Deleted on purpose: the content of {counted(result.records_erased, 'erased record')}, "
            f"{result.records_expired:,} past retention, and {counted(result.events_erased, 'erased event')}."
        )
    console.print(f"Head: {result.head}", soft_wrap=True)


def print_replay(result: Replay) -> None:
    for change in result.changed:
        before, after = _outcome(change.before, change.enforced_before), _outcome(change.after, change.enforced_after)
        console.print(change.id, before, "→", after, safe(f" {one_line(change.request)}"), soft_wrap=True)
        for shift in change.memories:
            console.print(safe(f"    {_described(shift)}", "dim"), soft_wrap=True)
    summary = f"{len(result.changed):,} of {counted(result.replayed, 'turn')} would be decided differently."
    console.print(safe(summary, "bold"))
    for obstacle, ids in result.skipped.items():
        more = f" and {len(ids) - _IDS_NAMED:,} more, which --json names" if len(ids) > _IDS_NAMED else ""
        console.print(f"Not replayed: {len(ids):,} {_OBSTACLES[obstacle]}.")
        console.print(Padding.indent(safe(" ".join(ids[:_IDS_NAMED]) + more, "dim"), 4))


def _outcome(action: str, enforced: str) -> Text:
    return action_label(action) + safe("" if action == enforced else " (not enforced)")


def _described(shift: Shift) -> str:
    sides = ((shift.before, shift.withheld_before), (shift.after, shift.withheld_after))
    before, after = (f"{action or 'no verdict'}{', withheld' if withheld else ''}" for action, withheld in sides)
    return f"{shift.memory_id}: {before} → {after}"


def _padded(action: str) -> Text:
    return action_label(action) + " " * (_ACTION_WIDTH - len(action))


def _heading(title: str) -> None:
    console.print(safe(f"\n{title}", "bold"))


def _quoted(title: str, text: str) -> None:
    _heading(title)
    console.print(Padding.indent(safe(text), 2))


def _candidates(title: str, items: Sequence[Considered], otherwise: str) -> None:
    if items:
        _heading(title)
    for item in items:
        verdict = item.verdict
        if verdict:
            marks = "".join(f", {name}" for name in ("decisive", "withheld", "released") if getattr(verdict, name))
            outcome = action_label(verdict.action) + safe(marks)
        else:
            outcome = safe(f"overruled by {by}" if (by := item.signals.overruled_by) else item.signals.why or otherwise)
        scores = ", ".join(f"{name} {score:.2f}" for name, score in item.scores.items())
        console.print(safe(f"  {item.memory_id}:"), outcome, safe(f" {scores}", "dim"), soft_wrap=True)
        if item.source:
            console.print(Padding.indent(safe(f"from {one_line(item.source)}", "dim"), 4))
        if item.wording:
            console.print(Padding.indent(safe(f"“{' '.join(item.wording.split())}”"), 4))
        for reason in verdict.reasons if verdict else ():
            console.print(Padding.indent(safe(reason), 4))
