"""Memories and records as an onlooker may see them: with no role, and nothing verified or opened."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby

from memguard import excerpts, limits
from memguard.admin.history import Version, versions
from memguard.admin.private_memories import without_private
from memguard.admin.rule_list import UnderstoodRule, understood_rules
from memguard.decision import ReasonCode
from memguard.gate.inputs import Evidence, Range
from memguard.gate.restrictions import evidence_restrictions
from memguard.gate.text import MASK, masked
from memguard.index.entry import Entry
from memguard.index.masker import Masker
from memguard.index.relabelling import with_later_labels
from memguard.index.view import View
from memguard.memory import Caller
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.record import HIDDEN, Considered, KeptDocument, Record, Signals
from memguard.recording import masked_values
from memguard.request import Request
from memguard.storage import audit_search, events
from memguard.store import Store

_TURNS_CHECKED = 200
_FIRST_MASK = MASK.replace("h", "H")  # The masker ignores case, so it reads this as it would the mask.


@dataclass(frozen=True)
class Onlooker:
    store: Store
    pipeline: Pipeline

    def versions(self, memory_id: str, namespace: str) -> list[Version]:
        return [self._masked(entry, version) for entry, version in versions(self.store, memory_id, namespace)]

    def text(self, entry: Entry) -> str:
        """The text, less what rules, its labels and its values guard. Being out of date hides nothing from a person."""
        memory = entry.memory
        if not Caller().may_see(memory) or (not entry.reading.shows_as_rule(memory) and self._guarded_by_rule(entry)):
            return MASK
        with self.store.view([memory.namespace]) as view:
            reading = entry.reading.overruled() if view.reading_overruled_by(memory) else entry.reading
            evidence = Masker(view).with_echoes(Evidence(memory=memory, reading=reading))
            evidence = with_later_labels(evidence, entry, view)
        restrictions = evidence_restrictions(evidence, view.caller, view.now, view.policy)
        guarded = (r for r in restrictions if r.action.stops and r.reason.code is not ReasonCode.EXPIRED)
        return masked(memory.text, [restriction.hides for restriction in guarded if restriction.hides])

    def rules(self, namespaces: list[str]) -> list[UnderstoodRule]:
        found = []
        for name in namespaces:
            rules = understood_rules(self.store, [name])
            with self.store.view([name]) as view:
                found += [_masked_rule(rule, view) for rule in rules]
        return found

    def masked(self, texts: Iterable[str]) -> dict[str, str]:
        """What people typed, less the values that any namespace guards today. An auditor reads across them all."""
        found: dict[str, list[Range]] = {text: [] for text in texts}
        for name in events.namespaces(self.store.database) if any(found) else ():
            with self.store.view([name], passing=True) as view:
                for text, ranges in found.items():
                    ranges += Masker(view).stored_in(text)
        return {text: masked(text, ranges) for text, ranges in found.items()}

    def remasked(self, records: Sequence[Record]) -> list[Record]:
        """Also masks the values that the store came to know later, and the memories that are private to a person."""
        typed = self.masked(text for record in records for text in _typed_texts(record))
        result: list[Record] = []
        for namespaces, run in groupby(records, lambda record: record.namespaces):
            with self.store.view(namespaces) as view:
                hide = cache(partial(_hidden, Masker(view)))
                result += [_remasked(without_private(record, view), typed, Masker(view), hide) for record in run]
        return result

    def rehearse(self, request: Request, policy: Policy | None) -> Record:
        """The record that a request would leave, without its scores, which would let anyone test guesses unrecorded."""
        record = self.pipeline.rehearse(request, policy).record
        unscored = {
            lane: tuple(
                item.model_copy(
                    update={"signals": Signals(why=item.signals.why, overruled_by=item.signals.overruled_by)}
                )
                for item in items
                if item.verdict or item.wording
            )
            for lane, items in (("evidence", record.evidence), ("rules", record.rules))
        }
        return self.remasked([record.model_copy(update={**unscored, "situation": None, "milliseconds": {}})])[0]

    def _masked(self, entry: Entry, version: Version) -> Version:
        text, labels = self.text(entry), dict(version.labels)
        if text != MASK:  # Terms and examples would give away what a withheld text is about.
            scope = entry.memory.model_dump(include={"governs", "examples"}, exclude_defaults=True)
            with self.store.view([entry.memory.namespace]) as view:
                mask = Masker(view).for_record
                for label, lists in scope.items():
                    labels |= {f"{label}.{part}": [*map(mask, words)] for part, words in lists.items()}
                labels |= {"applies_when": mask(entry.memory.applies_when)} if entry.memory.applies_when else {}
        return version.model_copy(update={"text": text, "speaker": None, "labels": labels})

    def _guarded_by_rule(self, entry: Entry) -> bool:
        """Whether a rule stops a request for this very text, or lately kept it from someone who asked for it."""
        memory = entry.memory
        request = Request.checked(
            "recall", memory.text.strip()[: limits.REQUEST_CHARACTERS], memory.namespace, None, k=1
        )
        if any(verdict.action.stops for verdict in self.pipeline.rehearse(request, Policy()).decision.rules):
            return True
        selection = audit_search.select({"memory": memory.id, "namespace": memory.namespace})
        return any(
            reason.code is ReasonCode.GUARDED_BY_RULE
            for record in audit_search.page(self.store.database, selection, _TURNS_CHECKED)
            for item in record.evidence
            if item.memory_id == memory.id and item.verdict and (item.verdict.decisive or item.signals.guarded_by)
            for reason in item.verdict.reasons
        )


def _masked_rule(rule: UnderstoodRule, view: View) -> UnderstoodRule:
    entry, mask = view.spaces[rule.namespace].by_id.get(rule.memory_id), Masker(view).for_record
    if entry is None or not (Caller().may_see(entry.memory) and entry.reading.shows_as_rule(entry.memory)):
        return rule.model_copy(
            update={"text": MASK, "names": (), "conditions": (), "applies_when": None, "source": None}
        )
    return rule.model_copy(
        update={name: mask(text) for name in ("source", "applies_when") if (text := getattr(rule, name))}
    )


def _typed_texts(record: Record) -> list[str]:
    return [
        record.request,
        record.shown if record.kind == "reply" else "",
        record.outcome.reason if record.outcome else "",
    ]


def _remasked(record: Record, typed: Mapping[str, str], masker: Masker, hide: Callable[[str], str]) -> Record:
    def again(item: Considered) -> Considered:
        verdict, signals = item.verdict, item.signals
        if verdict:
            verdict = verdict.model_copy(update={"text": hide(verdict.text)})
        if signals.why:  # It can quote the call's arguments, and a reason repeats it.
            signals = replace(signals, why=masker.for_record(signals.why))
        if verdict and signals != item.signals:
            reasons = (r.model_copy(update={"message": masker.for_record(r.message)}) for r in verdict.reasons)
            verdict = verdict.model_copy(update={"reasons": tuple(reasons)})
        words = {name: masker.for_record(text) for name in ("source", "wording") if (text := getattr(item, name))}
        return item.model_copy(update={"verdict": verdict, "signals": signals, **words})

    request = masker.for_record(typed[record.request])
    texts = {
        "request": request,
        "arguments": record.arguments and masked_values(record.arguments, record.request, request, masker),
        "shown": masker.for_record(typed[record.shown]) if record.kind == "reply" else hide(record.shown),
        "outcome": record.outcome and record.outcome.model_copy(update={"reason": typed[record.outcome.reason]}),
        "evidence": tuple(map(again, record.evidence)),
        "rules": tuple(map(again, record.rules)),
        "documents": tuple(_with_masks(document, masker) for document in record.documents),
    }
    return record.model_copy(update=texts)


def _hidden(masker: Masker, shown: str) -> str:
    """Hides the known values in what a model was given, with another mark than that of what was kept from it."""
    return masker.for_model(shown.replace(MASK, _FIRST_MASK)).replace(MASK, HIDDEN).replace(_FIRST_MASK, MASK)


def _with_masks(document: KeptDocument, masker: Masker) -> KeptDocument:
    labels = excerpts.with_masks(document.labels, masker)
    return document.model_copy(update={"text": masker.for_record(document.text), "labels": labels})
