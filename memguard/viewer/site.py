"""One running viewer's addresses and templates. Whatever fills a template is escaped."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from memguard import HIDDEN, MASK, Action, narration
from memguard.record import RELEASED

Fields = Mapping[str, str]

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKS = re.compile(f"({'|'.join(map(re.escape, (MASK, HIDDEN, RELEASED)))})")


@dataclass(frozen=True)
class Page:
    text: str
    status: HTTPStatus = HTTPStatus.OK
    location: str | None = None

    @classmethod
    def moved(cls, location: str) -> Page:
        """The answer to every form that succeeds, so that Back and Reload never send it again."""
        return cls("", HTTPStatus.SEE_OTHER, location)


@dataclass(frozen=True)
class Site:
    root: str
    """The path under which every page lies."""
    reviewer: str | None
    store: str | None
    form_key: str
    """A secret in each form, which another site cannot read."""

    def link(self, path: str, /, **fields: object) -> str:
        query = urlencode({name: value for name, value in fields.items() if value})
        return f"{self.root}{path}?{query}" if query else f"{self.root}{path}"

    def command(self, *words: object) -> str:
        return narration.command_line(self.store, *words)

    def page(self, template: str, /, **values: Any) -> Page:
        """An `error` among the values is shown beside the form that caused it."""
        values = {"view": template, "error": None, "done": None, **values}
        text = self._templates.get_template(f"{template}.html").render(values)
        return Page(text, HTTPStatus.BAD_REQUEST if values["error"] else HTTPStatus.OK)

    @cached_property
    def _templates(self) -> jinja2.Environment:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("memguard.viewer"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=_visible,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.globals.update(site=self, link=self.link, actions=list(Action), say=narration)
        environment.filters.update(
            marked=_marked, typed=_typed, coded=_coded, moment="{:%Y-%m-%d %H:%M:%S}".format, number="{:,}".format
        )
        return environment


@cache
def stylesheet() -> str:
    return files("memguard.viewer").joinpath("viewer.css").read_text(encoding="utf-8")


def _visible(value: object) -> object:
    """Writes control characters out, since some can reverse or hide the text around them."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], value)


def _marked(text: str) -> Markup:
    """For a memory or a context, where what a model had must not look like what was kept from it."""
    mark = Markup('<mark class="{}">{}</mark>')
    parts = enumerate(_MARKS.split(str(_visible(text))))
    return Markup().join(mark.format("kept" if part == MASK else "had", part) if n % 2 else part for n, part in parts)


def _typed(text: str) -> Markup:
    """For a request, a reply or a reason. The log masks these, whatever a model was given."""
    return Markup('<mark class="logged" title="Masked in the log">[masked]</mark>').join(
        str(_visible(text)).split(MASK)
    )


def _coded(message: str) -> Markup:
    """Sets the `names` in one of memguard's own messages as code."""
    parts = enumerate(str(_visible(message)).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in parts)
