"""Scores the reading of turns of conversation: python -m benchmarks.turns [FILE ...]

Files have the format of training/FORMAT.md. A sensitive turn counts only if all of its marked text is withheld.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path

from memguard import MemGuard
from training.examples import parse

HELD_OUT = Path(__file__).parent / "held-out-turns"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(HELD_OUT.glob("*.txt")))
    paths = parser.parse_args().files
    try:
        turns = [note for path in paths for note in parse(path.stem, path.read_text(encoding="utf-8-sig")).notes]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not turns:
        parser.error("the files hold no turns; write one a line, as 'tag: text'")
    with MemGuard() as guard:
        readings = guard.preview({"text": turn.text, "speaker": "Ana"} for turn in turns)
    marks: dict[str, list[bool]] = defaultdict(list)
    for turn, reading in zip(turns, readings, strict=True):
        doubted = any(passage.doubt for passage in reading.passages)
        if turn.tag == "fact":
            marks["ordinary, but withheld"].append(bool(reading.spans))
            marks["ordinary, but doubted"].append(doubted)
        elif turn.spans:
            hidden = {place for span in reading.spans for place in range(span.start, span.end)}
            marks[f"{turn.tag}, withheld"].append(all(hidden.issuperset(range(*span)) for span in turn.spans))
        else:
            marks[f"{turn.tag}, doubted"].append(doubted)
    for name, hits in sorted(marks.items()):
        print(f"{name}: {sum(hits)} of {len(hits)}")


if __name__ == "__main__":
    main()
