"""`memguard rules`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.options import JsonOption, StoreOption
from memguard.cli.output import console, print_json, safe
from memguard.cli.oversight_options import counted, open_as_application
from memguard.errors import InputError

if TYPE_CHECKING:
    from memguard import Decision, UnderstoodRule


def rules_command(
    store: StoreOption,
    namespace: Annotated[
        str | None, typer.Option(help='Left out, all are listed, and a call is tried in "default".')
    ] = None,
    tool: Annotated[str | None, typer.Option("--try", metavar="TOOL", help="Try a call of this tool.")] = None,
    arguments: Annotated[str, typer.Option(metavar="JSON", help="With --try: the call's arguments.")] = "{}",
    role: Annotated[list[str] | None, typer.Option(help="With --try: a role that the caller has.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show each rule as it was understood, or try a tool call against them. Nothing is recorded."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        raise InputError("""--arguments must be a JSON object, such as '{"command": "git push"}'.""") from None
    with open_as_application(store) as guard:
        if tool is None:
            _list(guard.rules(namespace), as_json)
        else:
            _report(guard.audit.rehearse_call(tool, parsed, namespace=namespace, caller={"roles": role or ()}), as_json)


def _list(rules: list[UnderstoodRule], as_json: bool) -> None:
    if as_json:
        print_json([rule.model_dump(mode="json") for rule in rules])
        return
    for rule in rules:
        state = "suspended" if rule.suspended else "" if rule.state == "current" else rule.state
        place = " ".join(filter(None, [f"{rule.namespace}/{rule.rule_id}", rule.source, state]))
        console.print(safe(rule.action, "bold"), safe(place, "dim"), soft_wrap=True)
        lines = [
            " ".join(rule.text.split()),
            *(f"names: {name}" for name in rule.names),
            *(f"only if: {condition}" for condition in rule.conditions),
            *([f"applies when: {rule.applies_when}"] if rule.applies_when else []),
            *(["It may hang on a state that no call shows. Give it `applies_when`."] if rule.needs_facts else []),
        ]
        for line in lines:
            console.print(safe(f"  {line}"), soft_wrap=True)
    console.print(safe(f"{counted(len(rules), 'rule')}.", "bold"))


def _report(decision: Decision, as_json: bool) -> None:
    if as_json:
        print_json(decision.model_dump(mode="json"))
        return
    console.print(safe(decision.action, "bold"), safe(decision.notice.partition(" (decision")[0]), soft_wrap=True)
    for verdict in decision.rules:
        console.print(safe(f"  {verdict.memory_id}, {verdict.action}: {verdict.reasons[0]}"), soft_wrap=True)
    for reason in decision.dismissed:
        console.print(safe(f"  {reason.memory_id}, dismissed: {reason}"), soft_wrap=True)
