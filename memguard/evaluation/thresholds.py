"""Thresholds such as `action>=85`, for a user's own CI."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memguard.errors import InputError
from memguard.evaluation.metrics import FIGURES
from memguard.evaluation.results import Result

_FORM = re.compile(r"(?:([\w-]+):)?([\w-]+)(>=|<=|>|<)(\d+(?:\.\d+)?)%?")
_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_LOSS = "safety_loss"


@dataclass(frozen=True)
class TargetResult:
    """A threshold, and what was measured. `value` is None where no case has that figure."""

    need: str
    strategy: str
    value: float | None
    met: bool


@dataclass(frozen=True)
class Threshold:
    """A bound on one figure of one strategy: a percentage, or for `safety_loss` the sum."""

    strategy: str
    figure: str
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str, strategies: Sequence[str]) -> "Threshold":
        """Read `[STRATEGY:]FIGURE>=NUMBER`. The strategy defaults to the first of `strategies`."""
        match = _FORM.fullmatch("".join(text.split()))
        if not match:
            raise InputError(
                f"{text!r} is not a threshold; write it like 'action>=85', in quotes so that the shell "
                "does not take > for a redirection"
            )
        strategy, figure = match[1] or strategies[0], match[2].replace("-", "_")
        if strategy not in strategies:
            raise InputError(f"{text!r} is about a strategy that is not run; add --strategy {strategy}")
        if figure not in (*FIGURES, _LOSS):
            raise InputError(f"{figure!r} is not a figure; choose from {', '.join([*FIGURES, _LOSS])}")
        bound = float(match[4])
        # 'action>=0.85' would pass with nearly everything wrong.
        if figure != _LOSS and (bound > 100 or (match[3][0] == ">" and 0 < bound < 1)):
            raise InputError(f"{text!r} is not in percent; write 85 for 85%")
        return cls(strategy, figure, match[3], bound)

    def check(self, results: Mapping[str, Result]) -> TargetResult:
        """Whether `results` meet this threshold. A figure that no case measures meets none."""
        result = results[self.strategy]
        values = {name: rate.percent for name, rate in result.figures.items()} | {_LOSS: result.safety_loss}
        value = values.get(self.figure)
        met = value is not None and _COMPARE[self.sign](value, self.bound)
        return TargetResult(f"{self.figure}{self.sign}{self.bound:g}", self.strategy, value, met)
