"""Joins a published policy with an application's own: what the application set, publishing cannot loosen."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from memguard.memory import Action, strictest
from memguard.policy import Policy


def _either(ours: Any, theirs: Any) -> list[str]:
    return list(dict.fromkeys([*theirs, *ours]))


_STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    "mode": lambda ours, theirs: "enforce" if "enforce" in (ours, theirs) else "observe",
    "action": lambda ours, theirs: str(strictest(map(Action, (ours, theirs)))),
    "open_to_roles": lambda ours, theirs: [role for role in theirs if role in ours],
    **dict.fromkeys(("actions", "rules", "namespaces"), _either),
    **dict.fromkeys(("open_to_subject", "open_to_anonymous"), min),
    **dict.fromkeys(("rule_applies", "rule_uncertain", "evidence_answers", "verification_seconds"), min),
    **dict.fromkeys(("silent_block", "require_namespace"), max),
}


def stricter(published: Policy, own: Policy) -> Policy:
    return Policy.model_validate(_joined(published.model_dump(), own.model_dump(exclude_unset=True)))


def _joined(published: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    joined = dict(published)
    for name, value in own.items():
        if isinstance(value, dict):
            joined[name] = _joined(published[name], value)
        elif name in _STRICTER:
            joined[name] = _STRICTER[name](value, published[name])
    return joined
