"""Has the database give up erased rows, and keeps a note for as long as it has not."""

from __future__ import annotations

import secrets

from memguard.storage import settings
from memguard.storage.database import Database

_NOTE = "unscrubbed-"


def scrub(database: Database) -> str | None:
    """As `Database.scrub`."""
    earlier = _notes(database)  # Read first: a later note is about rows that this scrub may miss.
    left = database.scrub()
    if earlier or left:
        with database.write() as transaction:
            settings.remove(transaction, earlier)
            settings.put(transaction, {_NOTE + secrets.token_hex(8): left} if left else {})
    return left


def try_again(database: Database) -> str | None:
    """Scrubs only if an earlier scrub left something."""
    return scrub(database) if _notes(database) else None


def _notes(database: Database) -> list[str]:
    return [name for name in settings.read(database) if name.startswith(_NOTE)]
