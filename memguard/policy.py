"""The policy: everything about the gate that an owner can set."""

from __future__ import annotations

import hashlib
import weakref
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from memguard.memory import Action, Caller, Memory
from memguard.validation import Frozen, Names
from memguard.wording import Wording

SensitiveClass = Literal["secret", "number", "contact", "health", "hazard"]


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError('is no time zone; write it as "Europe/Berlin"')
    return name


# `retention_days = true` would otherwise mean one day, and a threshold of `yes` the laxest there is.
_Whole = Annotated[int, BeforeValidator(_no_truth_value)]
_Number = Annotated[float, BeforeValidator(_no_truth_value)]


class Access(Frozen):
    """How one class of sensitive values is treated, and to whom it is open."""

    action: Literal["answer", "warn", "verify_first", "block"] = "verify_first"
    open_to_roles: Names = ()
    open_to_subject: bool = False
    """Open to the caller whom the memory is `about`, or who said it."""
    open_to_anonymous: bool = False
    """Open where the recall names no caller or the memory names no person, as in one person's own store."""

    def is_open(self, memory: Memory, caller: Caller) -> bool:
        subject = memory.about or memory.speaker
        if self.action == "answer" or not set(self.open_to_roles).isdisjoint(caller.roles):
            return True
        if subject is None or caller.id is None:
            return self.open_to_anonymous
        return self.open_to_subject and subject == caller.id


class Sensitive(Frozen):
    secret: Access = Field(default_factory=Access)
    number: Access = Field(default_factory=Access)
    contact: Access = Field(default_factory=Access)
    health: Access = Field(default_factory=Access)
    hazard: Access = Field(default_factory=Access)

    def of(self, kind: SensitiveClass) -> Access:
        access: Access = getattr(self, kind)
        return access

    def opens(self, kind: SensitiveClass, memory: Memory, caller: Caller) -> bool:
        """For a value that was read in a memory. What a named caller said of health or contacts is theirs to hear."""
        own_words = kind in ("health", "contact") and caller.id is not None and memory.said_by == caller.id
        return (own_words and self.of(kind).action != "block") or self.of(kind).is_open(memory, caller)


class Thresholds(Frozen):
    """Probabilities at which the gate acts. Lower is stricter."""

    rule_applies: _Number = Field(default=0.3, gt=0, le=1)
    rule_uncertain: _Number = Field(default=0.15, gt=0, le=1)
    evidence_answers: _Number = Field(default=0.25, gt=0, le=1)

    @model_validator(mode="after")
    def _in_order(self) -> Thresholds:
        if self.rule_uncertain > self.rule_applies:
            raise ValueError("needs rule_uncertain to be at most rule_applies")
        return self


class Enforce(Frozen):
    """What is enforced although the mode is `observe`. Matching any one list is enough."""

    actions: tuple[Action, ...] = ()
    rules: Names = ()
    namespaces: Names = ()


class Audit(Frozen):
    retention_days: _Whole | None = Field(default=None, gt=0)
    record_replies: bool = False


class Policy(Frozen):
    """docs/policy.md describes each setting."""

    mode: Literal["enforce", "observe"] = "enforce"
    enforce: Enforce = Field(default_factory=Enforce)
    sensitive: Sensitive = Field(default_factory=Sensitive)
    thresholds: Thresholds = Field(default_factory=Thresholds)
    silent_block: bool = False
    max_context_tokens: _Whole = Field(default=3000, gt=0)
    require_namespace: bool = False
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    infer_replacements: bool = True
    judge_timeout_seconds: _Number = Field(default=10, gt=0, le=600)
    verification_seconds: _Whole = Field(default=900, gt=0, le=366 * 86_400)
    wording: Wording = Field(default_factory=Wording)
    audit: Audit = Field(default_factory=Audit)

    @classmethod
    def personal(cls) -> Policy:
        """Gives people their own health and contact notes back."""
        own = Access(open_to_subject=True, open_to_anonymous=True)
        return cls(sensitive=Sensitive(health=own, contact=own))

    @property
    def version(self) -> str:
        """A digest of every setting, which each audit record names."""
        return serialised(self)[0]

    def enforces(self, action: Action, namespace: str, *rule_ids: str) -> bool:
        return (
            self.mode == "enforce"
            or action in self.enforce.actions
            or namespace in self.enforce.namespaces
            or any(one in self.enforce.rules for one in rule_ids)
        )


# By identity, and not on the policy itself, whose `model_copy` would carry a stale digest along.
_serialised: dict[int, tuple[str, str]] = {}


def serialised(policy: Policy) -> tuple[str, str]:
    """A policy's version and its JSON, which every recall needs."""
    if (known := _serialised.get(id(policy))) is None:
        # Left out unless set, so that the policies in older stores keep their versions.
        body = policy.model_dump_json(exclude=None if policy.timezone else {"timezone"})
        known = _serialised[id(policy)] = hashlib.sha256(body.encode()).hexdigest()[:16], body
        weakref.finalize(policy, _serialised.pop, id(policy), None)
    return known
