"""Checks rulebook files, and counts their rules and cases."""

import sys
from collections import Counter
from pathlib import Path

from training.rulebooks import read_rulebook

books = [read_rulebook(Path(name)) for name in sys.argv[1:]]
print(f"{len(books)} rulebooks of {sum(len(book.text.split()) for book in books)} words")
print("rules:", dict(Counter(rule.action for book in books for rule in book.rules)))
print("cases:", dict(Counter(case.kind for book in books for case in book.cases)))
