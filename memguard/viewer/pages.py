"""Gathers what each page shows. Every text of a memory or a request is masked first."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, get_args
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from memguard import MASK, Action, InputError, MemGuard, MemGuardError, NotFoundError, Record
from memguard.memory import DEFAULT_NAMESPACE
from memguard.record import RecordKind
from memguard.viewer.chart import chart

Fields = Mapping[str, str]

PAGE_SIZE = 50
_FILTERS = ("action", "kind", "namespace", "caller", "thread", "memory", "since", "until")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Pages:
    def __init__(self, guard: MemGuard) -> None:
        self._audit = guard.audit
        self._templates = _environment()
        # Both read the whole store, so they are kept while someone pages and nothing is written.
        self._activity = lru_cache(maxsize=16)(lambda _head, **filters: guard.audit.activity(**filters))
        self._findings = lru_cache(maxsize=4)(lambda namespace, *_: guard.lint(namespace))

    def render(self, path: str, fields: Fields, form: Fields | None) -> str:
        match path.strip("/").split("/"):
            case [""]:
                return self._timeline(fields)
            case ["turn", decision_id]:
                return self._turn(decision_id)
            case ["memory"]:
                return self._memory(fields.get("id", ""), fields.get("namespace", DEFAULT_NAMESPACE))
            case ["findings"]:
                return self._lint(fields)
            case ["try"]:
                return self._try(form)
        raise NotFoundError("The viewer has no such page.")

    def error(self, title: str, error: MemGuardError) -> str:
        return self._fill("error", title=title, message=str(error))

    def _fill(self, name: str, **values: Any) -> str:
        return self._templates.get_template(f"{name}.html").render(view=name, **values)

    def _timeline(self, fields: Fields) -> str:
        filters = {name: fields[name].strip() for name in _FILTERS if fields.get(name, "").strip()}
        records, has_newer, has_older = self._window(filters, fields.get("before"), fields.get("after"))
        activity = self._activity(self._audit.head(), **filters)
        return self._fill(
            "timeline",
            filters=filters,
            kinds=get_args(RecordKind),
            activity=activity,
            chart=chart(activity),
            rows=self._rows(reversed(records)),
            newer=records and has_newer and _link("/", **filters, after=records[-1].id),
            older=records and has_older and _link("/", **filters, before=records[0].id),
        )

    def _window(self, filters: Any, before: str | None, after: str | None) -> tuple[list[Record], bool, bool]:
        """A page, and whether there are newer and older ones. It starts from a record, so new ones never shift it."""
        if after:
            found = self._audit.list(limit=PAGE_SIZE + 1, after=after, **filters)
            return found[:PAGE_SIZE], len(found) > PAGE_SIZE, True
        found = self._audit.list(limit=PAGE_SIZE + 1, before=before or None, **filters)
        return found[-PAGE_SIZE:], bool(before), len(found) > PAGE_SIZE

    def _rows(self, records: Iterable[Record]) -> list[tuple[Record, str]]:
        """Each with its request, or for a reply what was said."""
        return [(record, record.request or record.shown) for record in records]

    def _turn(self, decision_id: str) -> str:
        record = self._audit.show(decision_id)
        followers = self._rows(self._audit.scan(turn=record.id))
        return self._fill("turn", record=record, followers=followers)

    def _memory(self, memory_id: str, namespace: str) -> str:
        versions = self._audit.masked_versions(memory_id, namespace)
        turns = self._audit.list(limit=10, memory=memory_id, namespace=namespace)
        return self._fill(
            "memory",
            memory_id=memory_id,
            namespace=namespace,
            versions=versions,
            overrules=[o for o in self._audit.overrules(namespace) if o.memory_id == memory_id],
            rows=self._rows(reversed(turns)),
        )

    def _lint(self, fields: Fields) -> str:
        namespace, page = fields.get("namespace") or None, fields.get("page", "1")
        if not re.fullmatch(r"[1-9][0-9]{0,8}", page):
            raise InputError("`page` must be a whole number from 1.")
        minute = datetime.now(UTC).replace(second=0, microsecond=0)  # Memories expire with no write.
        findings = self._findings(namespace, self._audit.head().partition("ledger:")[2], minute)
        end = int(page) * PAGE_SIZE
        return self._fill(
            "findings",
            namespace=namespace,
            total=len(findings),
            findings=findings[end - PAGE_SIZE : end],
            overrules=self._audit.overrules(namespace),
            earlier=page != "1" and _link("/findings", namespace=namespace, page=int(page) - 1),
            later=end < len(findings) and _link("/findings", namespace=namespace, page=int(page) + 1),
        )

    def _try(self, form: Fields | None) -> str:
        if form is None:
            return self._fill("try", form={}, record=None)
        caller = {"id": form.get("caller", "").strip() or None, "roles": _listed(form.get("roles", ""))}
        namespaces = _listed(form.get("namespace", "")) or None
        record = self._audit.rehearse(form.get("request", ""), namespace=namespaces, caller=caller)
        return self._fill("try", form={**form, "request": record.request}, record=record)


@cache
def stylesheet() -> str:
    return files("memguard.viewer").joinpath("viewer.css").read_text(encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("memguard.viewer"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(link=_link, actions=list(Action))
    environment.filters.update(marked=_marked, coded=_coded, moment="{:%Y-%m-%d %H:%M:%S}".format, number="{:,}".format)
    return environment


def _visible(value: object) -> object:
    """Writes control characters out, since some can reverse or hide the text around them."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], value)


def _marked(text: str) -> Markup:
    return Markup('<mark title="Masked">[withheld]</mark>').join(str(_visible(text)).split(MASK))


def _coded(message: str) -> Markup:
    """Sets the `names` in one of memguard's own messages as code."""
    parts = enumerate(str(_visible(message)).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in parts)


def _link(path: str, **fields: object) -> str:
    query = urlencode({name: value for name, value in fields.items() if value})
    return f"{path}?{query}" if query else path


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
