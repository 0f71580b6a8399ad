"""`memguard audit report`."""

from __future__ import annotations

import os
import shlex
from typing import TYPE_CHECKING, Annotated, cast

import typer

from memguard.cli.audit import ByName, ByTime, audit_commands
from memguard.cli.audit_report import one_line
from memguard.cli.options import JsonOption, StoreOption, open_guard
from memguard.cli.output import action_label, console, error_console, print_json, safe
from memguard.cli.oversight_options import counted

if TYPE_CHECKING:
    from memguard import Filters, Report, ReportedCause, Tally

_TITLES = {"rule": "A rule", "value": "A value", "doubt": "A doubt", "label": "A label", "unread": "Unread text"}


@audit_commands.command("report")
def _report(
    store: StoreOption,
    namespace: ByName = None,
    caller: ByName = None,
    since: ByTime = None,
    until: ByTime = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many of the latest decisions.")] = 2_000,
    top: Annotated[int, typer.Option(min=1, help="How many causes to print. --json has them all.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """Say what enforcement would stop, by the rule or value that does it, and how to put each right."""
    filters = {"namespace": namespace, "caller": caller, "since": since, "until": until}
    with open_guard(store) as guard, error_console.status("Reading the log"):
        result = guard.audit.report(limit=limit, **cast("Filters", guard.audit.typed_filters(filters)))
    if as_json:
        print_json(result.model_dump(mode="json"))
    elif result.turns.total or result.calls.total:
        _print_summary(result)
        for number, cause in enumerate(result.causes[:top], start=1):
            _print_cause(number, cause, store)
        if more := len(result.causes[top:]):
            console.print(f"\nAnd {counted(more, 'smaller cause')}; raise --top to see them.")
    else:
        console.print("No decision matches, so nothing is known yet. Send some requests through the guard first.")


def _print_summary(result: Report) -> None:
    verb = "would be" if result.observed else "are"
    for noun, tally in (("turn", result.turns), ("tool call", result.calls)):
        if tally.total:
            stopped = f"Of {counted(tally.total, noun)}, {_share(tally.stopped, tally)} {verb} stopped."
            rest = f"Cautioned: {_share(tally.cautioned, tally)}."
            rest += f" Answered with a mask: {_share(tally.masked, tally)}." if tally is result.turns else ""
            console.print(safe(stopped, "bold"), rest, soft_wrap=True)
    if result.corrected:
        console.print(f"Your corrections have eased {counted(result.corrected, 'decision')}, as these figures show.")
    if result.left_out:
        console.print(f"Not counted: {result.left_out:,} that came before --limit, or whose content is gone.")


def _share(count: int, tally: Tally) -> str:
    return f"{count:,} ({count / tally.total:.1%})"


def _print_cause(number: int, cause: ReportedCause, store: str) -> None:
    counts = {"stops": cause.stopped, "cautions on": cause.cautioned, "is masked in": cause.masked}
    cost = ", ".join(f"{what} {count:,}" for what, count in counts.items() if count)
    title = f"\n{number}. {_TITLES[cause.kind]} in {one_line(cause.source or cause.memory_id)} {cost}"
    console.print(safe(f"{title} (", "bold") + action_label(cause.action) + safe(")", "bold"), soft_wrap=True)
    for line in filter(None, (cause.text and f"“{' '.join(cause.text.split())}”", cause.why)):
        console.print(safe(f"   {line}"), soft_wrap=True)
    for example in cause.examples:
        console.print(safe(f"   {example.id}", "dim"), safe(one_line(example.request)), soft_wrap=True)
    for remedy in cause.remedies:
        console.print(safe(f"   {remedy.advice}", "dim"), soft_wrap=True)
        if remedy.command:
            console.print(safe(f"     {remedy.command}{_store_option(store)} --by NAME --reason WHY"), soft_wrap=True)


def _store_option(store: str) -> str:
    if store == os.environ.get("MEMGUARD_STORE"):
        return ""
    return " --store URL" if "://" in store else f" --store {shlex.quote(store)}"  # A URL may hold a password.
