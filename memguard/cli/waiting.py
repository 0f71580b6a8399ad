"""Shows work of unknown length on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from memguard.cli.output import error_console, safe


@contextmanager
def waiting(label: str, *, logged: bool = True) -> Iterator[None]:
    """A terminal gets a spinner that goes away. A log gets one line, if the step is worth it."""
    if error_console.is_terminal:
        with error_console.status(safe(label, "dim")):
            yield
        return
    if logged:
        error_console.print(safe(f"{label} ..."))
    yield
