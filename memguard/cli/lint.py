"""`memguard lint`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.options import JsonOption, PolicyOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe
from memguard.errors import InputError

if TYPE_CHECKING:
    from memguard import Finding, MemGuard


def lint_command(
    store: StoreOption,
    namespace: Annotated[
        str | None, typer.Option(help='Left out, all are checked, and ids are looked up in "default".')
    ] = None,
    accept: Annotated[
        str | None, typer.Option(metavar="ID", help="Declare the suggested labels, on a copy that supersedes it.")
    ] = None,
    overrule: Annotated[
        str | None, typer.Option(metavar="ID", help="Set a wrong reading aside. Needs --by and --reason.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Who overrules or accepts.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why. It is recorded.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on notes too.")] = False,
    show_text: Annotated[bool, typer.Option("--show-text", help="Print each memory whole, secrets included.")] = False,
    policy: PolicyOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what the store's owner should fix. Exits with 1 if there is a warning."""
    if accept and overrule:
        raise InputError("Give either --accept or --overrule.")
    if overrule and not (by and reason):
        raise InputError("An overrule is recorded, so it needs --by and --reason.")
    with open_guard(store, policy=policy) as guard:
        if accept:
            copy = guard.accept(accept, namespace=namespace, by=by, reason=reason or "")
            _report({"id": copy.id, "supersedes": accept}, f"Added {copy.id}, which supersedes {accept}.", as_json)
        elif overrule:
            [change] = guard.overrule(memory_id=overrule, namespace=namespace, by=str(by), reason=str(reason))
            message = f"Set aside the reading of {overrule}. The change's id is {change.id}."
            _report({"change": change.id, "memory_id": overrule}, message, as_json)
        else:
            findings = guard.lint(namespace)
            _list(guard, findings, show_text, as_json)
            if any(strict or finding.level == "warning" for finding in findings):
                raise typer.Exit(1)


def _report(result: object, message: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        console.print(safe(message))


def _list(guard: MemGuard, findings: list[Finding], show_text: bool, as_json: bool) -> None:
    if show_text:
        texts = (guard.get(finding.memory_id, namespace=finding.namespace).text for finding in findings)
        findings = [f.model_copy(update={"excerpt": text}) for f, text in zip(findings, texts, strict=True)]
    if as_json:
        print_json([finding.model_dump(mode="json") for finding in findings])
        return
    for finding in findings:
        level = safe(finding.level, "bold yellow" if finding.level == "warning" else "bold")
        console.print(level, safe(f"{finding.namespace}/{finding.memory_id}"), safe(finding.code, "dim"))
        if finding.excerpt:
            console.print(safe(f"  > {' '.join(finding.excerpt.split())}", "dim"), soft_wrap=True)
        console.print(safe(f"  {finding.message}"), soft_wrap=True)
        if finding.suggested:
            labels = ", ".join(f"{name}={value}" for name, value in finding.suggested.items())
            console.print(safe(f"  Suggested: {labels}"))
    warnings = sum(finding.level == "warning" for finding in findings)
    total = f"Warnings: {warnings}. Notes: {len(findings) - warnings}." if findings else "Nothing to fix."
    console.print(safe(total, "bold"))
    if any(finding.suggested for finding in findings):
        console.print(safe("Take a suggestion with --accept ID, or reject a reading with --overrule ID."))
