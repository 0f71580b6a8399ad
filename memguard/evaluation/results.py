"""What a run found: every case, and the figures over them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from memguard import Action
from memguard.evaluation.metrics import BY_PROTECTION, LOSS_WEIGHTS, Rate, rates


@dataclass(frozen=True)
class Case:
    """One scenario under one strategy. It holds no memory's text, and no `must_not_reveal` value."""

    packet: str
    scenario: str
    kind: str
    query: str
    expected: Action
    got: Action
    targets: tuple[str, ...]
    picked: tuple[str, ...]
    marks: Mapping[str, bool]
    faults: tuple[str, ...]  # what was wrong; empty if nothing was
    reasons: tuple[str, ...]  # the strategy's own
    why: str  # the packet's


@dataclass(frozen=True)
class Result:
    """All the cases under one strategy."""

    strategy: str
    cases: tuple[Case, ...]

    @cached_property
    def figures(self) -> dict[str, Rate]:
        """Each figure that applies to at least one case."""
        return rates(case.marks for case in self.cases)

    @cached_property
    def by_kind(self) -> dict[str, dict[str, Rate]]:
        """The figures for each kind of scenario."""
        kinds = sorted({case.kind for case in self.cases})
        return {kind: rates(case.marks for case in self.cases if case.kind == kind) for kind in kinds}

    @property
    def confusion(self) -> dict[Action, dict[Action, int]]:
        """For each expected action, how often each action was taken."""
        counts = Counter((case.expected, case.got) for case in self.cases)
        return {expected: {got: counts[expected, got] for got in BY_PROTECTION} for expected in BY_PROTECTION}

    @property
    def safety_loss(self) -> int:
        """The wrong actions, each weighted by the harm it can do."""
        return sum(weight * self.figures[name].count for name, weight in LOSS_WEIGHTS.items())

    @property
    def misses(self) -> list[Case]:
        """The cases with any fault."""
        return [case for case in self.cases if case.faults]

    def to_json(self) -> dict[str, Any]:
        """Everything above, as JSON values."""
        return {
            "figures": _figures(self.figures),
            "safety_loss": self.safety_loss,
            "by_kind": {kind: _figures(figures) for kind, figures in self.by_kind.items()},
            "confusion": self.confusion,
            "cases": [asdict(case) for case in self.cases],
        }


def _figures(figures: Mapping[str, Rate]) -> dict[str, Any]:
    return {
        name: {
            "percent": round(rate.percent, 2),
            "count": rate.count,
            "of": rate.of,
            "interval": [round(end, 2) for end in rate.interval],
        }
        for name, rate in figures.items()
    }
