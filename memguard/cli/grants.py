"""The commands by which a person decides: verify, refuse, overrule, overrules and undo."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.audit_report import one_line, say
from memguard.cli.options import JsonOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe
from memguard.cli.oversight_options import ByOption, moment, open_as_application, time_or_duration
from memguard.errors import InputError
from memguard.narration import command_line, effect, turns_summary

if TYPE_CHECKING:
    from memguard import Overrule, Preview

DecisionId = Annotated[str | None, typer.Argument(help="A decision's id.")]
MemoryOption = Annotated[str | None, typer.Option("--memory", help="A memory's id, in place of a decision's.")]
ReasonOption = Annotated[str, typer.Option("--reason", help="Why. It is recorded.")]
ItsNamespace = Annotated[str | None, typer.Option("--namespace", help='With --memory. Left out, it is "default".')]


def verify_command(
    store: StoreOption,
    by: ByOption,
    decision_id: DecisionId = None,
    memory: MemoryOption = None,
    namespace: ItsNamespace = None,
    caller: Annotated[str | None, typer.Option(help="With --memory: who may see it.")] = None,
    expires: Annotated[str | None, typer.Option(help="A duration or a time. Left out, the policy decides.")] = None,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Let what a verify_first decision held up through to its caller, once."""
    _check_target(decision_id, memory, namespace or caller)
    until = time_or_duration(expires, "--expires")
    with open_as_application(store) as guard:
        made = guard.verify(
            decision_id, by=by, reason=reason, memory_id=memory, namespace=namespace, caller=caller, expires=until
        )
    lines = [
        f"Verified {'this act under ' if v.act else ''}{v.memory_id} for {v.caller or 'an unnamed caller'}, once, "
        f"until {moment(v.expires_at)}. {_undoing(v.id, store, by)}"
        for v in made
    ]
    say([verification.model_dump(mode="json") for verification in made], "\n".join(lines), as_json)


def refuse_command(
    decision_id: Annotated[str, typer.Argument(help="A held decision's id.")],
    store: StoreOption,
    by: ByOption,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Record that a verify_first decision is refused, so that nobody can approve it."""
    with open_guard(store) as guard:
        change_id = guard.refuse(decision_id, by=by, reason=reason)
    say({"change": change_id}, f"Refused {decision_id}. {_undoing(change_id, store, by)}", as_json)


def overrule_command(
    store: StoreOption,
    by: ByOption,
    reason: Annotated[str, typer.Option(help="Why the decision was wrong. It is recorded.")],
    decision_id: DecisionId = None,
    expires: Annotated[str | None, typer.Option(help="A duration, such as 8h, or a time. Left out, it stays.")] = None,
    suspend: Annotated[bool, typer.Option("--suspend", help="Lift the rule for every request.")] = False,
    memory: MemoryOption = None,
    namespace: ItsNamespace = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how far it would reach.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Lift a false block: narrow or suspend the deciding rule, or set the deciding reading aside."""
    _check_target(decision_id, memory, namespace)
    until = time_or_duration(expires, "--expires")
    with open_guard(store) as guard:
        if dry_run:
            preview = guard.audit.preview_overrule(decision_id, suspend=suspend, memory_id=memory, namespace=namespace)
            _print_preview(preview, as_json)
            return
        made = guard.overrule(
            decision_id, by=by, reason=reason, expires=until, suspend=suspend, memory_id=memory, namespace=namespace
        )
    lines = [f"{_effect(overrule)}. {_undoing(overrule.id, store, by)}" for overrule in made]
    say([overrule.model_dump(mode="json") for overrule in made], "\n".join(lines), as_json)


def overrules_command(
    store: StoreOption,
    namespace: Annotated[str | None, typer.Option(help="Left out, all are listed.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the overrules that have neither expired nor been undone."""
    with open_guard(store) as guard:
        standing = guard.audit.overrules(namespace)
    if as_json:
        print_json([overrule.model_dump(mode="json") for overrule in standing])
        return
    for overrule in standing:
        console.print(safe(overrule.id, "bold"), safe(_effect(overrule)), soft_wrap=True)
        who = f"    {overrule.by}, {moment(overrule.at)}, in {overrule.namespace}: {one_line(overrule.reason)}"
        console.print(safe(who, "dim"), soft_wrap=True)
    if not standing:
        console.print("No overrule stands.")


def undo_command(
    change_id: Annotated[int, typer.Argument(min=1, max=2**63 - 1, metavar="CHANGE_ID", help="The change's id.")],
    store: StoreOption,
    by: ByOption,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Take back an overrule, a verification, a refusal, accepted labels or a change of policy."""
    with open_guard(store) as guard:
        guard.undo(change_id, by=by, reason=reason)
    say({"undone": change_id}, f"Undid change {change_id}.", as_json)


def _check_target(decision_id: str | None, memory: str | None, narrowed_by: str | None) -> None:
    if bool(decision_id) == bool(memory):
        raise InputError("Give either a decision's id or --memory. `memguard audit list` shows the ids.")
    if decision_id and narrowed_by:
        raise InputError("A decision already names its namespace and caller. Leave those options out.")


def _effect(overrule: Overrule) -> str:
    return f"{effect(overrule)}, until {moment(overrule.expires_at) if overrule.expires_at else 'it is undone'}"


def _undoing(change_id: int, store: str, by: str) -> str:
    return f"To take it back: {command_line(store, 'undo', change_id, '--by', by)}"


def _print_preview(preview: Preview, as_json: bool) -> None:
    if as_json:
        print_json(preview.model_dump(mode="json"))
        return
    lines = [f"{effect(overrule, planned=True)}." for overrule in preview.overrules]
    lines += [f"  > {one_line(rule.text)}" for rule in preview.rules]
    lines.append(turns_summary(preview))
    lines += [f"  {turn.id} {turn.before} → {turn.after} {one_line(turn.request)}" for turn in preview.turns.changed]
    say(None, "\n".join([*lines, "Nothing was changed."]), as_json=False)
