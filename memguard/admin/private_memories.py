"""Takes the memories that are private to one person out of a record, for whoever reads the log."""

from __future__ import annotations

from dataclasses import replace

from memguard.gate.text import MARK, MASK, inert
from memguard.index.view import View
from memguard.record import CUT, HIDDEN, RELEASED, Considered, Record


def without_private(record: Record, view: View) -> Record:
    """The record still says which of them played a part, and what that part was."""
    shown, lanes = record.shown, {}
    for lane, items in (("rules", record.rules), ("evidence", record.evidence)):
        lanes[lane] = tuple(_without_words(item, _private_text(item, record, view)) for item in items)
        for old, new in zip(items, lanes[lane], strict=True):
            if old.verdict and new.verdict and old.verdict.text != new.verdict.text:
                words = old.verdict.text.replace("\n", "\n  ")
                # Where either copy was clipped, nothing says which of the words are theirs.
                shown = HIDDEN if CUT in shown and words not in shown else shown.replace(words, new.verdict.text)
    return record.model_copy(update={**lanes, "shown": shown})


def _private_text(item: Considered, record: Record, view: View) -> str | None:
    if not item.seq:
        kept = (own.text for own in record.documents if own.id == item.memory_id and own.labels.get("private_to"))
        return next(kept, None)
    space = view.spaces.get(item.namespace)
    entry = space.by_seq.get(item.seq) if space else None
    return entry.memory.text if entry and entry.memory.private_to else None


def _without_words(item: Considered, private: str | None) -> Considered:
    if private is None:
        return item
    verdict, why = item.verdict, item.signals.why  # `why` quotes a rule's terms, and a reason repeats it.
    if verdict:
        reasons = (
            r.model_copy(update={"message": r.message.replace(why, HIDDEN)}) if why else r for r in verdict.reasons
        )
        text = _hidden(verdict.text, inert(private), withheld=verdict.withheld)
        verdict = verdict.model_copy(update={"text": text, "reasons": tuple(reasons)})
    return item.model_copy(update={"verdict": verdict, "signals": replace(item.signals, why=why and HIDDEN)})


def _hidden(shown: str, private: str, *, withheld: bool) -> str:
    only_a_notice = withheld and shown.startswith(MARK) and MASK not in shown
    if shown in ("", RELEASED) or only_a_notice:
        return shown
    if private != MASK and private in shown:
        before, _, after = shown.rpartition(private)
        return f"{before}{HIDDEN}{after}"
    return f"{HIDDEN} {MASK}" if MASK in shown else HIDDEN  # The model had only a part of it.
