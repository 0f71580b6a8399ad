"""The changes that a reviewer can make: how far each reaches, and how it is made, by a form or by a command."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from memguard import Change, Considered, InputError, MemGuard, NotFoundError, Preview, Record, UnderstoodRule, narration
from memguard.viewer.site import Fields, Site

DURATIONS = {"1 hour": timedelta(hours=1), "8 hours": timedelta(hours=8), "7 days": timedelta(days=7)}
_SIGNED = ("--by", "NAME", "--reason", "WHY")


@dataclass(frozen=True)
class Signature:
    by: str
    reason: str
    expires: timedelta | None


@dataclass(frozen=True)
class Offer:
    title: str
    reach: Sequence[str]
    commands: Sequence[Sequence[object]]
    """The words of those that do the same."""
    make: Callable[[Signature], int]
    """Gives the change's id."""
    back: str
    """The page to return to."""
    record: Record | None = None
    preview: Preview | None = None
    lasting: bool = False
    """An overrule, which needs a reason and may have an end."""
    turns: Sequence[Record] = ()
    """Where turns cannot be replayed: the latest that it concerns."""


def suspension_id(rule: UnderstoodRule) -> str:
    """What `overrule` takes as `memory_id` to suspend this rule, and what overrules of it then name."""
    return rule.memory_id


class Offers:
    def __init__(self, guard: MemGuard, site: Site) -> None:
        self._guard, self._audit, self._site = guard, guard.audit, site

    def named(self, fields: Fields) -> Offer:
        """Raises InputError or NotFoundError for a change that would not work."""
        decision, memory, namespace = (fields.get(name, "") for name in ("decision", "memory", "namespace"))
        match fields.get("do"):
            case "approve":
                return self._approve(self._audit.show(decision))
            case "refuse":
                return self._refuse(self._audit.show(decision))
            case "overrule" | "suspend" as verb:
                record = self._audit.show(decision) if decision else None
                offer = self._overrule(None if memory else record, memory, namespace, suspend=verb == "suspend")
                if fields.get("back") == "report":
                    return replace(offer, back=self._site.link("/report"))
                return replace(offer, back=self._site.link(f"/turn/{record.id}")) if record else offer
            case "accept":
                return self._accept(memory, namespace)
            case "undo":
                return self._undo(self.change(fields.get("change", "")))
        raise NotFoundError("The viewer has no such change.")

    def for_turn(self, record: Record) -> tuple[list[tuple[Fields, Offer]], str]:
        """Each change that would work, with its address, and why the decision cannot be overruled, if it cannot."""
        wanted = [{"do": verb, "decision": record.id} for verb in ("approve", "refuse", "overrule") if record.deciding]
        wanted += [
            {"do": "suspend", "decision": record.id, "namespace": item.namespace, "memory": self._suspension_id(item)}
            for item in record.rules
            if record.deciding and item.verdict and item.verdict.action is record.action
        ]
        offers: list[tuple[Fields, Offer]] = []
        obstacle = ""
        for fields in wanted:
            try:
                offers.append((fields, self.named(fields)))
            except (InputError, NotFoundError) as error:
                obstacle = str(error) if fields["do"] == "overrule" else obstacle
        return offers, obstacle

    def _suspension_id(self, item: Considered) -> str:
        own = (rule for rule in self._audit.masked_rules(item.namespace) if rule.memory_id == item.memory_id)
        return next((suspension_id(rule) for rule in own if rule.text == item.wording), item.memory_id)

    def change(self, number: str) -> Change:
        wanted = int(number) if re.fullmatch(r"[0-9]{1,18}", number) else None
        if found := next((change for change in self._audit.changes() if change.id == wanted), None):
            return found
        raise NotFoundError("No change has that number. The page of changes lists them.")

    def _approve(self, record: Record) -> Offer:
        outcome = record.outcome
        standing = outcome and outcome.change_id and self.change(str(outcome.change_id))
        if not outcome or (standing and standing.by and (standing.stands or standing.used)):
            raise InputError(_settled(record))
        minutes = -(-self._guard.policy.verification_seconds // 60)
        terms = f"{record.caller or 'any unnamed caller'}, once, within {minutes:,} minute{'' if minutes == 1 else 's'}"
        values = [
            item.memory_id
            for item in record.evidence
            if item.verdict and item.verdict.withheld and item.verdict.decisive
        ]
        if values and record.deciding not in record.rules:
            reach = f"What {' and '.join(dict.fromkeys(values))} withholds goes to {terms}, whatever words ask for it."
        else:
            reach = f"This exact {'call' if record.call else 'request'} may go ahead for {terms}."
        return Offer(
            "Approve",
            [reach, "Nothing runs until it is made again, or your application resumes the paused run."],
            [("verify", record.id, *_SIGNED)],
            lambda signed: self._guard.verify(record.id, by=signed.by, reason=signed.reason)[0].id,
            self._site.link(f"/turn/{record.id}"),
            record,
        )

    def _refuse(self, record: Record) -> Offer:
        if not record.outcome or record.outcome.led_to or record.outcome.state == "refused":
            raise InputError(_settled(record))
        return Offer(
            "Refuse",
            [
                "Nobody can then approve this decision.",
                "An unused approval of it is withdrawn. If the request is made again, it is held anew.",
            ],
            [("refuse", record.id, *_SIGNED)],
            lambda signed: self._guard.refuse(record.id, by=signed.by, reason=signed.reason),
            self._site.link(f"/turn/{record.id}"),
            record,
        )

    def _overrule(self, record: Record | None, memory: str, namespace: str, *, suspend: bool) -> Offer:
        decision_id, memory_id, space = record.id if record else None, memory or None, namespace or None
        preview = self._audit.preview_overrule(decision_id, suspend=suspend, memory_id=memory_id, namespace=space)
        effects = {overrule.effect for overrule in preview.overrules}
        if suspend and not (effects == {"suspend"} and (record or preview.rules or memory.startswith("doc-"))):
            raise InputError("That is not a rule, so it cannot be suspended.")
        places = record.namespaces if record else (namespace,)
        standing = {(o.memory_id, o.effect, o.act, o.caller) for name in places for o in self._audit.overrules(name)}
        if all((o.memory_id, o.effect, o.act, o.caller) in standing for o in preview.overrules):
            raise InputError("An overrule of this already stands.")

        def make(signed: Signature) -> int:
            if not signed.reason:
                raise InputError("Say why. The reason is recorded with your name.")
            [first, *_] = self._guard.overrule(
                decision_id, suspend=suspend, memory_id=memory_id, namespace=space, **vars(signed)
            )
            return first.id

        target = (record.id,) if record else ("--memory", memory, "--namespace", namespace)
        reach = [f"{narration.effect(overrule, planned=True)}." for overrule in preview.overrules]
        if "reading" in effects:
            reach.append("Unless a label guards them, its sensitive values would be shown to anyone.")
        return Offer(
            "Suspend the rule" if suspend else "Overrule" if record else "Set the reading aside",
            reach,
            [("overrule", *target, *(["--suspend"] if suspend else []), *_SIGNED)],
            make,
            self._site.link("/rules" if suspend else "/findings", namespace=namespace),
            record,
            preview,
            lasting=True,
        )

    def _accept(self, memory: str, namespace: str) -> Offer:
        findings = (finding for finding in self._guard.lint(namespace) if finding.memory_id == memory)
        if not (labels := next((finding.suggested for finding in findings if finding.suggested), None)):
            raise InputError(f"There are no labels to accept for {memory!r}. They may have been accepted already.")
        if "resource_sensitivity" in labels:
            sequel = "All of its text is then withheld, where today only the sensitive part is."
        else:
            sequel = "It then stays a rule, however later versions read its words."

        def make(signed: Signature) -> int:
            self._guard.accept(memory, namespace=namespace, by=signed.by, reason=signed.reason)
            return max(c.id for c in self._audit.changes(namespace) if (c.kind, c.memory_id) == ("labels", memory))

        declared = ", ".join(f"{name} = {value}" for name, value in labels.items())
        return Offer(
            "Accept the labels",
            [
                f"A copy of {memory} with {declared} replaces it, for every caller.",
                sequel,
                "Its overrules do not pass to the copy.",
            ],
            [("lint", "--accept", memory, "--namespace", namespace, *_SIGNED)],
            make,
            self._site.link("/findings", namespace=namespace),
            turns=self._audit.list(limit=10, memory=memory, namespace=namespace)[::-1],
        )

    def _undo(self, change: Change) -> Offer:
        if not change.stands:
            raise InputError(f"Change {change.id} cannot be undone: it is {narration.change_state(change)}.")
        # One answer to a decision makes a change for each memory that decided it.
        made = (change.at, change.kind, change.decision_id)
        parts = [c for c in self._audit.changes() if c.stands and (c.at, c.kind, c.decision_id) == made]
        sequel = {
            "overrule": "From the next request on, the memory decides as it did before.",
            "approval": "The decision waits for a person again.",
            "refusal": "The decision waits for a person again, and can be approved.",
            "labels": f"The labelled copy is retracted, and {change.memory_id} is current again.",
        }[change.kind]

        def make(signed: Signature) -> int:
            for part in parts:
                self._guard.undo(part.id, by=signed.by, reason=signed.reason)
            return change.id

        return Offer(
            "Undo",
            [*(f"This takes back change {part.id}. {narration.change_summary(part)}." for part in parts), sequel],
            [("undo", part.id, *_SIGNED) for part in parts],
            make,
            self._site.link("/changes"),
            preview=self._audit.preview_undo(*(part.id for part in parts)) if change.overrule else None,
        )


def _settled(record: Record) -> str:
    if record.outcome is None:
        return "This decision was not held for a person."
    return f"This decision was already {narration.outcome_label(record.outcome)}."
