"""`memguard policy`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memguard.cli.audit_report import one_line, say
from memguard.cli.options import JsonOption, StoreOption, open_guard
from memguard.cli.output import console, print_json, safe
from memguard.cli.oversight_options import ByOption, moment, open_as_application

if TYPE_CHECKING:
    from memguard import Policy

policy_commands = typer.Typer(no_args_is_help=True, help="See, check and publish the gate's policy.")

PolicyFile = Annotated[str, typer.Argument(help='A TOML, YAML or JSON file, "default" or "personal".')]


@policy_commands.command("show")
def _show(
    store: StoreOption,
    version: Annotated[str | None, typer.Argument(help="Left out: the published one, or the last used.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print a policy as YAML, ready to edit and publish."""
    import yaml

    with open_as_application(store) as guard:
        policy = guard.policy if version is None else guard.audit.policy(version)
    settings = policy.model_dump(mode="json")
    written = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=1_000).rstrip()
    say(settings, f"# version {policy.version}\n{written}", as_json)


@policy_commands.command("check")
def _check(file: PolicyFile, as_json: JsonOption = False) -> None:
    """Check a policy file, and list where it differs from the default."""
    from memguard import Policy, load_policy

    policy = load_policy(file)
    changes = _changes(Policy(), policy)
    message = f"{file} is valid, and is version {policy.version}.{_listed(changes)}"
    say({"version": policy.version, "changes": changes}, message, as_json)


@policy_commands.command("set")
def _set(
    file: PolicyFile,
    store: StoreOption,
    by: ByOption,
    reason: Annotated[str, typer.Option(help="Why. It is recorded.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Check a policy, and publish it to every process that uses the store."""
    from memguard import load_policy

    policy = load_policy(file)
    with open_as_application(store) as guard:
        changes = _changes(guard.policy, policy)
        change = guard.set_policy(policy, by=by, reason=reason)
    message = f"Published version {policy.version}.{_listed(changes)}\nTo take it back: memguard undo {change}"
    say({"id": change, "version": policy.version, "changes": changes}, message, as_json)


@policy_commands.command("versions")
def _versions(store: StoreOption, as_json: JsonOption = False) -> None:
    """List every policy that was used or published."""
    with open_guard(store) as guard:
        versions = guard.audit.policy_versions()
    if as_json:
        print_json([version.model_dump(mode="json") for version in versions])
        return
    for item in versions:
        how = f"change {item.id}, {moment(item.at)}, by {item.by}" if item.at else "used by an application"
        state = " (in force)" if item.in_force else " (undone)" if item.undone else ""
        reason = f": {one_line(item.reason)}" if item.reason else ""
        console.print(safe(item.version, "bold"), safe(f" {how}{state}{reason}"), soft_wrap=True)
    if not versions:
        console.print("No policy has been used or published yet.")


def _changes(before: Policy, after: Policy) -> dict[str, dict[str, Any]]:
    old, new = (dict(_flattened(policy.model_dump(mode="json"), "")) for policy in (before, after))
    return {name: {"before": old.get(name), "after": value} for name, value in new.items() if value != old.get(name)}


def _flattened(settings: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        yield from _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _listed(changes: dict[str, dict[str, Any]]) -> str:
    return "".join(f"\n  {name}: {change['before']!r} → {change['after']!r}" for name, change in changes.items())
