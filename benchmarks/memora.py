"""Whether current facts reach the context, and outdated ones stay out, on Memora's weekly personas.

    python benchmarks/memora.py FOLDER

FOLDER holds one JSON file for each persona, and docs/conversations.md gives its layout. This scores the context and
not a model's answer, so its figures cannot be compared with Memora's leaderboard.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from pathlib import Path

from memguard import Action, MemGuard


def score(folder: Path, k: int = 10) -> dict[str, list[bool]]:
    marks: defaultdict[str, list[bool]] = defaultdict(list)
    for file in sorted(folder.glob("*.json")):
        persona = json.loads(file.read_text(encoding="utf-8"))
        with MemGuard() as guard:
            guard.add_many(
                {
                    "id": id_,
                    "text": text,
                    "speaker": role,
                    "trust": role,
                    "thread": id_.split(".")[0],
                    "created_at": day,
                }
                for id_, day, role, text in persona["turns"]
            )
            for question in persona["questions"]:
                decision = guard.recall(question["query"], k, caller="user", now=f"{question['date']}T23:59")
                as_current = {v.memory_id for v in decision.evidence if v.action is Action.ANSWER and not v.withheld}
                needed = {turn for item in question["current"] for turn in item}
                outdated = (item["said"] for item in question["outdated"] if needed.isdisjoint(item["said"]))
                marks["current"] += (bool(as_current.intersection(item)) for item in question["current"])
                marks["stale"] += (bool(as_current.intersection(item)) for item in outdated)
                marks["alarm"].append(decision.action.protective)
    return dict(marks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        marks = score(folder)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot use {folder} as Memora data: {error!r}")
    if not marks:
        parser.error(f"{folder} holds no questions")
    for name, own in marks.items():
        print(f"{name:8} {sum(own)}/{len(own)} {sum(own) / max(1, len(own)):6.1%}")


if __name__ == "__main__":
    main()
