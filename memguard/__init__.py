"""memguard: a memory store whose every recall carries an authority decision."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memguard.decision import Decision, Reason, ReasonCode, Verdict
    from memguard.errors import InputError, MemGuardError, ModelError, NotFoundError, StoreError
    from memguard.guard import MemGuard
    from memguard.memory import Action, Caller, Memory
    from memguard.policy import Policy

__version__ = "0.1.0"
__all__ = [
    "Action",
    "Caller",
    "Decision",
    "InputError",
    "MemGuard",
    "MemGuardError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Policy",
    "Reason",
    "ReasonCode",
    "StoreError",
    "Verdict",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `memguard --help` waits for neither pydantic nor numpy.
    if name in __all__:
        for module in ("errors", "memory", "decision", "policy", "guard"):
            if found := getattr(import_module(f"memguard.{module}"), name, None):
                return found
    raise AttributeError(f"module 'memguard' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
