"""`memguard import`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from memguard.cli.audit_report import one_line
from memguard.cli.options import JsonOption, NamespaceOption, PolicyOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe
from memguard.cli.progress import progress_bar
from memguard.errors import InputError

if TYPE_CHECKING:
    from memguard import MemGuard
    from memguard.importing.loading import Edit, Notable, Summary

_LISTED = 20
_RESTORED = {
    "retract": "Retractions",
    "outdated": "Replaced by an erased memory",
    "overrule": "Overrules",
    "policy": "Policies published, for the whole store",
}


def import_command(
    files: Annotated[
        list[Path], typer.Argument(help="Files or folders of memories, a Chroma folder or a LangGraph SQLite store.")
    ],
    store: StoreOption,
    namespace: NamespaceOption = None,
    private_to: Annotated[
        str | None, typer.Option(metavar="CALLER", help="The one caller who may recall these memories.")
    ] = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also replace what was edited, and retire what is gone.")
    ] = False,
    name: Annotated[
        str | None, typer.Option(help="What to know the folder or file by, if its path may change.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Leave out these files of a folder. Repeatable.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and summarise; store nothing.")] = False,
    file_format: Annotated[
        Literal["json", "jsonl", "csv", "tsv", "yaml", "markdown", "text", "letta", "chroma"] | None,
        typer.Option(
            "--format", metavar="FORMAT", help="json, jsonl, csv, tsv, yaml, markdown, text, letta or chroma."
        ),
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option("--map", metavar="THEIRS=OURS", help="Rename a field. Repeatable.")
    ] = None,
    trust: Annotated[
        Literal["owner", "user", "agent", "tool"] | None,
        typer.Option(help="The most that any record is trusted. Use tool for text that others wrote."),
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="How to read 01/02/2024.")] = None,
    encoding: Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")] = None,
    collection: Annotated[str | None, typer.Option(help="Which Chroma collection.")] = None,
    include_erased: Annotated[
        bool, typer.Option("--include-erased", help="Also add records that were erased.")
    ] = False,
    max_mb: Annotated[int, typer.Option(min=1, help="The largest file to read.")] = 50,
    policy: PolicyOption = None,
    preset: Annotated[
        Literal["default", "multilingual"] | None, typer.Option(help="The models of a new store.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Import notes, tables, JSON, YAML, chat transcripts, another program's memories or an export.

    It reads the files of ChatGPT, mem0, Letta, Cursor, the MCP memory server, Chroma and LangGraph.
    All is imported or nothing, and a second run adds nothing.
    """
    from memguard import MemGuard
    from memguard.importing import ReadOptions, import_contents, read_file, read_folder

    options = ReadOptions(
        format=file_format,
        encoding=encoding,
        date_order=date_order,
        rename=dict(map(_renaming, rename or [])),
        namespace=namespace,
        private_to=private_to,
        trust=trust,
        collection=collection,
        max_mb=max_mb,
    )
    # Before the store is opened, so that a bad file leaves no empty store behind.
    with progress_bar("Reading files") as progress:
        contents = [
            read_folder(path, options, exclude=exclude or (), progress=progress)
            if path.is_dir()
            else read_file(path, options)
            for path in files
        ]
    preset = preset or next((c.history.preset for c in contents if c.history and not MemGuard.exists(store)), None)
    with progress_bar("Importing") as progress, _guard(store, dry_run, policy, preset) as guard:
        summary = import_contents(
            guard, contents, sync=sync, name=name, dry_run=dry_run, include_erased=include_erased, progress=progress
        )
    if as_json:
        print_json(asdict(summary))
    else:
        _print(summary, sync=sync)


def _renaming(text: str) -> tuple[str, str]:
    theirs, _, ours = (part.strip() for part in text.rpartition("="))
    if not theirs or not ours:
        raise InputError(f"--map {text!r} must be THEIRS=OURS, such as --map note=text.")
    return theirs, ours


def _guard(
    store: str, dry_run: bool, policy: str | None, preset: Literal["default", "multilingual"] | None
) -> MemGuard:
    from memguard import MemGuard

    if dry_run and not MemGuard.exists(store):
        return MemGuard(policy=policy, preset=preset)
    return open_guard(store, create=True, policy=policy, preset=preset)


def _print(summary: Summary, *, sync: bool) -> None:
    from memguard.memory import DEFAULT_NAMESPACE

    verb = "Would add" if summary.dry_run else "Added"
    noun = "memory" if summary.added == 1 else "memories"
    others = f", {'replace' if summary.dry_run else 'replaced'} {summary.changed}" if sync else ""
    others += f" and {'retire' if summary.dry_run else 'retired'} {summary.retired}" if sync else ""
    console.print(
        safe(f"{verb} {summary.added} {noun}{others}; {summary.already_stored} already in the store.", "bold")
    )
    if summary.already_stored or summary.changed or summary.retired:  # A first sync would list every line.
        _print_changes(summary.changes, everything=summary.dry_run)
    print_overrules(summary.overrules_kept, summary.overrules_ended)
    if set(summary.namespaces) - {DEFAULT_NAMESPACE}:
        listed = ", ".join(f"{name} ({count})" for name, count in list(summary.namespaces.items())[:_LISTED])
        console.print(safe(f"Namespaces: {listed}{' and more' if len(summary.namespaces) > _LISTED else ''}"))
    if summary.below_owner:
        console.print(safe(f"Not the owner's words, so they state no rules: {summary.below_owner}"))
    if summary.private:
        console.print(safe(f"Private to one caller: {summary.private}"))
    for kind, count in summary.restored.items():
        console.print(safe(f"{_RESTORED[kind]}: {count}"))
    for reason, count in summary.skipped.items():
        console.print(safe(f"Skipped ({reason}): {count}"))
    for cause in summary.not_memories[:_LISTED]:
        console.print(safe(f"  {cause}", "dim"), soft_wrap=True)
    if summary.added or summary.changed:
        _print_findings("Read as rules", summary.rules)
        _print_findings("Read as sensitive", summary.sensitive)
    if summary.unread:
        console.print(safe(f"In a language that was not read: {summary.unread}. Try --preset multilingual."))
    if summary.dry_run:
        console.print(safe("This was a dry run: nothing was stored."))


def _print_changes(changes: tuple[Edit, ...], *, everything: bool) -> None:
    listed = changes if everything else changes[:_LISTED]
    for change in listed:
        console.print(safe(f"  {change.what:<8}{change.place} ({change.id})"), soft_wrap=True)
        for rule in change.old_rules:
            console.print(safe(f"          was: {one_line(rule)}", "dim"), soft_wrap=True)
    if len(changes) > len(listed):
        console.print(safe(f"  and {len(changes) - len(listed)} more; --json lists them all"))


def print_overrules(kept: int, ended: int) -> None:
    if kept or ended:
        console.print(f"Overrules: {kept} kept, and {ended} ended because what they lifted has changed.")


def _print_findings(title: str, findings: tuple[Notable, ...]) -> None:
    console.print(safe(f"{title}: {len(findings)}"))
    for finding in findings[:_LISTED]:
        console.print(safe(f"  {finding.place}: {finding.what} ({finding.id})"), soft_wrap=True)
    if len(findings) > _LISTED:
        console.print(safe(f"  and {len(findings) - _LISTED} more; --json lists them all"))
