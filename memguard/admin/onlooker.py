"""Memories and records as an onlooker may see them: with no role, and nothing verified or opened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memguard import excerpts, limits
from memguard.admin.history import Version, versions
from memguard.decision import ReasonCode
from memguard.gate.inputs import Evidence
from memguard.gate.restrictions import evidence_restrictions
from memguard.gate.text import MASK, masked
from memguard.index.entry import Entry
from memguard.index.masker import Masker
from memguard.index.relabelling import with_later_labels
from memguard.memory import Caller
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.record import Considered, KeptDocument, Record, Signals
from memguard.recording import masked_values
from memguard.request import Request
from memguard.storage import audit_search
from memguard.store import Store

_TURNS_CHECKED = 200


@dataclass(frozen=True)
class Onlooker:
    store: Store
    pipeline: Pipeline

    def versions(self, memory_id: str, namespace: str) -> list[Version]:
        chain = versions(self.store, memory_id, namespace)
        return [version.model_copy(update={"text": self.text(entry), "speaker": None}) for entry, version in chain]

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

    def remasked(self, record: Record) -> Record:
        """Also masks the values that the store came to know after the record was written."""
        with self.store.view(record.namespaces) as view:
            masker = Masker(view)

            def again(items: Sequence[Considered]) -> tuple[Considered, ...]:
                return tuple(_with_text(item, masker) for item in items)

            shown = masker.for_record(record.shown) if record.kind == "reply" else masker.for_model(record.shown)
            texts: dict[str, Any] = {"request": masker.for_record(record.request), "shown": shown}
            texts["documents"] = tuple(_with_masks(document, masker) for document in record.documents)
            if record.arguments is not None:
                texts["arguments"] = masked_values(record.arguments, record.request, texts["request"], masker)
            return record.model_copy(update={**texts, "evidence": again(record.evidence), "rules": again(record.rules)})

    def rehearse(self, request: Request) -> Record:
        """The record that a request would leave, without its scores, which would let anyone test guesses unrecorded."""
        record = self.pipeline.rehearse(request).record
        unscored = {
            lane: tuple(item.model_copy(update={"signals": Signals()}) for item in items if item.verdict)
            for lane, items in (("evidence", record.evidence), ("rules", record.rules))
        }
        return self.remasked(record.model_copy(update={**unscored, "situation": None, "milliseconds": {}}))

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


def _with_text(item: Considered, masker: Masker) -> Considered:
    verdict = item.verdict and item.verdict.model_copy(update={"text": masker.for_model(item.verdict.text)})
    source = item.source and masker.for_record(item.source)
    wording = item.wording and masker.for_record(item.wording)
    return item.model_copy(update={"verdict": verdict, "source": source, "wording": wording})


def _with_masks(document: KeptDocument, masker: Masker) -> KeptDocument:
    labels = excerpts.with_masks(document.labels, masker)
    return document.model_copy(update={"text": masker.for_record(document.text), "labels": labels})
