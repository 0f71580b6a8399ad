"""The guarantee that nothing is overwritten, against a small model of the three states."""

import random

import pytest

from memguard import InputError, MemGuard, NotFoundError
from tests.conversations.helping import actions, on_disk


@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_overwritten(seed, folder):
    """After any adds, replacements, retractions and erasures, only erased text is gone and both chains verify."""
    rng = random.Random(seed)
    added, parents, retracted, erased = {}, {}, set(), set()

    def replaced(name):
        return any(child not in retracted or replaced(child) for child, parent in parents.items() if parent == name)

    with MemGuard(folder) as guard:
        for step in range(30):
            living = [name for name in added if name not in erased]
            name, move = (
                rng.choice(living or [None]),
                rng.choice(["add", "replace", "replace", "retract", "erase", "redo"]),
            )
            head = guard.audit.head()
            if name is None or move in ("add", "replace"):
                new = f"m{step}"
                parents[new] = name if move == "replace" else None
                text = f"Shelf {step} holds the wombat{chr(97 + step // 26)}{chr(97 + step % 26)} crate."
                added[new] = guard.add(text, id=new, speaker="Ana", supersedes=parents[new])
            elif move == "retract":
                guard.retract(name)
                retracted.add(name)
            elif move == "erase":
                guard.erase(name)
                erased.add(name)
            else:
                with pytest.raises(InputError):
                    guard.add("Something else.", id=name)
            expected = {n: "archive_only" if replaced(n) else "answer" for n in set(added) - erased - retracted}
            assert actions(guard.recall("Which shelf holds the crate?", k=50)) == expected
            assert guard.audit.verify(head)

    with MemGuard(folder) as reopened:
        for name, memory in added.items():
            assert bool(on_disk(folder, memory.text.split()[-2])) == (name not in erased)
            if name in erased:
                with pytest.raises(NotFoundError):
                    reopened.get(name)
            else:
                assert reopened.get(name) == memory
                assert memory in reopened.history(name)
