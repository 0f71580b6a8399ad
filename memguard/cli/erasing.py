"""The erase, retract and history commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.options import JsonOption, NamespaceOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe
from memguard.errors import InputError

if TYPE_CHECKING:
    from memguard import Receipt

_MOST_LISTED = 20
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="The memory's id.")]


def erase_command(
    store: StoreOption,
    memory_id: Annotated[str | None, typer.Argument(metavar="ID", help="One memory, erased at once.")] = None,
    namespace: Annotated[
        str | None, typer.Option(help='Left out, it is "default" for an id, and every namespace for a person.')
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that --namespace holds.")] = False,
    caller: Annotated[str | None, typer.Option(help="What this caller asked, said or is the subject of.")] = None,
    speaker: Annotated[str | None, typer.Option(help="What this person said or is the subject of.")] = None,
    matching: Annotated[str | None, typer.Option(help="Whatever holds these words.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase a person or a namespace, and not only preview.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a memory, a namespace or a person for good."""
    person = any(value is not None for value in (caller, speaker, matching))
    if (memory_id is not None) + everything + person != 1:
        raise InputError("Give one of: a memory's id; --all with --namespace; or --caller, --speaker or --matching.")
    if everything and namespace is None:
        raise InputError("--all needs --namespace.")
    with open_guard(store) as guard:
        if memory_id is not None:
            receipt = guard.erase(memory_id, namespace=namespace)
        elif everything:
            receipt = guard.erase_namespace(str(namespace), confirm=yes)
        else:
            receipt = guard.erase_person(
                caller=caller, speaker=speaker, matching=matching, namespace=namespace, confirm=yes
            )
    if as_json:
        print_json(receipt.model_dump(mode="json"))
    else:
        _print_receipt(receipt)


def retract_command(
    memory_id: IdArgument,
    store: StoreOption,
    namespace: NamespaceOption = None,
    reason: Annotated[str | None, typer.Option(help="Why, for the ledger.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Record that a memory was never true. Its text is kept, and never recalled."""
    with open_guard(store) as guard:
        guard.retract(memory_id, namespace=namespace, reason=reason)
    if as_json:
        print_json({"id": memory_id, "retracted": True})
    else:
        console.print(safe(f"Retracted {memory_id}. Its text is kept; `memguard erase` removes it."))


def history_command(
    memory_id: IdArgument, store: StoreOption, namespace: NamespaceOption = None, as_json: JsonOption = False
) -> None:
    """Show a memory's chain of replacements, oldest first and unmasked."""
    with open_guard(store) as guard:
        versions = guard.versions(memory_id, namespace=namespace)
    for version in versions:
        if as_json:
            fields = version.model_dump(include={"state", "inferred", "speaker", "text"})
            print_json({"id": version.id, "time": version.time.isoformat(), **fields})
            continue
        how = ", read as a change" if version.inferred else ""
        console.print(safe(f"{version.time:%Y-%m-%d} {version.id} ({version.state}{how})", "bold"))
        said = f"{version.speaker}: {version.text}" if version.speaker else version.text
        console.print(safe("  " + said.replace("\n", "\n  ")), soft_wrap=True)


def _print_receipt(receipt: Receipt) -> None:
    console.print(
        f"{'Erased' if receipt.erased else 'Would erase'}: memories {receipt.memories:,}, "
        f"audit records {receipt.audit_records:,}, other events {receipt.other_events:,}."
    )
    for namespace, ids in receipt.memory_ids.items():
        more = f" and {len(ids) - _MOST_LISTED:,} more" if len(ids) > _MOST_LISTED else ""
        console.print(safe(f"  {namespace}: {', '.join(ids[:_MOST_LISTED])}{more}"))
    if not receipt.erased:
        console.print("Nothing was changed. Add --yes to erase.")
        return
    console.print("Erasure cannot reach:")
    for place in receipt.not_reached:
        console.print(f"  {place}", soft_wrap=True)
