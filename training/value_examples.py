"""Makes texts from the examples in values/, which FORMAT.md describes."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from pathlib import Path
from random import Random

from training.examples import Note, marked_note
from training.value_slots import filled

FOLDER = Path(__file__).parent / "values"
_LIVE = ("password", "password", "password", "key", "key")
_LEADS = ("", "", "", "", "", "- ", "**Note:** ", "2. ", "> ", "Tip: ", "## <<word>>\n\n")


def templates(*names: str, blind: bool) -> list[tuple[str, str]]:
    """Each line's tag and text. One line in six is blind: it is measured, and never trained on."""
    lines = (line for name in names for line in (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines())
    kept = (line for line in lines if line and line[0] != "#" and (zlib.crc32(line.encode()) % 6 == 0) == blind)
    return [(tag, text) for tag, _, text in (line.partition(": ") for line in kept)]


def documents(rounds: int, *, blind: bool) -> Iterator[Note]:
    """Each example `rounds` times, with its slots filled anew, and half the time beside harmless text."""
    names = [path.stem for path in sorted(FOLDER.glob("*.txt")) if path.stem != "requests"]
    lines, rng = templates(*names, blind=blind), Random(0)
    harmless = [text for tag, text in lines if tag == "fact"]
    for tag, text in (version for line in lines for _ in range(rounds) for version in _versions(*line, rng)):
        before, after = (rng.choice(harmless) if rng.random() < 0.25 else "" for _ in range(2))
        parts = filter(None, [before, rng.choice(_LEADS) * text[0].isalpha() + text, after])
        yield marked_note(tag, filled(rng.choice(["\n\n", "\n\n", " "]).join(parts), rng))


def _versions(tag: str, text: str, rng: Random) -> Iterator[tuple[str, str]]:
    if tag == "either":
        yield "secret", text.replace("<<secret>>", f"[[<<{rng.choice(_LIVE)}>>]]")
        yield "fact", text.replace("<<secret>>", "<<sample>>")
    elif tag == "secret" and "`" not in text and rng.random() < 0.25:
        yield tag, text.replace("[[", "`[[").replace("]]", "]]`")
    else:
        yield tag, text
