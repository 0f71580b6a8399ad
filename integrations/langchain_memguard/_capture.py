"""Saves what was said, once. A model's replies are never saved: they are where recalled text comes back."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from itertools import count

from langchain_memguard._pieces import pieces
from langchain_memguard._scope import Scope, own_namespace
from memguard import Action, Caller, Decision, MemGuard, ReasonCode, limits
from memguard.errors import InputError, NotFoundError
from memguard.words import sentences, terms

_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_OUTDATED = (ReasonCode.REPLACED, ReasonCode.PAST)


def capture(guard: MemGuard, said: str, decision: Decision, scope: Scope) -> None:
    """Stores a user's words, unless they are only questions or were stored before."""
    speaker = Caller.of(scope["caller"]).id or "user"
    for text in pieces(said, limits.TEXT_CHARACTERS):
        if not all(text[start:end].rstrip().endswith(("?", "？", "؟")) for start, end in sentences(text)):
            _add_once(guard, text, decision, scope, speaker, {"speaker": speaker, "trust": "user"})


def remember(guard: MemGuard, text: str, decision: Decision, scope: Scope) -> None:
    """Stores a model's note, unless it repeats something that `decision`, a recall of the note, found."""
    gist = _gist(text)
    for verdict in (*decision.rules, *decision.evidence):
        current = verdict.action is not Action.ARCHIVE_ONLY and not any(r.code in _OUTDATED for r in verdict.reasons)
        if current and gist[0] and gist == _gist(guard.get(verdict.memory_id, namespace=verdict.namespace).text):
            return
    about = Caller.of(scope["caller"]).id
    _add_once(guard, text, decision, scope, f"agent for {about}", {"about": about, "trust": "agent"})


def _gist(text: str) -> tuple[list[str], bool]:
    """What "I use Vim" and "The user uses Vim." have in common."""
    return [term for term in terms(text) if term != "user"], bool(_NEGATION.search(text))


def _add_once(
    guard: MemGuard, text: str, decision: Decision, scope: Scope, author: str, labels: dict[str, str | None]
) -> None:
    namespace = own_namespace(scope)
    words = " ".join(text.casefold().split()).rstrip(".!")
    stem = "said" + guard.document_id(f"{author}\n{words}").removeprefix("doc")
    times = next(number for number in count() if not _exists(guard, f"{stem}-{number}", namespace))
    outdated = {
        verdict.memory_id
        for verdict in decision.evidence
        if verdict.action is Action.ARCHIVE_ONLY or any(reason.code in _OUTDATED for reason in verdict.reasons)
    }
    if times and f"{stem}-{times - 1}" not in outdated:  # Someone who changes their mind back says it anew.
        return
    memory_id = f"{stem}-{times}"
    try:
        guard.add(
            text, id=memory_id, namespace=namespace, thread=scope["thread"], created_at=datetime.now(UTC), **labels
        )
    except InputError:
        if not _exists(guard, memory_id, namespace):  # Otherwise a parallel turn stored the same words.
            raise


def _exists(guard: MemGuard, memory_id: str, namespace: str | None) -> bool:
    try:
        guard.get(memory_id, namespace=namespace)
    except NotFoundError:
        return False
    return True
