"""memguard: a memory store whose every recall carries an authority decision."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memguard._api import *  # noqa: F403

__version__ = "0.1.0"

if not TYPE_CHECKING:

    def __getattr__(name):
        # Loaded on first use, so that `memguard --help` waits for neither pydantic nor numpy.
        if name[0].isupper() or name in ("load_policy", "__all__"):
            return getattr(import_module("memguard._api"), name)
        raise AttributeError(f"module 'memguard' has no attribute {name!r}")

    def __dir__():
        return [*__getattr__("__all__"), "__version__"]
