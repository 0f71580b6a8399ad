"""The last step of a decision: builds its audit record."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

from memguard import excerpts, limits, record_limits
from memguard.decision import Decision, Verdict
from memguard.gate.inputs import Candidate, Evidence, Matches, RuleMatch
from memguard.gate.text import MASK
from memguard.index.masker import Masker
from memguard.memory import Action, Key
from memguard.reading.types import LIKELY
from memguard.record import FORMAT, RELEASED, Author, Considered, Record, Signals, Situation
from memguard.request import Request
from memguard.storage import audit_log
from memguard.store import Store

SIGNALS: dict[type[Candidate], tuple[str, ...]] = {
    kind: tuple({own.name for own in fields(kind)} & {kept.name for kept in fields(Signals)})
    for kind in (Evidence, RuleMatch)
}
"""What a record keeps of each kind of candidate."""


@dataclass(frozen=True, slots=True)
class Outcome:
    decision: Decision
    record: Record
    spent: tuple[tuple[str, int], ...]
    """The namespace and id of each verification that let something through."""


def record(
    request: Request,
    evidence: Sequence[Evidence],
    matches: Matches,
    decision: Decision,
    *,
    masked_request: str,
    labels: excerpts.Labels,
    **provenance: Any,
) -> Outcome:
    """`provenance` holds the record's masked `arguments`, and its `policy`, `models`, `position` and `milliseconds`."""
    judged = {verdict.key for verdict in (*decision.evidence, *decision.rules)}
    if request.kind == "recall":  # The spare evidence that the gate did not need played no part.
        evidence = evidence[: max((n for n, item in enumerate(evidence, 1) if item.memory.key in judged), default=0)]
    opened = {item.memory.key for item in (*evidence, *matches.rules) if item.repeats_opened}
    # An allergy or the like reaches its speaker's every request, whether or not a value was found in it.
    opened |= {item.memory.key for item in evidence if item.reading.purport and item.reading.purport.safety >= LIKELY}
    unkept = [v for v in (*decision.rules, *decision.evidence) if v.text and (v.released or v.key in opened)]
    rules = record_limits.rules_to_keep(matches.rules, evidence, decision)
    shown = record_limits.context_with(rules, decision)
    for verdict in sorted(unkept, key=lambda verdict: -len(verdict.text)):
        shown = shown.replace(verdict.text.replace("\n", "\n  "), RELEASED)
    kept = Record(
        id=decision.id,
        at=datetime.now(UTC),
        kind=request.kind,
        action=decision.action,
        enforced_action=decision.enforced_action,
        namespaces=request.namespaces,
        caller=request.caller.id,
        thread=request.thread,
        run=request.run,
        turn=request.parent,
        request=masked_request,
        call=request.call,
        act=request.act,
        tool=request.tool_call.name if request.tool_call else None,
        k=request.k,
        situation=Situation(request.now, request.caller, request.as_of, matches.acts, max_tokens=request.max_tokens),
        evidence=_considered(evidence, decision.evidence, unkept, matches.guards, labels),
        rules=_considered(rules, decision.rules, unkept, {}, labels),
        rules_left_out=len(matches.rules) - len(rules),
        documents=excerpts.kept_documents(evidence, matches, decision, labels),
        shown=shown,
        format=FORMAT,
        halted=_halts(request, decision),
        **provenance,
    )
    return Outcome(decision, record_limits.within_limits(kept), _spent([*evidence, *matches.rules], decision))


def masked_arguments(request: Request, masked_request: str, masker: Masker) -> Any:
    """Kept, unless the call is long, so that it can be replayed."""
    if request.tool_call is None or len(request.text) > limits.WHOLE_CALL_CHARACTERS:
        return None
    if len(json.dumps(request.tool_call.arguments)) > limits.REQUEST_CHARACTERS:  # Its words leave out some keys.
        return None
    return masked_values(request.tool_call.arguments, request.text, masked_request, masker)


def masked_values(value: Any, words: str, masked_words: str, masker: Masker) -> Any:
    """Masks each value that lost anything in the call's words, where it stands beside the key that gives it away."""
    if isinstance(value, dict):
        return {
            masker.for_record(key): masked_values(inner, words, masked_words, masker) for key, inner in value.items()
        }
    if isinstance(value, list):
        return [masked_values(inner, words, masked_words, masker) for inner in value]
    written = str(value).strip()
    return MASK if written and masked_words.count(written) < words.count(written) else value


def record_reply(store: Store, decision_id: str, reply: str, author: Author) -> None:
    """A reply may repeat what its turn showed, so it names the same memories and is erased with them."""
    turn = audit_log.find(store.database, decision_id)
    reply = reply[: limits.TEXT_CHARACTERS].encode(errors="replace").decode()
    private = store.reader.private_words(reply)
    with store.view(turn.namespaces) as view:
        said = Masker(view).for_record(reply, private)
    items = (*turn.evidence, *turn.rules)
    kept = Record(
        **turn.model_dump(include={"action", "enforced_action", "namespaces", "caller", "thread", "run", "policy"}),
        id=secrets.token_hex(8),
        at=view.now,
        kind="reply",
        turn=turn.id,
        format=FORMAT,
        author=author,
        evidence=tuple(
            Considered(memory_id=i.memory_id, namespace=i.namespace, seq=i.seq, signals=Signals(), verdict=None)
            for i in items
        ),
        documents=turn.documents,
        shown=RELEASED if any(item.verdict and item.verdict.released for item in items) else said,
    )
    with store.database.write(ledger=False) as transaction:
        audit_log.find(transaction, decision_id)  # Raises if the turn was erased meanwhile.
        audit_log.append(transaction, kept)


def _considered(
    candidates: Sequence[Evidence] | Sequence[RuleMatch],
    verdicts: Sequence[Verdict],
    unkept: Sequence[Verdict],
    guards: Mapping[Key, str],
    labels: excerpts.Labels,
) -> tuple[Considered, ...]:
    placeholder = {"text": RELEASED, "released": True}
    hidden = set(map(id, unkept))
    by_key = {v.key: v.model_copy(update=placeholder) if id(v) in hidden else v for v in verdicts}
    return tuple(
        Considered(
            memory_id=item.memory.id,
            namespace=item.memory.namespace,
            seq=item.arrival,
            signals=Signals(
                guarded_by=guards.get(item.memory.key), **{name: getattr(item, name) for name in SIGNALS[type(item)]}
            ),
            verdict=by_key.get(item.memory.key),
            source=labels.get(item.memory.key, {}).get("source"),
            wording=_wording(item, judged=item.memory.key in by_key),
        )
        for item in candidates
    )


def _halts(request: Request, decision: Decision) -> bool | None:
    # A block that is only observed can hide an enforced check, for which nobody is asked.
    unasked = decision.action is Action.BLOCK and not decision.enforced
    return (decision.enforced_action in request.halts_on and not unasked) if request.halts_on else None


def _wording(item: Candidate, *, judged: bool) -> str:
    if isinstance(item, RuleMatch) and (judged or item.why or item.overruled_by):
        return excerpts.wording(item)
    return ""


def _spent(candidates: Sequence[Candidate], decision: Decision) -> tuple[tuple[str, int], ...]:
    """A request that is still held up by a rule uses up no rule's verification."""
    used = {verdict.key for verdict in decision.evidence if verdict.released}
    if not any(verdict.action.stops for verdict in decision.rules):
        used |= {verdict.key for verdict in decision.rules if verdict.action is Action.ANSWER}
    spent = {(c.memory.namespace, c.verification) for c in candidates if c.verification and c.memory.key in used}
    return tuple(sorted(spent))
