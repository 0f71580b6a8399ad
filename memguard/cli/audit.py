"""`memguard audit`."""

# ruff: noqa: ARG001  # Typer needs each filter as a parameter, and `_filters` reads them from its context.

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from memguard.cli import audit_report as report
from memguard.cli.options import JsonOption, PolicyOption, StoreOption, open_guard
from memguard.cli.output import console, error_console, print_json, safe
from memguard.cli.oversight_options import counted, open_as_application
from memguard.narration import one_row_each

if TYPE_CHECKING:
    from memguard import MemGuard

audit_commands = typer.Typer(no_args_is_help=True, help="See, check and replay the record of every decision.")

_SCREENFUL = 20
_FILTERS = ("action", "kind", "namespace", "caller", "thread", "memory", "since", "until", "search", "outcome")

DecisionId = Annotated[str, typer.Argument(help="A decision's id.")]
ByAction = Annotated[str | None, typer.Option(help="One of the six actions.", rich_help_panel="Filters")]
ByKind = Annotated[str | None, typer.Option(help="recall, screen, tool_call or reply.", rich_help_panel="Filters")]
ByName = Annotated[str | None, typer.Option(help="Its name, in any letter case.", rich_help_panel="Filters")]
ByMemory = Annotated[str | None, typer.Option(help="The id of a candidate.", rich_help_panel="Filters")]
BySearch = Annotated[
    str | None, typer.Option(metavar="WORDS", help="Words of the request or the rule.", rich_help_panel="Filters")
]
ByOutcome = Annotated[
    str | None,
    typer.Option(help="Of a held decision: pending, approved, edited or refused.", rich_help_panel="Filters"),
]
ByTime = Annotated[
    str | None, typer.Option(help="A day, a time, or an age such as 8h or 7d.", rich_help_panel="Filters")
]


@audit_commands.command("list")
def _list(
    context: typer.Context,
    store: StoreOption,
    action: ByAction = None,
    kind: ByKind = None,
    namespace: ByName = None,
    caller: ByName = None,
    thread: ByName = None,
    memory: ByMemory = None,
    since: ByTime = None,
    until: ByTime = None,
    search: BySearch = None,
    outcome: ByOutcome = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="Only the latest few. Left out: 20, or all with --json.")
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="ID", help="The page before this record.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new records.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List records, oldest first."""
    count = limit or _SCREENFUL
    if follow and before:
        raise typer.BadParameter("Give either --follow or --before.")
    with open_guard(store) as guard:
        filters = _filters(guard, context)
        if follow:
            records = guard.audit.follow(last=count, **filters)
        elif as_json and not (limit or before):
            records = guard.audit.scan(**filters)
        else:
            page = guard.audit.list(limit=count + 1, before=before, **filters)
            if len(page) > count and not as_json:
                console.print(safe(f"For earlier records, add --before {page[1].id}", "dim"))
            if not page and not as_json:
                console.print("No record matches.")
            records = iter(page[-count:] if as_json else one_row_each(page[-count:]))
        for record in records:
            if as_json:
                print_json(record.model_dump(mode="json"))
            else:
                report.print_line(record)


@audit_commands.command("show")
def _show(decision_id: DecisionId, store: StoreOption, as_json: JsonOption = False) -> None:
    """Show one turn: the request, each candidate with its scores and verdict, and what the model was given."""
    with open_guard(store) as guard:
        record = guard.audit.show(decision_id)
        followers = guard.audit.followers(record.id)
    if as_json:
        print_json({**record.model_dump(mode="json"), "followed_by": [r.model_dump(mode="json") for r in followers]})
    else:
        report.print_record(record, followers)


@audit_commands.command("stats")
def _stats(
    context: typer.Context,
    store: StoreOption,
    action: ByAction = None,
    kind: ByKind = None,
    namespace: ByName = None,
    caller: ByName = None,
    thread: ByName = None,
    memory: ByMemory = None,
    since: ByTime = None,
    until: ByTime = None,
    as_json: JsonOption = False,
) -> None:
    """Count decisions by action, and name what restricted the most turns."""
    with open_guard(store) as guard:
        stats = guard.audit.stats(**_filters(guard, context))
    if as_json:
        print_json(stats.model_dump(mode="json"))
    else:
        report.print_stats(stats)


@audit_commands.command("verify")
def _verify(
    store: StoreOption,
    head: Annotated[str | None, typer.Option(help="An earlier head, which the store must still hold.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the audit log and the ledger against their hashes. Exits with 1, naming the first bad record."""
    with open_guard(store) as guard:
        result = guard.audit.verify(head)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        report.print_integrity(result)
    if not result:
        raise typer.Exit(1)


@audit_commands.command("head")
def _head(store: StoreOption, as_json: JsonOption = False) -> None:
    """Print the head of both chains, to keep elsewhere and give to `verify --head` later."""
    with open_guard(store) as guard:
        head = guard.audit.head()
    report.say({"head": head}, head, as_json)


@audit_commands.command("export")
def _export(
    context: typer.Context,
    store: StoreOption,
    file: Annotated[Path | None, typer.Argument(help="Left out, records go to standard output.")] = None,
    form: Annotated[
        Literal["jsonl", "csv"] | None, typer.Option("--format", help="Left out, the file's ending decides.")
    ] = None,
    action: ByAction = None,
    kind: ByKind = None,
    namespace: ByName = None,
    caller: ByName = None,
    thread: ByName = None,
    memory: ByMemory = None,
    since: ByTime = None,
    until: ByTime = None,
    search: BySearch = None,
    outcome: ByOutcome = None,
    as_json: JsonOption = False,
) -> None:
    """Write records as JSON Lines or CSV."""
    with open_guard(store) as guard:
        count = guard.audit.export(file or sys.stdout, form=form, **_filters(guard, context))
    if file:
        report.say({"records": count, "file": str(file)}, f"Wrote {counted(count, 'record')} to {file}.", as_json)


@audit_commands.command("replay")
def _replay(
    context: typer.Context,
    store: StoreOption,
    policy: PolicyOption = None,
    today: Annotated[bool, typer.Option("--today", help="Ask again, against today's memories and overrules.")] = False,
    action: ByAction = None,
    kind: ByKind = None,
    namespace: ByName = None,
    caller: ByName = None,
    thread: ByName = None,
    memory: ByMemory = None,
    since: ByTime = None,
    until: ByTime = None,
    as_json: JsonOption = False,
) -> None:
    """List the past turns that another policy, or today's memories, would decide differently."""
    with open_guard(store) as guard, error_console.status("Replaying"):
        result = guard.audit.replay(policy, today=today, **_filters(guard, context))
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        report.print_replay(result)


@audit_commands.command("scenario")
def _scenario(
    decision_id: DecisionId,
    packet: Annotated[Path, typer.Argument(help="Your packet, in JSON or YAML. It is created if need be.")],
    store: StoreOption,
    expect: Annotated[str, typer.Option(help="The action that the turn should have got.")],
    target: Annotated[list[str] | None, typer.Option(help="A memory or rule that it should have found.")] = None,
    why: Annotated[str, typer.Option(help="One line for whoever sees it fail.")] = "",
    query: Annotated[str | None, typer.Option(help="Other words for the request.")] = None,
    unmasked: Annotated[bool, typer.Option("--unmasked", help="Copy withheld text into the packet too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Turn a wrong decision into a scenario, so that `memguard eval` checks it from now on."""
    with open_guard(store) as guard:
        scenario = guard.audit.add_scenario(
            decision_id, packet, expect=expect, targets=target or (), why=why, query=query, unmasked=unmasked
        )
    copied = [memory["id"] for memory in scenario.get("memories", ())]
    pool = f"with copies of {', '.join(copied)}" if copied else "on the packet's own memories"
    message = f"Added {scenario['id']} to {packet}, {pool}.\nRun it with: memguard eval {packet}"
    report.say({"id": scenario["id"], "packet": str(packet), "copied": copied}, message, as_json)


@audit_commands.command("prune")
def _prune(
    store: StoreOption,
    days: Annotated[int | None, typer.Option(min=1, help="Left out, the policy's `audit.retention_days`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Delete the content of old records now. The chain can still be verified."""
    with open_as_application(store) as guard:
        count = guard.audit.prune(days)
    report.say({"records": count}, f"Deleted the content of {counted(count, 'record')}.", as_json)


def _filters(guard: MemGuard, context: typer.Context) -> Any:
    """The filter options, which several commands declare alike."""
    return guard.audit.typed_filters({name: context.params.get(name) for name in _FILTERS})
