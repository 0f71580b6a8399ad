"""The entry point.

A function named `NAME_command` in any module of this package is the command NAME, and a Typer named
`NAME_commands` is a group. Those modules import heavy things inside functions, to keep --help quick.
"""

from __future__ import annotations

import atexit
import gc
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from memguard import __version__, cli
from memguard.cli.output import console, error_console, safe
from memguard.errors import MemGuardError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except MemGuardError as error:
            error_console.print(safe("Error:", "bold red"), safe(error), soft_wrap=True)
            raise typer.Exit(2) from None


# Typer's own tracebacks can print local variables, which may hold memory text.
app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        console.print(f"memguard {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A retriever and a gate for agent memory."""


def _register() -> None:
    names = [module.name for module in pkgutil.iter_modules(cli.__path__) if module.name != "app"]
    members = {name: value for module in names for name, value in vars(import_module(f"memguard.cli.{module}")).items()}
    for name, value in sorted(members.items()):
        if name.endswith("_command") and not name.startswith("_"):
            app.command(name.removesuffix("_command"))(value)
        elif name.endswith("_commands") and isinstance(value, typer.Typer):
            app.add_typer(value, name=name.removesuffix("_commands"))


_register()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # A command is over soon, and at the usual rate the collector takes a fifth of a cold start.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app()
