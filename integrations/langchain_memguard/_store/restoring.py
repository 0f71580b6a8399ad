"""Puts withheld values back into an item that was read, changed and written again under its own key."""

from __future__ import annotations

from typing import Any

from langchain_memguard._restoring import Masked, holds_mask
from memguard import MASK


class _LostError(Exception):
    """A mask does not stand where one was shown."""


def restored(new: dict[str, Any], seen: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any] | None:
    """`new`, with what its masks stand for in `raw`, which was shown as `seen`. None if one cannot be placed."""
    try:
        return _fields(new, seen, raw)
    except _LostError:
        return None


def _restored(new: Any, seen: Any, raw: Any) -> Any:
    if not holds_mask(new):
        return new
    if new == seen:
        return raw
    if isinstance(new, dict) and isinstance(seen, dict):
        return _fields(new, seen, raw)
    if isinstance(new, list) and isinstance(seen, list):
        return _elements(new, seen, raw)
    if isinstance(new, str) and isinstance(seen, str) and isinstance(raw, str) and MASK in seen:
        before, found, after = new.partition(seen)
        if found and not holds_mask(before + after):  # Text was only added around it.
            return before + raw + after
        if text := Masked((), raw, seen).put_back(new, ()):
            return text
    raise _LostError


def _fields(new: dict[str, Any], seen: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any]:
    real_names = dict(zip(seen, raw, strict=True))
    whole = {}
    for name, value in new.items():
        if name in real_names:
            old = raw[real_names[name]]
            # A rule that stopped a search masked every field, also those that `get` shows.
            whole[real_names[name]] = old if value == MASK else _restored(value, seen[name], old)
        elif holds_mask([name, value]):
            raise _LostError
        else:
            whole[name] = value
    return whole


def _elements(new: list[Any], seen: list[Any], raw: list[Any]) -> list[Any]:
    """An element is known by its content. Changed or identical ones are known only while they keep their order."""
    waiting, free = ([place for place, own in enumerate(items) if holds_mask(own)] for items in (new, seen))
    whole = list(new)
    for place in list(waiting):
        if new.count(new[place]) == seen.count(new[place]):
            source = next(own for own in free if seen[own] == new[place])
            whole[place] = raw[source]
            waiting.remove(place)
            free.remove(source)
    if waiting and waiting != free and not len(waiting) == len(free) == 1:
        raise _LostError
    for place, source in zip(waiting, free, strict=False):
        whole[place] = _restored(new[place], seen[source], raw[source])
    return whole
