"""Scores the reading of values on the blind examples of training/values: python -m benchmarks.values [--misses]

A private text counts only if every letter and digit of its marked parts is withheld.
"""

from __future__ import annotations

import argparse
from collections import defaultdict

from memguard import MemGuard
from memguard.gate.text import masked
from memguard.reading.types import IDENTIFIERS
from training.value_examples import documents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--misses", action="store_true", help="print each text that was read wrongly, as masked")
    misses = parser.parse_args().misses
    notes = list(documents(4, blind=True))
    with MemGuard() as guard:
        readings = guard.preview({"text": note.text} for note in notes)
    marks: dict[str, list[bool]] = defaultdict(list)
    for note, reading in zip(notes, readings, strict=True):
        ranges = [(span.start, span.end) for span in reading.spans]
        hidden, private = (
            {at for start, end in spans for at in range(start, end) if note.text[at].isalnum()}
            for spans in (ranges, note.spans)
        )
        right = private <= hidden if private else not hidden
        marks[f"{note.tag}, withheld" if private else "harmless, left whole"].append(right)
        if note.tag in IDENTIFIERS and right:
            marks["value withheld, and at most ten letters beside it"].append(len(hidden - private) <= 10)
        if misses and not right:
            print(f"{note.tag}: {masked(note.text, ranges)!r}")
    for name, hits in sorted(marks.items()):
        print(f"{name}: {sum(hits)} of {len(hits)}")


if __name__ == "__main__":
    main()
