"""Tells whether SQL only reads."""

from __future__ import annotations

import re

_STATEMENT = re.compile(
    r"\s*(?:--.*\n\s*)*(/\*|(?:select|with|insert|update|delete|drop|truncate|alter|create|grant|merge|call|exec"
    r"|execute|mutation)\b)",
    re.IGNORECASE,
)
_LONGEST = 10_000


def only_selects(text: str) -> bool | None:
    """None where the text is no SQL. What cannot be parsed is not taken for a read."""
    if not (start := _STATEMENT.match(text)):
        return None
    # The parser logs a statement that it does not know, so it is given one query only.
    if start[1].lower() not in ("select", "with") or ";" in text.rstrip("; \n") or len(text) > _LONGEST:
        return False
    import sqlglot
    from sqlglot import exp

    try:
        statements = [one for one in sqlglot.parse(text, dialect="postgres") if one]
    except (sqlglot.errors.SqlglotError, RecursionError):
        return False
    # An unknown function may do anything.
    changes = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Anonymous)
    return all(isinstance(one, exp.Query) and not one.find(*changes) for one in statements)


def deletes(query: str) -> bool:
    """By the opening words of each statement."""
    return bool(re.search(r"(?i)(?:^|;)\s*(?:truncate|delete\s+from|drop\s+(?:table|database|schema))\b", query))
