"""Options that several commands share, and the opening of a store from them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from memguard.errors import StoreError

if TYPE_CHECKING:
    from memguard import MemGuard

StoreOption = Annotated[str, typer.Option("--store", envvar="MEMGUARD_STORE", help="The store's folder or URL.")]
NamespaceOption = Annotated[str | None, typer.Option("--namespace", help='Left out, it is "default".')]
PolicyOption = Annotated[str | None, typer.Option("--policy", help='A TOML or YAML file, or "personal".')]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_guard(store: str, *, create: bool = False, **options: Any) -> MemGuard:
    """Only commands that write memories may create a store: a mistyped folder must not look empty."""
    from memguard import MemGuard

    if not create and not MemGuard.exists(store):
        raise StoreError(f"{store} is not a memguard store. Check the path, or create one with `memguard add`.")
    return MemGuard(store, **options)
