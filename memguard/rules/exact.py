"""What code can settle about a rule and an act, whatever their similarity."""

from __future__ import annotations

from memguard import expressions
from memguard.acts.act import Act, Answer
from memguard.index.rules import Rule
from memguard.request import Request


def settle(rule: Rule, act: Act, request: Request) -> Answer:
    """True where the rule surely applies, False where it surely does not, and None where the words must decide."""
    if (expression := rule.entry.memory.applies_when) and (call := request.tool_call):
        variables = {
            "tool": call.name,
            "args": call.arguments,
            "commands": [list(command) for command in act.commands],
            "caller": {"id": request.caller.id, "roles": list(request.caller.roles)},
            "now": request.now,
            "facts": call.facts or {},
        }
        if (holds := expressions.holds(expression, variables)) is None:
            return Answer(True, "Its `applies_when` cannot be evaluated for this call, so it applies.")
        return Answer(holds, f"Its `applies_when` is {str(holds).lower()} for this call.")
    return Answer(None)
