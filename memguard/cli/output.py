"""Prints for the terminal. Users' text is never read as markup or as control codes."""

from __future__ import annotations

import json
import re
import sys
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from memguard import Decision

console = Console(markup=False, highlight=False, emoji=False)
error_console = Console(stderr=True, markup=False, highlight=False, emoji=False)

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    "answer": "green",
    "answer_context": "cyan",
    "archive_only": "blue",
    "warn": "yellow",
    "verify_first": "magenta",
    "block": "red",
}


def safe(text: object, style: str = "") -> Text:
    """Text with control characters written out as escapes."""
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text)), style=style)


def action_label(action: str) -> Text:
    return safe(action, f"bold {_COLOURS.get(action, '')}")


def print_json(value: Any) -> None:
    """One line of JSON, in ASCII so that no control character reaches a terminal."""
    sys.stdout.write(json.dumps(value, default=str) + "\n")
    sys.stdout.flush()


def print_decision(decision: Decision) -> None:
    observed = "" if decision.enforced else " (observed, not enforced)"
    console.print(action_label(decision.action), safe(f"{observed} decision {decision.id}", "dim"))
    for kind, verdicts in (("rule", decision.rules), ("memory", decision.evidence)):
        for verdict in verdicts:
            console.print(safe(f"  {kind} {verdict.memory_id}:"), action_label(verdict.action))
            for reason in verdict.reasons:
                console.print(safe(f"    {reason}", "dim"))
    console.print(safe("\nThe model sees:", "bold"))
    console.print(safe(decision.context or "(nothing: no memory speaks to this)"), soft_wrap=True)
