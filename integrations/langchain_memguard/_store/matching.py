"""LangGraph's filters on values, and its conditions on namespaces."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from langgraph.store.base import MatchCondition

from memguard import MASK, InputError

Test = Callable[[Any], bool]
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def value_filter(wanted: Any) -> Test:
    """Raises InputError for an unknown operator, whether or not any item would reach it."""
    if isinstance(wanted, list | tuple):
        tests = [value_filter(inner) for inner in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(inner) for test, inner in zip(tests, value, strict=True))
        )
    if not isinstance(wanted, Mapping):
        return _comparison("$eq", wanted)
    if any(str(name).startswith("$") for name in wanted):
        comparisons = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in comparisons)
    return fields_filter(wanted)


def fields_filter(wanted: Mapping[str, Any]) -> Test:
    tests = {name: value_filter(inner) for name, inner in wanted.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())


def masks_can_meet(wanted: Any) -> bool:
    """Whether a masked value could pass a filter that the stored value fails."""
    if isinstance(wanted, Mapping):
        return any(
            name == "$ne" or (name in _ORDERS and isinstance(inner, str)) or masks_can_meet([name, inner])
            for name, inner in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        return any(map(masks_can_meet, wanted))
    return wanted is None or MASK in str(wanted)


def meets(path: tuple[str, ...], condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise InputError('A condition\'s `match_type` must be "prefix" or "suffix".')
    size = len(condition.path)
    part = path[:size] if condition.match_type == "prefix" else path[len(path) - size :]
    return size <= len(path) and all(wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True))


def _comparison(name: str, operand: Any) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: (value == operand) == (name == "$eq")
    if name not in _ORDERS:
        raise InputError(f"The filter has an unknown operator. Use $eq, $ne, {', '.join(_ORDERS)}.")

    def in_order(value: Any) -> bool:
        with suppress(TypeError, ValueError, OverflowError):
            return bool(_ORDERS[name](float(value), float(operand)))
        return isinstance(value, str) and isinstance(operand, str) and bool(_ORDERS[name](value, operand))

    return in_order
