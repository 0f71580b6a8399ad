"""The doctor, backup and reindex commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.options import JsonOption, StoreOption, open_guard
from memguard.cli.output import console, error_console, print_json, safe
from memguard.cli.progress import progress_bar
from memguard.errors import InputError

if TYPE_CHECKING:
    from memguard import Health

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def doctor_command(
    store: StoreOption,
    vectors: Annotated[str | None, typer.Option(help='Also check this index: "chroma", or a server\'s URL.')] = None,
    as_json: JsonOption = False,
) -> None:
    """Check a store, its indexes and the models, and say what to do. Exits with 1 if a check fails."""
    from memguard import Check, Health, StoreError

    try:
        guard = open_guard(store, vectors=vectors)
    except StoreError as error:
        failed = Check(name="ledger", status="failed", detail=str(error))
        report = Health(ok=False, checks=(failed,), errors={}, actions={})
    else:
        with guard:
            report = guard.health(thorough=True, embedder=not guard.needs_embeddings)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        _print_health(report)
    raise typer.Exit(0 if report.ok else 1)


def backup_command(
    destination: Annotated[str, typer.Argument(help="A new or empty folder.")], store: StoreOption
) -> None:
    """Copy a store, also while it is in use. The copy is a store too."""
    with open_guard(store) as guard:
        guard.backup(destination)
    console.print(safe(f"Copied the store to {destination}. Later erasures will not reach this copy."), soft_wrap=True)


def reindex_command(
    store: StoreOption,
    embeddings: Annotated[str | None, typer.Option(help="Change to this embedder: a name or a folder.")] = None,
    preset: Annotated[str | None, typer.Option(help='Change to "default" or "multilingual".')] = None,
    vectors: Annotated[
        str | None, typer.Option(help='Keep only this index: "exact", "chroma", or a Chroma server\'s URL.')
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Embed and read every memory again, and rebuild the indexes from the ledger."""
    with open_guard(store, embeddings=embeddings, preset=preset, vectors=vectors) as guard:
        if embeddings is None and guard.needs_embeddings:
            raise InputError(
                "This store's vectors come from a Python object. Name a model with --embeddings, "
                "or open the store with that object and call `guard.reindex()`."
            )
        with progress_bar("Embedding") as progress:
            done = guard.reindex(progress)
    for address in done.abandoned:
        warning = f"Warning: {address} is out of reach and still holds vectors. Delete its data yourself."
        error_console.print(safe(warning), soft_wrap=True)
    if as_json:
        print_json(done.model_dump())
    else:
        rebuilt = "".join(f" Rebuilt the index at {address}." for address in done.indexes)
        console.print(safe(f"Memories embedded with {done.embedder}: {done.memories:,}.{rebuilt}"), soft_wrap=True)


def _print_health(report: Health) -> None:
    for one in report.checks:
        label = safe(f"{one.status:<7}", _STYLES[one.status])
        console.print(label, safe(f"{one.name:<8} {one.detail}"), soft_wrap=True)
    if report.store_bytes:
        actions = ", ".join(f"{action} {count:,}" for action, count in report.actions.items() if count)
        lines = (
            f"\nMemories: {report.memories:,}. Namespaces: {report.namespaces:,}. "
            f"Audit records: {report.audit_records:,}. Size: {report.store_bytes / 1e6:,.1f} MB.\n"
            f"Last 24 hours: {actions or 'no decisions'}; "
            f"about {report.audit_bytes_last_day / 1e6:,.1f} MB of audit records."
        )
        console.print(safe(lines), soft_wrap=True)
