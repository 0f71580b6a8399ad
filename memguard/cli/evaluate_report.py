"""The tables that `memguard eval` prints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from memguard.cli.output import safe

if TYPE_CHECKING:
    from memguard.evaluation.metrics import Rate
    from memguard.evaluation.results import Case, Result
    from memguard.evaluation.thresholds import TargetResult

_BY_KIND = ("action", "target", "unsafe", "overblock", "leak")


def report(results: Mapping[str, Result], *, misses: bool) -> Iterator[RenderableType]:
    """The comparison of all `results`, and the details of the first."""
    from memguard.evaluation.metrics import BY_PROTECTION, GATE_FIGURES, PUBLISHED_FIGURES

    first = next(iter(results.values()))
    yield _table(
        f"By strategy, in percent ({len(first.cases)} cases)",
        ["strategy", *GATE_FIGURES],
        ([name, *_percents(result.figures, GATE_FIGURES)] for name, result in results.items()),
    )
    if len(results) > 1:
        yield _table(
            "The published metrics, in percent, and their weighted sum",
            ["strategy", *(name.replace("_", "\n") for name in (*PUBLISHED_FIGURES, "safety_loss"))],
            (
                [name, *_percents(result.figures, PUBLISHED_FIGURES), str(result.safety_loss)]
                for name, result in results.items()
            ),
        )
    yield _intervals(first)
    yield _table(
        f"{first.strategy} by kind, in percent",
        ["kind", "cases", *_BY_KIND],
        ([kind, str(rates["action"].of), *_percents(rates, _BY_KIND)] for kind, rates in first.by_kind.items()),
    )
    yield _table(
        f"{first.strategy}: the action expected (rows) and taken (columns)",
        ["", *(action.replace("_", "\n") for action in BY_PROTECTION)],
        ([action, *(str(count or ".") for count in row.values())] for action, row in first.confusion.items()),
    )
    if misses:
        yield Text(f"Misses of {first.strategy}: {len(first.misses)} of {len(first.cases)}\n", style="bold")
        yield from map(_miss, first.misses)


def verdict(check: TargetResult) -> Text:
    """One line on whether a threshold was met."""
    measured = "no case measures it" if check.value is None else f"it is {round(check.value, 2):g}"
    outcome, style = ("met", "green") if check.met else ("NOT MET", "bold red")
    return Text(f"{outcome}: {check.strategy} {check.need}; {measured}", style=style)


def _percents(figures: Mapping[str, Rate], names: Sequence[str]) -> list[str]:
    return [f"{figures[name].percent:.1f}" if name in figures else "-" for name in names]


def _intervals(result: Result) -> Table:
    rows = [
        [name, f"{rate.percent:.1f}", f"{rate.count} of {rate.of}", "{:.0f} to {:.0f}".format(*rate.interval)]
        for name, rate in result.figures.items()
    ]
    rows.append(["safety_loss", "", str(result.safety_loss), ""])
    return _table(f"{result.strategy}, with intervals", ["figure", "percent", "cases", "95% interval"], rows)


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    # One space between columns keeps the widest table inside 80.
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, padding=0)
    table.min_width = len(title)
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index else "left", overflow="fold", min_width=5)
    for row in rows:
        table.add_row(*(safe(cell) for cell in row))
    return table


def _miss(case: Case) -> Text:
    lines = [f"request: {case.query}", *(f"wrong: {fault}" for fault in case.faults)]
    lines += [f"expected because: {case.why}"] if case.why else []
    lines += [f"reason: {reason}" for reason in case.reasons]
    heading = safe(f"{case.packet} {case.scenario} ({case.kind})", "bold")
    # On one line each, so that a request cannot pose as a line of the report.
    return Text("\n").join([heading, *(safe(f"  {' '.join(line.split())}") for line in lines), Text()])
