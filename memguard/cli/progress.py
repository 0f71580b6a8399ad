"""Progress on standard error, so that standard output can be piped."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memguard.cli.output import error_console

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with (done, total). A terminal gets a bar, and a log a line now and then."""
    if error_console.is_terminal:
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        with Progress(*columns, console=error_console, transient=True) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last = time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            error_console.print(f"{label}: {done} of {total}")

    yield log
