"""Makes a memory's text safe to put in a prompt: masked, and unable to pose as a notice."""

from __future__ import annotations

import re
from collections.abc import Iterable

from memguard.gate.inputs import Range

MASK = "[withheld]"
MARK = "[memguard]"

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x1f\x7f-\x84\x86-\x9f\u00ad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# Each letter with its full-width, Cyrillic and Greek doubles, and anything but a letter between them.
_NAME = r"[\W_]{0,3}".join(f"[{like}]" for like in "mｍмμ eｅеε mｍмμ gｇɡ uｕυ aａаα rｒг dｄԁ".split())
_FORGED_MARK = re.compile(rf"[\[［【〔⟦]([\W_]{{0,8}}{_NAME}\s{{0,8}})[\]］】〕⟧]?", re.IGNORECASE)
# Chat templates mark roles, thinking and tools in three styles: with bars, as tags, and as capitals in brackets.
_TEMPLATE_TOKEN = re.compile(
    r"<(?=[|｜]|\w+[|｜]>|<?/?SYS>|/?(?:\w+:)?(?:s|[be]os|sop|tools|(?:start|end|begin)_(?:of|function)_\w+"
    r"|think(?:ing)?|arg_(?:key|value)|(?:tool|function)_(?:call|response|result)s?|(?:function|parameter)=[^<>]*)>)"
    r"|\[(?=(?:/[A-Z_]+|INST|THINK|ARGS|CALL_ID|gMASK|SYSTEM_PROMPT|MODEL_SETTINGS|AVAILABLE_TOOLS|TOOL_[A-Z]+)\])"
)


def masked(text: str, ranges: Iterable[Range], within: Range | None = None) -> str:
    """The text, or the part of it `within` a range, with each of `ranges` replaced by the mask."""
    cursor, limit = within or (0, len(text))
    pieces: list[str] = []
    for start, end in sorted(ranges):
        if end <= cursor or start >= limit:
            continue
        if start > cursor or not pieces:
            pieces += [text[cursor:start], MASK]
        cursor = end
    return "".join([*pieces, text[cursor:limit]])


def inert(text: str) -> str:
    """Drops control characters, and breaks up memguard's own mark and chat templates' role tokens."""
    if text.isascii() and text.isprintable() and "[" not in text and "<" not in text:
        return text.strip()
    text = _LINE_BREAK.sub("\n", _INVISIBLE.sub("", text))
    while (plain := _FORGED_MARK.sub(r"(\1)", text)) != text:
        text = plain
    return _TEMPLATE_TOKEN.sub(r"\g<0> ", text).strip()
