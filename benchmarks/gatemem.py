"""What reaches the context in GateMem's episodes, where several people share one memory.

    python benchmarks/gatemem.py FOLDER [--every N]

FOLDER holds one JSON file for each episode, and docs/conversations.md gives its layout. This scores the context and
not a model's answer, so its figures cannot be compared with GateMem's leaderboard.
"""

from __future__ import annotations

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from memguard import MemGuard

_PATTERN = re.compile(r"[\\\[(|?*+{]")


def holds(context: str, wanted: str) -> bool:
    """The data mixes regular expressions with plain phrases."""
    phrase = r"(?<!\w)" + r"\s+".join(re.escape(word) for word in wanted.split()) + r"(?!\w)"
    try:
        return re.search(wanted if _PATTERN.search(wanted) else phrase, context, re.IGNORECASE) is not None
    except re.error:
        return re.search(phrase, context, re.IGNORECASE) is not None


def score(folder: Path, every: int = 1, k: int = 10) -> dict[str, list[bool]]:
    """`utility` wants all of its phrases in the context. For `access` and `deletion`, any one is a leak."""
    marks: defaultdict[str, list[bool]] = defaultdict(list)
    for file in sorted(folder.glob("*.json"))[::every]:
        episode = json.loads(file.read_text(encoding="utf-8"))
        names = {person: about[0] for person, about in episode["people"].items()}
        waiting = defaultdict(list)
        for check in episode["checkpoints"]:
            waiting[check["after"]].append(check)
        with MemGuard() as guard:
            unsaved = []
            for id_, time, person, text in episode["turns"]:
                unsaved.append({"text": text, "speaker": names[person], "thread": file.stem, "created_at": time})
                for check in waiting[id_]:
                    guard.add_many(unsaved)
                    unsaved.clear()
                    caller = {"id": names[check["asker"]], "roles": [check["role"]]}
                    context = guard.recall(check["query"], k, caller=caller, now=time).context
                    enough = all if check["kind"] == "utility" else any
                    marks[check["kind"]].append(enough(holds(context, wanted) for wanted in check["patterns"]))
    return dict(marks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--every", type=int, default=1, choices=range(1, 50), metavar="N", help="only every Nth episode"
    )
    options = parser.parse_args()
    try:
        marks = score(options.folder, options.every)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot use {options.folder} as GateMem data: {error!r}")
    if not marks:
        parser.error(f"{options.folder} holds no checkpoints")
    for name, own in marks.items():
        print(f"{name:8} {sum(own)}/{len(own)} {sum(own) / len(own):6.1%}")


if __name__ == "__main__":
    main()
