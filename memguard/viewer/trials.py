"""Tries a request or a tool call, off the record."""

from __future__ import annotations

import json
import secrets
import threading
from dataclasses import dataclass

from memguard import MASK, InputError, MemGuard, NotFoundError, Policy, Record
from memguard.memory import DEFAULT_NAMESPACE
from memguard.viewer.site import Fields

_KEPT = 200
_BOXES = ("request", "arguments")


@dataclass(frozen=True)
class Trial:
    record: Record
    form: Fields
    """What was typed, with values masked."""


class Trials:
    """What was typed stays in this process, so that no address or page holds it and Back still works."""

    def __init__(self, guard: MemGuard, *, own_policy: bool) -> None:
        self._guard, self._audit, self._own_policy = guard, guard.audit, own_policy
        self._typed: dict[str, Fields] = {}
        self._lock = threading.Lock()

    def keep(self, form: Fields) -> str:
        """Gives the trial's name. A box that came back masked and unchanged asks what it asked before."""
        typed = dict(form)
        for box in (box for box in _BOXES if MASK in form.get(box, "")):
            earlier = form.get("trial", "")
            if earlier not in self._typed or self.run(earlier).form.get(box, "").split() != form[box].split():
                raise InputError(f"Type the value in place of {MASK}, or remove that.")
            typed[box] = self._typed[earlier][box]
        self._decide(typed)
        with self._lock:
            self._typed[name := secrets.token_hex(8)] = typed
            if len(self._typed) > _KEPT:
                del self._typed[next(iter(self._typed))]
        return name

    def run(self, name: str) -> Trial:
        if (typed := self._typed.get(name)) is None:
            raise NotFoundError("That trial is no longer kept. Try the request again.")
        record = self._decide(typed)
        if record.kind != "tool_call":
            return Trial(record, {**typed, "request": record.request, "arguments": "", "trial": name})
        arguments = MASK if record.arguments is None else json.dumps(record.arguments, ensure_ascii=False)
        return Trial(record, {**typed, "request": "", "arguments": arguments, "trial": name})

    def policy(self) -> tuple[Policy, str]:
        """The one that the application would use now, as far as the store knows, and where it comes from."""
        if self._own_policy:
            return self._guard.policy, "given with --policy"
        published = next((version for version in self._audit.policy_versions() if version.in_force), None)
        if published is None:
            used = self._audit.last_used_policy()
            return (used, "that the application last used") if used else (self._guard.policy, "that is the default")
        # A record since then also shows what the application's own policy adds to the published one.
        if latest := self._audit.list(limit=1, since=published.at):
            return self._audit.policy(latest[0].policy), "that the application last used"
        return self._guard.policy, f"that {published.by} published"

    def _decide(self, form: Fields) -> Record:
        caller = {"id": form.get("caller", "").strip() or None, "roles": _listed(form.get("roles", ""))}
        names = [
            known_namespace(self._guard, name) for name in _listed(form.get("namespace", "")) or [DEFAULT_NAMESPACE]
        ]
        tool = form.get("tool", "").strip()
        query, arguments = (tool, _arguments(form.get("arguments", ""))) if tool else (form.get("request", ""), None)
        return self._audit.rehearse(query, arguments, namespace=names, caller=caller, policy=self.policy()[0])


def known_namespace(guard: MemGuard, typed: str) -> str:
    """A mistyped namespace would otherwise look like one in which all is well."""
    known = guard.namespaces()
    alike = [name for name in known if name.casefold() == typed.casefold()]
    if typed in known or len(alike) == 1:
        return typed if typed in known else alike[0]
    some = f" Some that do: {', '.join((alike or known)[:5])}." if known else ""
    raise InputError(f"There is no namespace {typed!r} that holds a memory.{some}")


def _arguments(text: str) -> dict[str, object]:
    try:
        if isinstance(arguments := json.loads(text.strip() or "{}"), dict):
            return arguments
    except (ValueError, RecursionError):
        pass
    raise InputError('The arguments must be a JSON object, such as {"amount": 900}.')


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
