"""The add and recall commands."""

from __future__ import annotations

import json
import sys
from typing import Annotated, Any

import typer

from memguard.cli.options import JsonOption, NamespaceOption, PolicyOption, StoreOption, open_guard
from memguard.cli.output import console, print_decision, print_json, safe
from memguard.errors import InputError

_STRUCTURED = ("governs", "examples", "metadata", "retrieval_terms", "audience")


def add_command(
    text: Annotated[str, typer.Argument(help="The words to remember, or - to read them from standard input.")],
    store: StoreOption,
    memory_id: Annotated[str | None, typer.Option("--id", help="Left out, one is made up.")] = None,
    namespace: NamespaceOption = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="Any field, such as allowed_action_hint=block."),
    ] = None,
    preset: Annotated[str | None, typer.Option(help='For a new store: "default" or "multilingual".')] = None,
    as_json: JsonOption = False,
) -> None:
    """Store one memory, and say what was read from it."""
    from memguard import Memory

    record = {"id": memory_id, "namespace": namespace, **dict(map(_label, labels or []))}
    memory = Memory.from_record({**record, "text": _piped() if text == "-" else text})
    with open_guard(store, create=True, preset=preset) as guard:
        guard.add_many([memory])
        reading = guard.reading(memory.id, namespace=memory.namespace)
    rules = sorted(set(reading.rules_in(memory).values()))
    classes = dict(sorted((span.kind, span.description) for span in reading.spans))
    if as_json:
        print_json({"id": memory.id, "namespace": memory.namespace, "rules": rules, "sensitive": list(classes)})
        return
    read = [*(f"a rule ({action})" for action in rules), *classes.values()]
    note = f" It reads as {' and '.join(read)}." if read else ""
    if reading.unread:
        note += " It is not in English, and is withheld until the multilingual reader can be downloaded."
    console.print(safe(f"Added {memory.id}.{note}"), soft_wrap=True)


def recall_command(
    query: Annotated[str, typer.Argument(help="The request.")],
    store: StoreOption,
    k: Annotated[int, typer.Option("-k", "--k", help="The most memories to return.")] = 5,
    namespace: Annotated[list[str] | None, typer.Option(help="Repeat it to read several.")] = None,
    caller: Annotated[str | None, typer.Option(help="Who is asking.")] = None,
    role: Annotated[list[str] | None, typer.Option(help="A role that the caller has.")] = None,
    as_of: Annotated[str | None, typer.Option(help="Answer from what was true at this ISO 8601 time.")] = None,
    policy: PolicyOption = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Reorder with a cross-encoder.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Ask the store, and show the decision and what a model would see."""
    with open_guard(store, policy=policy, rerank=rerank) as guard:
        decision = guard.recall(query, k, namespace or None, {"id": caller, "roles": role or ()}, as_of=as_of)
    if as_json:
        print_json(decision.model_dump(mode="json"))
    else:
        print_decision(decision)


def _piped() -> str:
    try:
        return sys.stdin.read().lstrip("\ufeff").strip()
    except UnicodeDecodeError:
        raise InputError("Standard input is not UTF-8. `memguard import` reads other encodings.") from None


def _label(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise InputError("Write each --set as FIELD=VALUE, such as --set status=provisional.")
    if name not in _STRUCTURED:
        return name, value
    if not value.lstrip().startswith(("{", "[")):
        items = [item.strip() for item in value.split(",") if item.strip()]
        return name, {"any_terms": items} if name == "governs" else items
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The value of --set {name} is not valid JSON: {error}.") from None
