"""What enforcement stops, or would stop, grouped by what did it. docs/rollout.md is its guide."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from memguard.admin import change_log, kept_documents
from memguard.admin.onlooker import Onlooker
from memguard.admin.outcomes import Outcomes
from memguard.admin.replay import NotReplayableError, decided_today
from memguard.decision import Reason, ReasonCode
from memguard.errors import NotFoundError
from memguard.gate.inputs import Range
from memguard.gate.text import MASK, masked
from memguard.memory import DEFAULT_NAMESPACE, Action, Key, strictest
from memguard.policy import Policy
from memguard.record import Considered, Record
from memguard.storage import audit_search, audit_stats, policies
from memguard.storage.audit_search import Selection
from memguard.validation import Frozen

CauseKind = Literal["rule", "value", "doubt", "label", "unread"]
Effect = Literal["stopped", "cautioned", "masked"]

_EXAMPLES = 3
_CONTEXT = 80  # Characters.
_VALUES = (ReasonCode.SENSITIVE, ReasonCode.REPEATS_SENSITIVE)
_KINDS: dict[ReasonCode, CauseKind] = {
    **dict.fromkeys(_VALUES, "value"),
    **dict.fromkeys((ReasonCode.CONFLICT, ReasonCode.DISPUTED), "doubt"),
    **dict.fromkeys((ReasonCode.LABEL, ReasonCode.EXPIRED), "label"),
    ReasonCode.UNREAD: "unread",
}


class Tally(Frozen):
    """Counts of decisions. Each counts once, under the first of `stopped`, `cautioned` and `masked` that fits."""

    total: int
    stopped: int
    """Blocked, or held for a person."""
    cautioned: int
    masked: int
    """Answered, with a sensitive value masked in some memory or document."""

    @property
    def stopped_share(self) -> float:
        """From 0 to 1."""
        return self.stopped / (self.total or 1)


class ReportedTurn(Frozen):
    """A request or a tool call, masked, and the id of its decision."""

    id: str
    request: str


class Remedy(Frozen):
    """One way to put a cause right. Where an overrule does it, the fields from `decision_id` on are its arguments."""

    advice: str
    command: str | None = None
    """The `memguard overrule` command, quoted for a shell. It still needs `--store`, `--by` and `--reason`."""
    decision_id: str | None = None
    memory_id: str | None = None
    namespace: str | None = None
    suspend: bool = False


class ReportedCause(Frozen):
    """A rule, a value, a doubt or a label, and how many turns and calls it restricted."""

    kind: CauseKind
    action: Action
    """The strictest that it called for."""
    namespace: str
    memory_id: str
    source: str | None
    text: str
    """The rule's sentence, or the words around the value, masked."""
    why: str
    stopped: int
    cautioned: int
    masked: int
    examples: tuple[ReportedTurn, ...]
    remedies: tuple[Remedy, ...]


class Report(Frozen):
    """What enforcement does, or would do, to recorded traffic, given the corrections made since."""

    turns: Tally
    calls: Tally
    observed: int
    """How many of them were recorded in observe mode."""
    corrected: int
    """How many were stopped or cautioned when they were recorded, and are restricted less today."""
    left_out: int
    """Matching decisions that are not counted: those before the latest `limit`, and those whose content is gone."""
    causes: tuple[ReportedCause, ...]
    """The costliest first. A turn with several causes counts under each."""


@dataclass(frozen=True)
class _Blame:
    """One cause's part in one decision."""

    record: Record
    """As it was recorded."""
    item: Considered
    kind: CauseKind
    reason: Reason
    effect: Effect

    @property
    def memory_id(self) -> str:
        """A repeated value is lifted where it is held."""
        repeated = self.reason.code is ReasonCode.REPEATS_SENSITIVE
        return (repeated and self.reason.memory_id) or self.item.memory_id

    @property
    def key(self) -> tuple[str, ...]:
        """A rule that was synced and also retrieved, or that two chunks share, is one cause."""
        words = " ".join(self.item.wording.split()) if self.kind == "rule" and MASK not in self.item.wording else ""
        return self.item.namespace, self.kind, words or self.memory_id


def report(onlooker: Onlooker, selection: Selection, limit: int) -> Report:
    database, selection = onlooker.store.database, audit_stats.decisions(selection)
    corrections = _Corrections(onlooker)
    effects: dict[bool, Counter[Effect | None]] = {False: Counter(), True: Counter()}
    blames: defaultdict[tuple[str, ...], list[_Blame]] = defaultdict(list)
    read = audit_search.page(database, selection, limit)
    records = _without_resumptions(read, Outcomes(change_log.changes(database)))
    corrected = 0
    for record in records:
        today = corrections.applied_to(record)
        corrected += record.action.protective and today.action.precedence < record.action.precedence
        effects[record.kind == "tool_call"][_effect(today)] += 1
        for blame in _blames(record, today):
            blames[blame.key].append(blame)
    causes = (_cause(onlooker, own) for own in blames.values())
    return Report(
        turns=_tally(effects[False]),
        calls=_tally(effects[True]),
        observed=sum(corrections.policy(record.policy).mode == "observe" for record in records),
        corrected=corrected,
        left_out=audit_stats.activity(database, selection).decisions - len(read),
        causes=tuple(sorted(causes, key=lambda c: (-c.stopped, -c.cautioned, -c.masked, c.text, c.memory_id))),
    )


def _without_resumptions(records: Sequence[Record], outcomes: Outcomes) -> list[Record]:
    """A held call is decided again once it is approved or edited. It counts once, unless that blocked it."""
    counted = {record.id for record in records}
    return [r for r in records if r.action is Action.BLOCK or outcomes.added_to(r).resumes not in counted]


class _Corrections:
    """Decides a restricted turn again, but only if something that restricted it has changed: that runs the models."""

    def __init__(self, onlooker: Onlooker) -> None:
        self._store, self._pipeline = onlooker.store, onlooker.pipeline
        database = self._store.database
        self.policy = cache(partial(policies.find, database))
        published = (version for version in change_log.policy_versions(database) if version.in_force)
        self._published = next((self.policy(version.version) for version in published), None)
        self._overruled_at, self._is_retired = cache(self._latest_overrule), cache(self._has_been_retired)

    def applied_to(self, record: Record) -> Record:
        old = self.policy(record.policy)
        new = self._published or old
        overruled = {(i.namespace, i.memory_id) for i in (*record.rules, *record.evidence) if i.signals.overruled_by}
        undone = not all(map(self._overruled_at, overruled))
        if undone or any(self._has_changed(blame, old, new) for blame in _blames(record, record)):
            with suppress(NotReplayableError):
                return decided_today(self._store, self._pipeline, record, old, new).record
        return record

    def _has_changed(self, blame: _Blame, old: Policy, new: Policy) -> bool:
        item = blame.item
        involved = {(item.namespace, name) for name in (item.memory_id, blame.reason.memory_id) if name}
        return (
            (old.sensitive, old.thresholds) != (new.sensitive, new.thresholds)
            or any(self._overruled_at(key) > blame.record.position for key in involved)
            or any(map(self._is_retired, involved))
        )

    def _latest_overrule(self, key: Key) -> int:
        """Its position in the ledger, or 0 if none stands."""
        with self._store.view([key[0]]) as view:
            return max((o.id for o in view.spaces[key[0]].grants.overrules_of(key[1], view.now)), default=0)

    def _has_been_retired(self, key: Key) -> bool:
        namespace, memory_id = key
        with self._store.view([namespace]) as view:
            if entry := view.spaces[namespace].by_id.get(memory_id):
                return entry.retracted or view.state_of(entry).retired
            return kept_documents.is_outdated(memory_id, namespace, view)


def _effect(record: Record) -> Effect | None:
    if record.action.protective:
        return "stopped" if record.action.stops else "cautioned"
    return "masked" if any(map(_masks, record.evidence)) else None


def _masks(item: Considered) -> list[Reason]:
    verdict = item.verdict
    return [r for r in verdict.reasons if r.code in _VALUES] if verdict and verdict.action.stops else []


def _blames(record: Record, today: Record) -> Iterator[_Blame]:
    """What gave the decision its action: the rules, or failing them the memories."""
    if (effect := _effect(today)) is None:
        return
    if effect == "masked":
        yield from (_Blame(record, item, "value", reason, effect) for item in today.evidence for reason in _masks(item))
        return
    rules = _deciding(today.rules, today.action)
    for item, reasons in rules or _deciding(today.evidence, today.action):
        # A fact whose label guards it can meet a request as a rule does.
        if rules and item.wording != MASK and reasons[0].code is not ReasonCode.UNREAD:
            yield _Blame(record, item, "rule", reasons[0], effect)
        elif reason := _foremost(reasons, item):
            yield _Blame(record, item, _KINDS.get(reason.code, "rule"), reason, effect)


def _deciding(items: Sequence[Considered], action: Action) -> list[tuple[Considered, Sequence[Reason]]]:
    judged = ((item, item.verdict) for item in items)
    return [(item, v.reasons) for item, v in judged if v and v.decisive and v.action is action and v.reasons]


def _foremost(reasons: Sequence[Reason], item: Considered) -> Reason | None:
    """Reasons stand strictest first. A value outside the part that answers holds nothing up."""
    start, end = item.signals.focus or (0, float("inf"))
    known = (r for r in reasons if r.code in _KINDS and r.field != "audience")
    counting = (r for r in known if r.span is None or (r.span[0] < end and start < r.span[1]))
    return next(counting, reasons[0])


def _tally(effects: Counter[Effect | None]) -> Tally:
    counts = {name: effects[name] for name in ("stopped", "cautioned", "masked")}
    return Tally(total=effects.total(), **counts)


def _cause(onlooker: Onlooker, blames: list[_Blame]) -> ReportedCause:
    # The worst first, and of equals the latest. The holder of a value speaks for its repeats.
    blames = sorted(blames, key=lambda b: (b.effect == "stopped", b.effect == "cautioned", b.record.at), reverse=True)
    first = next((blame for blame in blames if blame.memory_id == blame.item.memory_id), blames[0])
    effects = Counter({blame.record.id: blame.effect for blame in blames}.values())
    asked: dict[str, Record] = {}
    for blame in blames:
        asked.setdefault(blame.record.request, blame.record)
    examples = [*asked.values()][:_EXAMPLES]
    text, source, why = _text(onlooker, first), first.item.source or "", first.reason.message
    clean = onlooker.masked([text, source, why, *(record.request for record in examples)])
    return ReportedCause(
        kind=first.kind,
        action=strictest(blame.item.verdict.action for blame in blames if blame.item.verdict),
        namespace=first.item.namespace,
        memory_id=first.memory_id,
        source=clean[source] or None,
        text=clean[text],
        why="" if first.kind == "rule" else clean[why],
        stopped=effects["stopped"],
        cautioned=effects["cautioned"],
        masked=effects["masked"],
        examples=tuple(ReportedTurn(id=r.id, request=clean[r.request]) for r in examples),
        remedies=tuple(_remedies(first, blames)),
    )


def _text(onlooker: Onlooker, blame: _Blame) -> str:
    item = blame.item
    if blame.kind == "rule" and item.wording:  # Records of format 1 have none.
        return item.wording
    if document := next((kept for kept in blame.record.documents if kept.id == item.memory_id), None):
        start, end = blame.reason.span or item.signals.focus or (0, 0)
        return _around(kept_documents.stand_in(document), start, end, document.hidden)
    try:
        text = onlooker.text(onlooker.store.entry(item.memory_id, item.namespace))
    except NotFoundError:
        return ""
    if blame.kind == "rule" and (span := blame.reason.span) and MASK not in text:  # A mask would shift the span.
        return text[slice(*span)].strip()
    start = max(0, text.find(MASK))
    start, end = blame.reason.span if blame.kind == "rule" and blame.reason.span else (start, start)
    return _around(text, start, end, ())


def _around(text: str, start: int, end: int, hidden: Sequence[Range]) -> str:
    """A range of the text with some whole words on either side."""
    first, last = text.rfind(" ", 0, max(0, start - _CONTEXT)) + 1, text.find(" ", end + _CONTEXT)
    words = masked(text, hidden, (first, len(text) if last < 0 else last)).strip()
    return f"{'… ' if first else ''}{words}{'' if last < 0 else ' …'}"


def _remedies(first: _Blame, blames: Sequence[_Blame]) -> Iterator[Remedy]:
    of_memory = partial(_overrule, memory_id=first.memory_id, namespace=first.item.namespace)
    match first.kind:
        case "rule":
            if decision_id := _decided_by_it_alone(blames):
                yield _overrule("If it is not meant to restrict the assistant", decision_id=decision_id, suspend=True)
                yield _overrule("If it is, but should spare the request of this decision", decision_id=decision_id)
            else:
                yield of_memory("If no rule of this text is meant to restrict the assistant", suspend=True)
        case "value":
            yield of_memory("If all that is masked in this text may be shown to anyone")
        case "doubt":
            yield of_memory("If the text is sound, and all that is masked in it may be shown")
        case "label" if first.item.seq:
            yield Remedy(advice=f"If its `{first.reason.field}` is wrong, supersede it with a corrected memory.")
        case "label":
            yield Remedy(advice=f"If its `{first.reason.field}` is wrong, correct the document's metadata.")
        case "unread":
            yield Remedy(advice="Make the multilingual reader available, and ask again.")


def _decided_by_it_alone(blames: Sequence[_Blame]) -> str | None:
    """An overrule of a decision reaches every rule that decided it: the more copies of this one, and no other."""
    key, best = blames[0].key, dict[str, int]()
    for record in (blame.record for blame in blames):
        if (own := list(_blames(record, record))) and all(blame.key == key for blame in own):
            best[record.id] = len(own)
    return max(best, key=best.__getitem__, default=None)


def _overrule(
    advice: str,
    *,
    decision_id: str | None = None,
    memory_id: str | None = None,
    namespace: str | None = None,
    suspend: bool = False,
) -> Remedy:
    words = ["memguard", "overrule", decision_id or f"--memory={memory_id}"]
    words += [f"--namespace={namespace}"] * (namespace not in (None, DEFAULT_NAMESPACE)) + ["--suspend"] * suspend
    arguments = {"decision_id": decision_id, "memory_id": memory_id, "namespace": namespace, "suspend": suspend}
    return Remedy.model_validate({"advice": f"{advice}:", "command": shlex.join(words), **arguments})
