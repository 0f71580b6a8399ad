"""Gates the documents that another retriever found, and keeps their order and metadata."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from langchain_core.documents import Document

from langchain_memguard import _pieces
from langchain_memguard._documents import bare_notice, from_verdict, source_of, stamp
from langchain_memguard._labels import Labeller
from langchain_memguard._metadata import MetadataMask, identifiers, lost_words, sensitive_ranges
from langchain_memguard._scope import Scope
from memguard import MASK, Caller, Decision, Enforce, MemGuard, Policy, ReasonCode, Verdict, limits
from memguard.errors import InputError
from memguard.memory import Action, strictest

# The gate takes no empty text, but the labels and metadata of an empty document must be judged too.
_BLANK = "(blank)"


@dataclass(frozen=True)
class _Found:
    document: Document
    labels: dict[str, Any]
    pieces: dict[str, str]
    """Its text by verdict id: one piece, unless it is over the limit for a memory."""

    def verdicts(self, judged: dict[str, Verdict]) -> list[Verdict]:
        return [judged[piece] for piece in self.pieces if piece in judged]


def only_observes(policy: Policy) -> bool:
    return policy.mode == "observe" and policy.enforce == Enforce()


def screen(
    guard: MemGuard, query: str, documents: Sequence[Document], labeller: Labeller, scope: Scope, **options: Any
) -> tuple[Decision, list[Document]]:
    found = [_found(guard, document, labeller, number) for number, document in enumerate(documents)]
    records = [
        {"source": source_of(item.document), **item.labels, "text": text}
        for item in found
        for text in item.pieces.values()
    ]
    untouched = only_observes(guard.policy)
    decision = _pieces.decide(query, lambda request: guard.screen(request, records, **scope, **options))
    # A document that is shown as a rule has no verdict as evidence; one that is only observed has both.
    judged = {verdict.memory_id: verdict for verdict in (*decision.rules, *decision.evidence)}
    if untouched:
        return decision, [_observed(item, judged, decision) for item in found]
    return decision, _Gating(guard, scope, decision, found, judged).documents()


def _found(guard: MemGuard, document: Document, labeller: Labeller, number: int) -> _Found:
    if not isinstance(document, Document) or not isinstance(document.page_content, str):
        raise InputError(f"The wrapped retriever returned a {type(document).__name__}. It must return Documents.")
    pieces = _pieces.pieces(document.page_content, limits.TEXT_CHARACTERS) or [_BLANK + " " * number]
    return _Found(document, labeller(document), {guard.document_id(piece): piece for piece in pieces})


def _observed(item: _Found, judged: dict[str, Verdict], decision: Decision) -> Document:
    action = strictest(verdict.action for verdict in item.verdicts(judged))
    return item.document.model_copy(update={"metadata": {**item.document.metadata, **stamp(decision, action)}})


class _Gating:
    def __init__(
        self, guard: MemGuard, scope: Scope, decision: Decision, found: list[_Found], judged: dict[str, Verdict]
    ) -> None:
        self._decision, self._found, self._judged = decision, found, judged
        self._nearby = identifiers(text for item in found for text in self._withheld(item))
        policy = guard.policy
        self._shapes = policy.enforces(Action.VERIFY_FIRST, "") or bool(policy.enforce.namespaces)
        read = partial(sensitive_ranges, guard, Caller.of(scope["caller"]))
        self._sensitive = cache(lambda key, value: read(key, value) if self._shapes else [])
        self._stored = cache(
            lambda text: guard.mask(text, namespace=scope["namespace"], caller=scope["caller"], released_by=decision)
        )

    def documents(self) -> list[Document]:
        holders = {piece: item for item in reversed(self._found) for piece in item.pieces}
        # A rule that was synced and is also among the documents is said once.
        rules = {verdict.text: verdict for verdict in self._decision.rules if verdict.text}
        notices = [self._rule(verdict, holders.get(verdict.memory_id)) for verdict in rules.values()]
        as_rules = {verdict.memory_id for verdict in self._decision.rules if verdict.text}
        evidence = []
        for item in self._found:
            # The gate judged each text once, under the labels of the first document that had it.
            own = [v for v in item.verdicts(self._judged) if holders[v.memory_id].labels == item.labels]
            if shown := [v for v in own if v.text and v.memory_id not in as_rules]:
                evidence.append(self._evidence(item, shown))
        notices = notices or ([] if evidence else bare_notice(self._decision))
        if not notices:
            return evidence
        # A chain's document prompt raises on a key that one document lacks.
        keys = dict.fromkeys((key for item in self._found for key in self._keys(item)), "") | {"source": "memguard"}
        for notice in notices:
            notice.metadata = keys | notice.metadata
        return [*notices, *evidence]

    def _keys(self, item: _Found) -> dict[str, Any]:
        return self._mask(item).of(dict.fromkeys(item.document.metadata))

    def _rule(self, verdict: Verdict, holder: _Found | None) -> Document:
        return self._evidence(holder, [verdict]) if holder else from_verdict(self._decision, verdict)

    def _evidence(self, item: _Found, verdicts: list[Verdict]) -> Document:
        mask, document = self._mask(item), item.document
        text = "\n".join(verdict.text for verdict in verdicts)
        if not document.page_content.strip():
            text = text.replace(_BLANK, "").strip()
        action = strictest(verdict.action for verdict in verdicts)
        metadata = mask.of(document.metadata)
        if not document.page_content.strip() and any(verdict.withheld for verdict in verdicts):
            metadata = dict.fromkeys(metadata, MASK)  # All that it says is in its metadata.
        ours = {**stamp(self._decision, action), "memguard_memory": verdicts[0].memory_id}
        return Document(text, id=mask.value(document.id), metadata=metadata | ours)

    def _mask(self, item: _Found) -> MetadataMask:
        verdicts = item.verdicts(self._judged)
        lost: frozenset[str] = frozenset()
        if any(verdict.withheld for verdict in verdicts):
            lost = lost_words(item.document.page_content, " ".join(verdict.text for verdict in verdicts))
        shapes = self._shapes and not any(verdict.released for verdict in verdicts)
        return MetadataMask(self._stored, self._nearby, lost, shapes, self._sensitive)

    def _withheld(self, item: _Found) -> Iterator[str]:
        for piece, text in item.pieces.items():
            verdict = self._judged.get(piece)
            if verdict is None:
                yield text  # It is for another audience.
            elif verdict.withheld:
                for reason in verdict.reasons:
                    if reason.span and reason.code in (ReasonCode.SENSITIVE, ReasonCode.REPEATS_SENSITIVE):
                        yield text[reason.span[0] : reason.span[1]]
                    elif reason.code is ReasonCode.LABEL and verdict.action.protective:
                        yield text
