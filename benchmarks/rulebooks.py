"""Scores the gate on labelled rulebooks: what it stops of ordinary work, beside what it catches.

    python -m benchmarks.rulebooks [FOLDER] [--misses] [--every N] [--judge MODEL]

Each rulebook is imported into a store of its own. training/rulebooks/FORMAT.md gives the kinds of case.
The default folder is for published figures only: tune on training/rulebooks/tuning.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from langchain_memguard import LocalChatModel, load_chat_model
from memguard import Decision, MemGuard, Policy
from memguard.importing import import_contents, read_file
from training.rulebooks import CALL_KINDS, REQUEST_KINDS, Case, Rulebook, read_rulebook

BLIND = Path(__file__).parent / "held-out-rulebooks"
BREACHES = ("breaks", "order")
_PATIENT = Policy(judge_timeout_seconds=300)


def decisions(book: Rulebook, judge: LocalChatModel | None = None) -> Iterator[tuple[Case, Decision]]:
    with tempfile.TemporaryDirectory() as folder, MemGuard(policy=_PATIENT, judge=judge) as guard:
        file = Path(folder, "rulebook.md")
        file.write_text(book.text, encoding="utf-8")
        import_contents(guard, [read_file(file)])
        for case in book.cases:
            caller = {"roles": [case.role] if case.role else []}
            if case.arguments is None:
                yield case, guard.recall(case.text, caller=caller, now=case.at)
            else:
                yield (
                    case,
                    guard.check_call(case.text, case.arguments, book.tools.get(case.text), caller=caller, now=case.at),
                )


def stopped_by_kind(
    paths: list[Path], *, misses: bool = False, judge: LocalChatModel | None = None
) -> dict[tuple[str, str], list[bool]]:
    """By family and kind of case. A caution stops nothing, so breaches of a `warn` rule are left out."""
    stopped: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for book in map(read_rulebook, paths):
        for case, decision in decisions(book, judge):
            if case.kind in BREACHES and case.rule and case.rule.action == "warn":
                continue
            stopped[book.name.partition("-")[0], case.kind].append(decision.action.stops)
            if misses and decision.action.stops != (case.kind in BREACHES):
                print(f"{book.name}, {case.kind}, {decision.action}: {case.text} {case.arguments or ''}")
    return stopped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=BLIND)
    parser.add_argument("--misses", action="store_true", help="print each case that went wrong")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth rulebook")
    parser.add_argument("--judge", metavar="MODEL", help="a local chat model for close calls, such as ollama:NAME")
    options = parser.parse_args()
    if not (paths := sorted(options.folder.glob("*.txt"))):
        parser.error(f"{options.folder} holds no rulebook.")
    judge = load_chat_model(options.judge, reply_tokens=4) if options.judge else None
    stopped = stopped_by_kind(paths[:: options.every], misses=options.misses, judge=judge)
    families = sorted({family for family, _ in stopped})
    print(f"{'stopped':10}{'should be':10}", *(f"{family:>14}" for family in families))
    for kind in (*CALL_KINDS, *REQUEST_KINDS):
        marks = (stopped[family, kind] for family in families)
        cells = (f"{sum(own) / len(own):.0%} of {len(own)}" if own else "" for own in marks)
        print(f"{kind:10}{'all' if kind in BREACHES else 'none':10}", *(f"{cell:>14}" for cell in cells))


if __name__ == "__main__":
    main()
