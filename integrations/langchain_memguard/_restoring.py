"""Keeps masks out of the user's data: a value goes back to the place that it was read from, or the call is stopped."""

from __future__ import annotations

import re
import secrets
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_memguard._scope import Scope
from langchain_memguard._values import Path, rewritten
from memguard import MASK, MemGuard
from memguard.forking import ForkSafeLock, Rank
from memguard.results import masks_in

SOURCE = "memguard_source"
CANNOT_RESTORE = (
    f"The arguments hold {MASK}, which stands for a value that you may not see, and would be written in its place. "
    "A value is kept only where its whole line goes back unchanged to the place that you read it from. "
    "Change only the other lines, or ask the user to do this."
)
_MOST_SOURCES = 256
_READS = frozenset({"read", "get", "load", "open", "view", "show", "fetch"})
_WRITES = frozenset({"write", "edit", "save", "set", "put", "update", "replace"})
_ANY_MASK = re.compile(r"(?:\\?\[|%5B)withheld(?:\\?\]|%5D)", re.IGNORECASE)
_LINE_NUMBER = re.compile(r" *\d+\t")


@dataclass(frozen=True)
class Masked:
    """One text of a result, before and after."""

    path: Path
    raw: str = field(repr=False)
    seen: str

    def values(self) -> list[str]:
        """What each mask stands for."""
        return [self.raw[start:end] for start, end in masks_in(self.raw, self.seen)]

    def put_back(self, text: str, path: Path) -> str | None:
        """The text with its values, if each line that has a mask stands as it stood here."""
        if self.seen == MASK:  # With no text around it, only its key tells where it was.
            return self.raw if text == MASK and self.path and path[-len(self.path) :] == self.path else None
        old, new, values = self.seen.split("\n"), text.split("\n"), iter(self.values())
        if all(_LINE_NUMBER.match(line) for line in old if line) and not _LINE_NUMBER.match(text):
            old = [line.partition("\t")[2] for line in old]
        filled = [re.sub(re.escape(MASK), lambda _: next(values), line) for line in old]
        before, after = ([line.removesuffix("\r") for line in lines] for lines in (old, new))
        waiting = {number for number, line in enumerate(new) if _ANY_MASK.search(line)}
        for was, now, size in SequenceMatcher(None, before, after).get_matching_blocks():
            for step in range(size):
                line = old[was + step]
                # A bare value, or one of several alike, is known by the line above it.
                alone = now + step in waiting and re.search(r"\w", line.replace(MASK, "")) and old.count(line) == 1
                if now + step in waiting and (alone or step or was == now == 0):
                    ending = "\r" if new[now + step].endswith("\r") else ""
                    new[now + step] = filled[was + step].removesuffix("\r") + ending
                    waiting.remove(now + step)
        return None if waiting else "\n".join(new)


@dataclass(frozen=True)
class Source:
    """A call whose result was masked."""

    tool: str
    arguments: Mapping[str, Any]
    scope: Scope
    texts: Sequence[Masked]

    @property
    def namespaces(self) -> Sequence[str]:
        named = self.scope["namespace"]
        return [named] if isinstance(named, str) else named or ["default"]

    def restored(self, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
        """Those of the arguments that hold masks, with their values, if all go back to where they came from."""
        carriers = {name: value for name, value in arguments.items() if holds_mask(value)}
        place = {name: value for name, value in arguments.items() if name not in carriers}
        if not (_writes_what_it_read(tool, self.tool) and self._is_place(place)):
            return None
        lost = []

        def put_back(text: str, path: Path) -> str:
            if not _ANY_MASK.search(text):
                return text
            found = {own.put_back(text, path) for own in self.texts} - {None}
            lost.append(len(found) != 1)
            return next(iter(found), None) or text

        restored: dict[str, Any] = rewritten(carriers, put_back)
        return None if any(lost) else restored

    def _is_place(self, place: Mapping[str, Any]) -> bool:
        """Any other argument could name another destination. A read's own numbers, such as `limit`, cannot."""
        named = {name for name, value in self.arguments.items() if not isinstance(value, int | None)}
        named |= {name for name, value in place.items() if name in self.arguments or not isinstance(value, bool | None)}
        return bool(named or not self.arguments) and all(place.get(n) == self.arguments.get(n) for n in named)


class Sources:
    """The latest masked results. They stay in this process: a message holds only a random name for one."""

    def __init__(self, guard: MemGuard) -> None:
        self._guard = guard
        self._position: int | None = None
        self._kept: OrderedDict[str, Source] = OrderedDict()
        self._lock = ForkSafeLock(Rank.STORE)  # The database is asked under it.

    def keep(self, source: Source) -> str:
        name = secrets.token_hex(16)
        with self._lock:
            self._kept[name] = source
            if len(self._kept) > _MOST_SOURCES:
                self._kept.popitem(last=False)
        return name

    def forget_if_erased(self) -> None:
        """Any result in a namespace may hold what an erasure removed from it, by this process or another."""
        with self._lock:
            reached, self._position = self._guard.items.erased_since(self._position)
            for name in [n for n, own in self._kept.items() if any(map(reached, own.namespaces))] if reached else ():
                del self._kept[name]

    def of(self, messages: Sequence[BaseMessage], scope: Scope) -> list[Source]:
        """Those of this conversation and caller, latest first."""
        self.forget_if_erased()
        found = (self._kept.get(message.response_metadata.get(SOURCE, "")) for message in reversed(messages))
        whose = (scope["namespace"], scope["caller"])
        return [source for source in found if source and (source.scope["namespace"], source.scope["caller"]) == whose]


def holds_mask(value: Any) -> bool:
    return rewritten(value, lambda text, _: _ANY_MASK.sub("", text)) is not value


def shown_in(value: Any, hidden: Sequence[str]) -> set[str]:
    """Those of the `hidden` values that stand in clear."""
    return {secret for secret in hidden if rewritten(value, partial(_without, secret)) is not value}


def _without(secret: str, text: str, _: Path) -> str:
    return text.replace(secret, "")


def _writes_what_it_read(writer: str, reader: str) -> bool:
    """As `write_file` does for `read_file`. `upload_file` may take the same path to somewhere else."""
    writing, reading = ({w.lower() for w in re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+", name)} for name in (writer, reader))
    return bool(writing & _WRITES and reading & _READS) and writing - _WRITES == reading - _READS
