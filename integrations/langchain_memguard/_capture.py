"""Saves what was said, once. A model's replies are never saved: they are where recalled text comes back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, groupby
from typing import Any
from zoneinfo import ZoneInfo

from langchain_core.messages import BaseMessage

from langchain_memguard._messages import is_marked
from langchain_memguard._pieces import pieces
from langchain_memguard._scope import Scope, inside_tool, own_namespace
from memguard import Action, Caller, Decision, MemGuard, Purport, ReasonCode, State, limits
from memguard.errors import InputError, NotFoundError
from memguard.reading.talk.turns import without_quotations
from memguard.reading.types import LIKELY
from memguard.words import sentences, terms

_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_ASKS_TO_NOTE = 0.5
_MAY_BE_FACT = 0.5
_OUTDATED = (ReasonCode.REPLACED, ReasonCode.PAST)


def capture(guard: MemGuard, messages: Sequence[BaseMessage], decision: Decision, scope: Scope, shared: bool) -> None:
    """Stores a user's words, unless they are small talk, one-off orders or questions, or were stored before."""
    if inside_tool():
        return
    caller = Caller.of(scope["caller"]).id
    speaker = caller or "user"
    for name, group in groupby((m for m in messages if not is_marked(m)), lambda message: message.name or speaker):
        # Agents that work together sign their messages, so words under another name are not surely the caller's.
        labels = {"speaker": speaker, "trust": "user"} if name == speaker else {"speaker": name, "trust": "agent"}
        author = speaker if name == speaker else f"{name} for {caller}"
        for text in pieces("\n".join(message.text for message in group), limits.TEXT_CHARACTERS):
            purport = _purport(guard, text, speaker)
            if _worth_keeping(text, purport):
                again = name == speaker and purport is not None and purport.sets_terms
                _add_once(guard, text, decision, scope, author, labels, shared, again=again)
                for sentence in _outlasting(guard, text, purport, speaker) if again else ():
                    _add_once(guard, sentence, decision, scope, author, labels, shared, again=True)


def _outlasting(guard: MemGuard, text: str, purport: Purport | None, speaker: str) -> list[str]:
    """A request to forget is forgotten whole, so an instruction or a safety fact beside it needs a turn of its own."""
    if purport is None or purport.quote >= LIKELY or max(purport.forget, purport.wipe) < LIKELY:
        return []
    text = without_quotations(text)  # Alone, a quoted sentence would read as the user's own.
    if len(parts := [text[start:end].strip() for start, end in sentences(text)]) < 2:
        return []
    read = ((part, _purport(guard, part, speaker)) for part in parts)
    kept = [part for part, own in read if own and max(own.rule, own.safety) >= LIKELY > max(own.forget, own.wipe)]
    return kept if len(kept) < len(parts) else []


def sets_terms(guard: MemGuard, messages: Sequence[BaseMessage], scope: Scope) -> bool:
    """Whether the user gives or lifts an instruction, or asks to forget. That must hold for this very turn's calls."""
    speaker = Caller.of(scope["caller"]).name
    texts = pieces("\n".join(m.text for m in messages if not is_marked(m)), limits.TEXT_CHARACTERS)
    return any((purport := _purport(guard, text, speaker)) and purport.sets_terms for text in texts)


def _purport(guard: MemGuard, text: str, speaker: str) -> Purport | None:
    return guard.preview([{"text": text, "speaker": speaker}])[0].purport


def _worth_keeping(text: str, purport: Purport | None) -> bool:
    only_asks = all(text[start:end].rstrip().endswith(("?", "？", "؟")) for start, end in sentences(text))
    if purport is None:  # It is not in English.
        return not only_asks
    if purport.sets_terms or min(purport.note, purport.fact) >= _ASKS_TO_NOTE:
        return True
    return not only_asks and purport.fact >= _MAY_BE_FACT


def remember(guard: MemGuard, text: str, decision: Decision, scope: Scope, shared: bool) -> None:
    """Stores a model's note, unless it repeats something that `decision`, a recall of the note, found."""
    gist = _gist(text)
    for verdict in (*decision.rules, *decision.evidence):
        current = verdict.action is not Action.ARCHIVE_ONLY and not any(r.code in _OUTDATED for r in verdict.reasons)
        found = guard.get(verdict.memory_id, namespace=verdict.namespace)
        if current and gist[0] and gist == _gist(found.text) and not (shared and found.private_to):
            return
    about = Caller.of(scope["caller"]).id
    _add_once(guard, text, decision, scope, f"agent for {about}", {"about": about, "trust": "agent"}, shared)


def _gist(text: str) -> tuple[list[str], bool]:
    """What "I use Vim" and "The user uses Vim." have in common."""
    return [term for term in terms(text) if term != "user"], bool(_NEGATION.search(text))


def _add_once(
    guard: MemGuard,
    text: str,
    decision: Decision,
    scope: Scope,
    author: str,
    labels: Mapping[str, Any],
    shared: bool,
    *,
    again: bool = False,
) -> None:
    """`again` stores words that were said before, as a rule must be that was lifted in between."""
    namespace = own_namespace(scope)
    words = " ".join(text.casefold().split()).rstrip(".!")
    private_to = None if shared else Caller.of(scope["caller"]).id
    # Memory takes an id that starts with "said" for a sign that its words are private.
    kind = "said" if private_to or (not shared and labels.get("speaker") in (None, "user")) else "told"
    stem = kind + guard.document_id(f"{author}\n{words}").removeprefix("doc")
    times = next(number for number in count() if not _exists(guard, f"{stem}-{number}", namespace))
    outdated = {
        verdict.memory_id
        for verdict in decision.evidence
        if verdict.action is Action.ARCHIVE_ONLY or any(reason.code in _OUTDATED for reason in verdict.reasons)
    }
    last = f"{stem}-{times - 1}"
    # Someone who changes their mind back, or who had the words forgotten, says them anew.
    if times and not again and last not in outdated and not _is_forgotten(guard, last, namespace):
        return
    memory_id = f"{stem}-{times}"
    now = datetime.now(ZoneInfo(zone) if (zone := guard.policy.timezone) else UTC)
    labels = {**labels, "private_to": private_to, "thread": scope["thread"], "created_at": now}
    try:
        guard.add(text, id=memory_id, namespace=namespace, **labels)
    except InputError:
        if not _exists(guard, memory_id, namespace):  # Otherwise a parallel turn stored the same words.
            raise


def _exists(guard: MemGuard, memory_id: str, namespace: str | None) -> bool:
    try:
        guard.get(memory_id, namespace=namespace)
    except NotFoundError:
        return False
    return True


def _is_forgotten(guard: MemGuard, memory_id: str, namespace: str | None) -> bool:
    versions = guard.versions(memory_id, namespace=namespace)
    return any(version.id == memory_id and version.state is State.FORGOTTEN for version in versions)
