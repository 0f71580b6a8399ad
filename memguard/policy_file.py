"""Loads a policy from a name, a mapping, or a TOML, YAML or JSON file."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from memguard import limits
from memguard.decoding import decode
from memguard.errors import InputError
from memguard.policy import Policy
from memguard.validation import validated

PolicyLike = Policy | Mapping[str, Any] | str | os.PathLike[str] | None


class _StrictLoader(yaml.SafeLoader):
    """YAML lets a repeated key silently win, which could undo a stricter setting above it."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [str(key.value) for key, _ in node.value]
        if len(keys) != len(set(keys)):
            raise ValueError(f"a key is repeated in the block at line {node.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated in one object")
    return unique


def load_policy(source: PolicyLike) -> Policy:
    """The policy that `source` gives: a Policy, a mapping, a file, "personal", or for None the default.

    Raises:
        InputError: It cannot be read, or a setting is not valid.
    """
    policy = _policy_of(source)
    # Checked here, since a policy that is stored already must load. JSON could not read a far larger number back.
    if max(policy.max_context_tokens, policy.audit.retention_days or 0) > limits.WHOLE_NUMBER:
        raise InputError(f"Cannot use the policy: it has a number over {limits.WHOLE_NUMBER:,}.")
    return policy


def _policy_of(source: PolicyLike) -> Policy:
    if isinstance(source, Policy):
        return source
    if source is None or source == "default":
        return Policy()
    if source == "personal":
        return Policy.personal()
    if isinstance(source, Mapping):
        return validated(Policy, source, "the policy")
    if not isinstance(source, str | os.PathLike):
        raise InputError('`policy` must be a Policy, a mapping, a file or "personal".')
    path = Path(os.path.expanduser(source))  # noqa: PTH111  # Path's own raises where the user is unknown
    settings = _parse(path, _read(path))
    if settings is None or settings == {}:
        # A file that was cut short must not put a strict store back on the defaults.
        raise InputError(f'The policy {path} has no settings. For the defaults, leave it out or give "default".')
    return validated(Policy, settings, f"the policy in {path}")


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.POLICY_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f'Cannot read the policy {path}: {cause}. Give a TOML or YAML file, or "personal".') from None
    if len(raw) > limits.POLICY_BYTES:
        raise InputError(f"The policy {path} is over {limits.POLICY_BYTES:,} bytes. Is it the right file?")
    if (text := decode(raw)) is None:
        raise InputError(f"The policy {path} is neither all UTF-8, UTF-16 nor Windows-1252. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(path: Path, text: str) -> Any:
    try:
        match path.suffix.lower():
            case ".toml":
                return tomllib.loads(text)
            case ".yaml" | ".yml":
                return yaml.load(text, _StrictLoader)  # noqa: S506  # a subclass of the safe loader
            case ".json":
                return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"Cannot parse the policy {path}: {error}") from None
    raise InputError(f"The policy {path} must end in .toml, .yaml, .yml or .json.")
