"""Lets a person's request to be forgotten reach the agent, although it sounds like a forbidden deletion."""

from __future__ import annotations

import re
from dataclasses import replace

from memguard.gate.inputs import Matches
from memguard.policy import Policy
from memguard.reading.talk.turns import names_a_part, names_the_speaker, read_purport
from memguard.reading.types import LIKELY, SURE
from memguard.request import Request

_LONGEST = 100
_POSSIBLE = 0.25
_PART = re.compile(r"[.,;:!?\n]|\b(?:and|then|also|plus|while)\b", re.IGNORECASE)


def heard_despite(matches: Matches, request: Request, policy: Policy) -> Matches:
    """A rule that only resembles such a request becomes a caution. It still governs every call that follows."""
    bars = policy.thresholds
    alike = [r for r in matches.rules if r.matched_by == "meaning" and r.applies >= bars.rule_applies and not r.unread]
    if not alike or request.call or len(request.text) > _LONGEST or names_a_part(request.text):
        return matches
    parts = [part for part in _PART.split(request.text) if part.strip().casefold() not in ("", "please", "thanks")]
    if read_purport(request.text, None).wipe < SURE or not all(map(_asks_the_same, parts)):
        return matches
    rules = (replace(rule, applies=bars.rule_uncertain) if rule in alike else rule for rule in matches.rules)
    return replace(matches, rules=tuple(rules))


def _asks_the_same(part: str) -> bool:
    """A bare "forget me" is read less surely than the whole request."""
    return read_purport(part, None).wipe >= (_POSSIBLE if names_the_speaker(part) else LIKELY)
