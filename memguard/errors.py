"""Every error that memguard raises on purpose. Messages say what to do, and never quote memory text."""


class MemGuardError(Exception):
    """The base of memguard's errors."""


class InputError(MemGuardError, ValueError):
    """A memory, request, policy or file is not valid. Nothing was written."""


class RefusedDecisionError(InputError):
    """Someone has refused the decision by name, so it cannot be approved until that is undone."""


class NotFoundError(MemGuardError, LookupError):
    """No memory or decision has that id."""


class StoreError(MemGuardError):
    """The store cannot be opened, read or written."""


class ModelError(MemGuardError):
    """A model cannot be loaded or run."""
