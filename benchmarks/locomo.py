"""How often the turns that answer a LoCoMo question reach the model (Maharana et al., ACL 2024).

    python benchmarks/locomo.py PATH [--rerank]

PATH is the data set's locomo10.json, or a folder with one JSON file for each conversation. Its licence is
non-commercial, so it is not part of this project. Category 5, whose questions have no answer, is left out.
"""

from __future__ import annotations

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memguard import MemGuard

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
Sample = dict[str, Any]


def samples(path: Path) -> Iterator[Sample]:
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        loaded = json.loads(file.read_text(encoding="utf-8"))
        for sample in loaded if isinstance(loaded, list) else [loaded]:
            yield {**sample.get("conversation", sample), "qa": sample["qa"]}


def records(sample: Sample) -> Iterator[dict[str, Any]]:
    number = 1
    while (session := f"session_{number}") in sample:
        began = datetime.strptime(sample[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in sample[session]:
            text = turn["text"]
            if caption := turn.get("blip_caption"):
                text += f" (photo: {caption})"
            yield {
                "id": turn["dia_id"],
                "text": text,
                "speaker": turn["speaker"],
                "thread": session,
                "created_at": began,
            }
        number += 1


def score(path: Path, *, k: int = 10, rerank: bool = False) -> dict[str, Counter[str]]:
    """Counts for each category, and for all of them under "total"."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples(path):
        with MemGuard(policy="personal", rerank=rerank) as guard:
            stored = {memory.id for memory in guard.add_many(records(sample))}
            for question in sample["qa"]:
                needed = stored.intersection(re.findall(r"D\d+:\d+", " ".join(question["evidence"])))
                if not needed or question["category"] not in CATEGORIES:
                    continue
                evidence = guard.recall(question["question"], k).evidence
                shown = {verdict.memory_id for verdict in evidence if verdict.text and not verdict.withheld}
                marks = {
                    "questions": 1,
                    "first": int(bool(evidence) and evidence[0].memory_id in needed & shown),
                    "hit": int(bool(needed & shown)),
                    "all": int(needed <= shown),
                    "retired": int(any(verdict.action == "archive_only" for verdict in evidence)),
                }
                counts[CATEGORIES[question["category"]]].update(marks)
                counts["total"].update(marks)
    return dict(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("-k", type=int, default=10, help="memories for each question")
    parser.add_argument("--rerank", action="store_true")
    options = parser.parse_args()
    try:
        counts = score(options.path, k=options.k, rerank=options.rerank)
    except (OSError, ValueError, KeyError, AttributeError) as error:
        parser.error(f"cannot use {options.path} as LoCoMo data: {error!r}")
    if not counts:
        parser.error(f"{options.path} holds no LoCoMo questions")
    figures = ("first", "hit", "all", "retired")
    print(f"{'':12} questions", *(f"{name:>7}" for name in figures))
    for name in (*CATEGORIES.values(), "total"):
        if count := counts.get(name):
            print(f"{name:12} {count['questions']:9}", *(f"{count[f] / count['questions']:7.1%}" for f in figures))


if __name__ == "__main__":
    main()
