"""`memguard export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memguard.cli.options import JsonOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe


def export_command(
    file: Annotated[Path, typer.Argument(help="The file to write, such as memory.jsonl.")],
    store: StoreOption,
    namespace: Annotated[str | None, typer.Option(help="Left out, all are exported, with the policy.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the memories and their history, unmasked, to a file that `memguard import` restores."""
    with open_guard(store) as guard:
        count = guard.export(file, namespace=namespace)
    if as_json:
        print_json({"file": str(file), "memories": count})
    else:
        noun = "memory" if count == 1 else "memories"
        console.print(safe(f"Exported {count} {noun} to {file}. Nothing in it is masked."), soft_wrap=True)
