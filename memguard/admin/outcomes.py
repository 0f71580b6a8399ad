"""What became of each decision that was held for a person, as the ledger tells it."""

from __future__ import annotations

from collections.abc import Iterable

from memguard.admin.change_log import Change
from memguard.record import HeldOutcome, Record


class Outcomes:
    def __init__(self, changes: Iterable[Change]) -> None:
        self._latest: dict[str, HeldOutcome] = {}
        self._resumed: dict[str, str] = {}
        for change in changes:
            if change.kind in ("approval", "refusal") and change.decision_id and not change.undone_at:
                self._note(change.decision_id, change)

    def added_to(self, record: Record) -> Record:
        outcome = self._latest.get(record.id)
        if outcome is None and record.held:
            # The first release kept no refusals, and its approvals named no decision.
            outcome = HeldOutcome(state="pending" if record.format > 1 else "unknown")
        return record.model_copy(update={"outcome": outcome, "resumes": self._resumed.get(record.id)})

    def _note(self, decision_id: str, change: Change) -> None:
        if change.led_to:
            self._resumed[change.led_to] = decision_id
        earlier = self._latest.get(decision_id)
        if earlier and earlier.state == "approved" and earlier.led_to:
            return  # One approval can cover several memories, and the call has been made.
        self._latest[decision_id] = HeldOutcome(
            state="approved" if change.kind == "approval" else "edited" if change.led_to else "refused",
            by=change.by,
            at=change.at,
            reason=change.reason,
            change_id=change.id,
            expires_at=change.expires_at,
            led_to=change.led_to,
        )
