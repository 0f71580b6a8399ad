"""Takes a request or a call through the gate, and through its review if it is held up."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool

from langchain_memguard import _calls, _pieces
from langchain_memguard._defaults import with_defaults
from langchain_memguard._interrupts import ask_person, can_pause, checkpointed, remembered
from langchain_memguard._messages import request_of
from langchain_memguard._review import Response, Review, Verifier, ask, awaits_review, halts_on, recorded
from langchain_memguard._scope import Scope
from langchain_memguard._steps import Steps
from langchain_memguard._values import masker, rewritten
from memguard import Action, Caller, Decision, MemGuard, ReasonCode, Verdict
from memguard.request import describe_call

Decide = Callable[[], list[Decision]]


@dataclass(frozen=True)
class Judged:
    decision: Decision
    arguments: Mapping[str, Any]
    """What the decision is about."""
    edited: bool
    """Whether a reviewer changed them."""
    described: bool
    """Whether the tool, and so its description, was known."""


@dataclass(frozen=True)
class Approving:
    guard: MemGuard
    verifier: Verifier | None
    scope: Scope
    messages: Sequence[BaseMessage]

    def request(self, recall: Callable[[Sequence[str]], list[Decision]]) -> Steps[tuple[Decision, bool]]:
        """The decision after any review, and whether the reviewer refused. `recall` takes a recall's `halts_on`."""
        decisions = yield from self._once(partial(recall, halts_on(self.verifier)))
        if self.verifier is None or not awaits_review(_pieces.strictest(decisions)):
            return _pieces.strictest(decisions), False
        response = yield from ask(self.verifier, self._review(decisions))
        after = yield from self._answered(decisions, response, partial(recall, halts_on(None)))
        return _pieces.strictest(after or decisions), not after

    def call(
        self, name: str, arguments: Mapping[str, Any], tool: BaseTool | None, **about: Any
    ) -> Steps[tuple[Decision, Mapping[str, Any]]]:
        """The decision after any review, and the arguments that it is about. `about` goes to `check_call`."""
        about["description"] = tool.description if tool else None

        fresh: set[str] = set()

        def check(arguments: Mapping[str, Any]) -> list[Decision]:
            made = _calls.check_call(self.guard, name, with_defaults(tool, arguments), self.scope, **about)
            fresh.update(decision.id for decision in made)
            return made

        decisions = yield from self._once(partial(check, arguments))
        review = partial(self._reviewed, name, arguments, tool, decisions, check)
        needs_approval = any(map(rests_on_approval, decisions)) or awaits_review(_pieces.strictest(decisions))
        blocked = _pieces.strictest(decisions).enforced_action is Action.BLOCK
        if self.verifier is ask_person:
            decision, edited = yield from review()
            if decision.id in fresh or decision.enforced_action.stops:
                return decision, edited
            # It was read back from before the tool's own pause, and a rule may have come since.
            return _unless_newly_stopped(decision, decisions, check(edited)), edited
        if blocked or not (needs_approval and can_pause()):
            return (yield from review())

        # A tool that pauses is called again when the run resumes, and by then its approval has been used up.
        call = describe_call(b"", name, arguments)[1]

        def outcome() -> Steps[list[Any]]:
            decision, edited = yield from review()
            rules = [rule.key for own in decisions for rule in own.rules]
            return [call, rules, decision.model_dump(mode="json"), dict(edited)]

        first_call, first_rules, dump, edited = yield from remembered(outcome)
        if first_call == call and _held(decisions) <= set(map(tuple, first_rules)):
            return Decision.model_validate(dump), edited
        return (yield from review())

    def _reviewed(
        self,
        name: str,
        arguments: Mapping[str, Any],
        tool: BaseTool | None,
        decisions: list[Decision],
        check: Callable[[Mapping[str, Any]], list[Decision]],
    ) -> Steps[tuple[Decision, Mapping[str, Any]]]:
        response: Response | None = None
        reviewed: set[tuple[str, str]] = set()
        while True:
            decision = _pieces.strictest(decisions)
            if self.verifier is None or not awaits_review(decision):
                return decision, arguments
            # Whoever edits a call approves the edit, but not under a rule that they were never shown.
            if response is None or not _held(decisions) <= reviewed:
                review, reviewed = self._review(decisions, name, with_defaults(tool, arguments)), _held(decisions)
                response = yield from ask(self.verifier, review)
                if response.arguments is not None:
                    arguments = response.arguments
                    decisions = yield from self._once(partial(self._edited, decisions, response, check, arguments))
                    continue
            after = yield from self._answered(decisions, response, partial(check, arguments))
            return _pieces.strictest(after or decisions), arguments

    def _edited(
        self,
        held: list[Decision],
        response: Response,
        check: Callable[[Mapping[str, Any]], list[Decision]],
        arguments: Mapping[str, Any],
    ) -> list[Decision]:
        decisions = check(arguments)
        recorded(self.guard, held, response, _pieces.strictest(decisions).id)
        return decisions

    def _review(self, decisions: list[Decision], tool: str | None = None, arguments: Any = None) -> Review:
        mask = masker(self.guard, self.scope, ahead=arguments)
        return Review(
            decision=_pieces.strictest(decisions),
            caller=Caller.of(self.scope["caller"]),
            request=mask(request_of(self.messages), ()),
            tool=tool,
            arguments=copy.deepcopy(rewritten(arguments, mask)),
        )

    def _answered(self, decisions: list[Decision], response: Response, decide: Decide) -> Steps[list[Decision]]:
        """The new decisions after an approval, and none after a refusal."""
        # Deciding again uses the verification up, and meets any rule that came while the reviewer thought.
        return (yield from self._once(lambda: decide() if recorded(self.guard, decisions, response) else []))

    def _once(self, decide: Decide) -> Steps[list[Decision]]:
        return (yield from checkpointed(decide)) if self.verifier is ask_person else decide()


def _held(decisions: list[Decision]) -> set[tuple[str, str]]:
    return {rule.key for decision in decisions for rule in decision.rules if rule.action.stops}


def _unless_newly_stopped(allowed: Decision, first: list[Decision], now: list[Decision]) -> Decision:
    approved = _held(first) | {rule.key for rule in allowed.rules if _is_verified(rule)}
    latest = _pieces.strictest(now)
    stands = latest.enforced_action is not Action.BLOCK and _held(now) <= approved
    return allowed if stands else latest


def _is_verified(rule: Verdict) -> bool:
    return any(reason.code is ReasonCode.VERIFIED for reason in rule.reasons)


def rests_on_approval(decision: Decision) -> bool:
    return any(map(_is_verified, decision.rules))
