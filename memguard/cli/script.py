"""Runs a demo or a benchmark as a command of its own."""

import sys
from collections.abc import Callable

import typer

from memguard.cli.output import error_console, safe
from memguard.errors import MemGuardError


def run_script(main: Callable[..., None]) -> None:
    """Like `typer.run`, but an error of memguard's is one line, and no traceback prints local variables."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        app()
    except MemGuardError as error:
        error_console.print(safe("Error:", "bold red"), safe(error), soft_wrap=True)
        sys.exit(2)
