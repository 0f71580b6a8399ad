"""Fits text of any length to the gate's limits, so that a long or empty input neither fails nor goes unread."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from memguard import Decision, limits

_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_NO_WORDS = "(no text)"


def pieces(text: str, most: int) -> list[str]:
    """The non-blank parts of a text, each of at most `most` characters, cut at the widest break near the limit."""
    text = text.encode(errors="replace").decode()
    found, start = [], 0
    while len(text) - start > most:
        cuts = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, start + most // 2, start + most)) >= 0)
        end = next(cuts, start + most)
        found.append(text[start:end])
        start = end
    return [piece for piece in (*found, text[start:]) if piece.strip()]


def decide(request: str, gate: Callable[[str], Decision]) -> Decision:
    """Gates each part of a request, and gives the strictest decision."""
    if len(request) <= limits.REQUEST_CHARACTERS:
        return gate(request if request.strip() else _NO_WORDS)
    return strictest(map(gate, pieces(request, limits.REQUEST_CHARACTERS) or [_NO_WORDS]))


def strictest(decisions: Iterable[Decision]) -> Decision:
    """Of equals the last, since a question usually follows what is pasted."""
    return max(reversed(list(decisions)), key=lambda d: (d.enforced_action.precedence, d.action.precedence))
