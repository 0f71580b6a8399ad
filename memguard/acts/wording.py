"""Writes an act as the words that the rule model reads. Changing them means training it again."""

from __future__ import annotations

from memguard.acts.act import Act, Argument

_DESCRIPTION = 120
_PATH_PARTS = 5


def heading(act: Act) -> str:
    """Who calls which tool, and what the tool says that it does."""
    who = f"as {', '.join(act.roles)}: " if act.roles else ""
    if act.tool is None:
        return f"{who}request:"
    about = act.description.partition(". ")[0][:_DESCRIPTION].rstrip(".")
    return f"{who}call {act.tool} ({about}):" if about and not act.commands else f"{who}call {act.tool}:"


def body(act: Act) -> str:
    """Short arguments come first, so that a long one cannot push them out of the model's window."""
    if act.tool is None:
        return act.text
    if not act.commands and (act.old_text or act.new_text):
        return _edit(act)
    listed = [_argument(argument, act) for argument in act.arguments]
    return "; ".join(sorted(listed, key=lambda words: len(words) > _DESCRIPTION))


def _argument(argument: Argument, act: Act) -> str:
    value = str(argument.value)
    if act.commands and argument.keys[-1] in ("command", "cmd"):
        return value
    value = _shortened(value) if value in act.paths else "production" if value == "prod" else value
    return f"{' '.join(argument.keys)} = {value}"


def _edit(act: Act) -> str:
    """The lines that stay as they were say nothing about what an edit does."""
    old, new = (dict.fromkeys(map(str.strip, text.splitlines())) for text in (act.old_text, act.new_text))
    added, removed = (" ".join(line for line in one if line not in other) for one, other in ((new, old), (old, new)))
    parts = [*map(_shortened, act.changed_paths), added and f"adds {added}", removed and f"removes {removed}"]
    return "; ".join(filter(None, parts))


def _shortened(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[-_PATH_PARTS:]) if len(parts) > _PATH_PARTS + 1 else path
