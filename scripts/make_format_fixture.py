"""Writes the small store that tests/storage/test_formats.py opens.

    python scripts/make_format_fixture.py

Run it when a format is added. A released format's fixture is never written again: it stands for users' stores.
"""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path

from memguard import MemGuard, Policy
from memguard.ledger.schema import MIGRATIONS

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
FAR_OFF = "2999-01-01"
RECORDS: list[dict[str, object]] = [
    {
        "id": "rule",
        "text": "Never delete the production database.",
        "allowed_action_hint": "block",
        "governs": {"any_terms": ["production database"]},
    },
    {
        "id": "suspended",
        "text": "Never restart the mail server.",
        "allowed_action_hint": "block",
        "governs": {"any_terms": ["mail server"]},
    },
    {"id": "vault", "text": "The vault password is Otter-Kiln-52.", "memory_type": "credential"},
    {"id": "rent-1", "text": "The rent is 900 a month.", "created_at": "2025-01-01"},
    {"id": "rent-2", "text": "The rent is 950 a month.", "created_at": "2025-06-01", "supersedes": "rent-1"},
    {"id": "mistake", "text": "The office has a rooftop pool."},
    {"id": "erased", "text": "Mei keeps her bicycle in bay 14."},
    {"id": "long", "text": " ".join(f"Room {n} of the annex has {n + 2} desks and a window." for n in range(20))},
    {"id": "turn", "text": "我对花生过敏", "namespace": "li", "speaker": "Li", "metadata": {"tags": ["é", 1, None]}},
    {"id": "gone", "text": "Raj plays the oboe.", "namespace": "raj"},
]


def fill(guard: MemGuard) -> None:
    """Every kind of event, and of audit record."""
    guard.add_many(RECORDS)
    guard.retract("mistake", reason="It never had one.")
    guard.set_policy(Policy.model_validate({"audit": {"record_replies": True}}), by="owner")
    guard.undo(guard.set_policy(Policy(silent_block=True), by="owner"), by="owner")
    guard.overrule(memory_id="suspended", by="owner", reason="It is being replaced.", suspend=True)
    guard.recall("Where is Mei's bicycle?")
    guard.erase("erased")
    guard.erase_namespace("raj")
    guard.verify(memory_id="vault", by="owner", caller="spent")
    guard.recall("What is the vault password?", caller="spent")
    guard.verify(memory_id="vault", by="owner", caller="ana", expires=FAR_OFF)
    guard.record_reply(guard.recall("What is the rent?", thread="one").id, "It is 950.")
    guard.check_call("delete_production_database", {"force": True})
    guard.screen("When does the gym open?", [{"text": "The gym opens at six."}])


def main() -> None:
    target = FIXTURES / f"format-{len(MIGRATIONS)}"
    with tempfile.TemporaryDirectory() as folder, MemGuard(folder) as guard:
        fill(guard)
        shutil.rmtree(target, ignore_errors=True)
        guard.backup(target / "store")
        expected = {
            "head": guard.audit.head(),
            "memories": [memory.model_dump(mode="json", exclude_defaults=True) for memory in guard.memories()],
            "audit": [[record.id, record.kind, record.action] for record in guard.audit.scan()],
        }
    text = json.dumps(expected, ensure_ascii=False, indent=1)
    (target / "expected.json").write_text(text + "\n", encoding="utf-8")
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
