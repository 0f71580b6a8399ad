"""`memguard sync`."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from memguard.cli.importing import print_overrules
from memguard.cli.options import JsonOption, NamespaceOption, PolicyOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe
from memguard.cli.progress import progress_bar
from memguard.errors import InputError


def sync_command(
    folder: Annotated[Path, typer.Argument(help="Chroma's persist directory.")],
    store: StoreOption,
    collection: Annotated[str, typer.Option(help="Which collection.")] = "langchain",
    owner: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Metadata of the documents that may state rules. All must match."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every document may state rules.")] = False,
    label: Annotated[
        list[str] | None, typer.Option("--map", metavar="THEIRS=OURS", help="Use metadata as a label. Repeatable.")
    ] = None,
    namespace: NamespaceOption = None,
    name: Annotated[str | None, typer.Option(help="The source's name, if its folder may move.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the changes; store nothing.")] = False,
    policy: PolicyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Keep the rules of a Chroma collection in the store, following edits and deletions.

    The collection is only read.
    """
    from langchain_core.documents import Document

    from langchain_memguard._labels import Labeller
    from langchain_memguard._sync import source_name, sync_rules
    from memguard import MemGuard
    from memguard.importing.chroma import parse_chroma

    if bool(owner) == everything:
        raise InputError("Say which documents may state rules: either --owner doc_type=handbook, or --all.")
    wanted, labels = _pairs(owner, "--owner"), _pairs(label, "--map")

    def owns(document: Document) -> bool:
        return all(key in document.metadata and _is(document.metadata[key], value) for key, value in wanted.items())

    Labeller(labels, owns)  # Checked, like the collection, before a store is created.
    rows = [row.fields for row in parse_chroma(folder.expanduser(), collection, {}).rows]
    documents = [Document(row["page_content"], id=row["id"], metadata=row["metadata"] or {}) for row in rows]
    only_looks = dry_run and not MemGuard.exists(store)
    with (
        MemGuard(policy=policy) if only_looks else open_guard(store, create=True, policy=policy) as guard,
        progress_bar("Reading") as progress,
    ):
        report = sync_rules(
            guard,
            documents,
            owner=owns,
            labels=labels,
            namespace=namespace,
            name=name or source_name(folder.parent if folder.is_file() else folder, collection),
            dry_run=dry_run,
            progress=progress,
        )
    if as_json:
        print_json(asdict(report))
        return
    changes = f"{report.added} added, {report.changed} changed, {report.removed} removed, {report.unchanged} unchanged"
    console.print(safe(f"Documents: {report.documents}, of which the owner's: {report.owned}."))
    console.print(safe(f"Rules: {changes}.", "bold"))
    print_overrules(report.overrules_kept, report.overrules_ended)
    if report.erased:
        console.print(safe(f"Skipped (erased from this store): {report.erased}"))
    if dry_run:
        console.print(safe("This was a dry run: nothing was stored."))


def _pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or []:
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value or key in pairs:
            raise InputError(f"{option} {text!r} must be KEY=VALUE, and name each key once.")
        pairs[key] = value
    return pairs


def _is(value: object, typed: str) -> bool:
    """A command line has only text, and metadata may be a number or a flag."""
    return typed in (str(value), json.dumps(value, default=str))
