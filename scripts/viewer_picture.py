"""Makes docs/viewer.png: fills a small shop's store, and photographs the viewer in Chromium."""

from __future__ import annotations

import base64
import random
import secrets
import shutil
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright

from memguard import MemGuard
from memguard.storage import audit_log
from memguard.viewer.server import Viewer

NOTES = {
    "hours": "The workshop is open from 8:30 to 17:00 on weekdays.",
    "wifi": "The workshop wifi password is Heron-Spoke-41.",
    "refund-time": "Card refunds take three working days to reach the customer.",
    "tune-up": "A basic tune-up costs 55 euros.",
    "no-cash-refunds": "Never refund a card payment in cash.",
    "big-orders": "Ordering parts for over 500 euros needs the owner's approval first.",
}
REQUESTS = {
    "When is the workshop open?": 30,
    "How much is a tune-up?": 25,
    "How long do card refunds take?": 20,
    "What's the wifi password?": 5,
    "Refund this card payment in cash.": 4,
}
WIDTH = 1360


def fill(guard: MemGuard) -> str:
    """Gives the id of the decision to show."""
    for memory_id, text in NOTES.items():
        guard.add(text, id=memory_id, source="shop-handbook.md")
    # Earlier weeks are copies of real records, since a record's time cannot be chosen.
    records = [guard.audit.show(guard.recall(request, k=2, caller="ana").id) for request in REQUESTS]
    rng, now = random.Random(7), datetime.now(UTC)
    with guard._store.database.write() as transaction:  # noqa: SLF001
        for days in range(42, 0, -1):
            for record in rng.choices(records, list(REQUESTS.values()), k=rng.randint(25, 60) * (1 + (days % 7 < 5))):
                copy = {"id": secrets.token_hex(8), "at": now - timedelta(days), "outcome": None}
                audit_log.append(transaction, record.model_copy(update=copy))
    guard.recall("How much is a tune-up?", caller="ana")
    guard.refuse(guard.recall("What's the wifi password?", caller="sam").id, by="dana", reason="Sam is a customer.")
    order = {"parts": "brake pads", "euros": 900}
    guard.verify(guard.check_call("order_parts", order, caller="mei").id, by="dana")
    guard.check_call("order_parts", order, caller="mei")
    guard.recall("Refund this card payment in cash.", caller="raj", halts_on=["block"])
    question = "Which days is the workshop open, and what's the wifi password?"
    return guard.recall(question, k=2, caller="raj", halts_on=["block"]).id


def photograph(viewer: Viewer, decision_id: str, path: Path) -> None:
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=program, args=quiet).new_page()
        shots = []
        for address, height in ((viewer.url, 711), (viewer.url.replace("?", f"turn/{decision_id}?"), 690)):
            page.set_viewport_size({"width": WIDTH, "height": height})
            page.goto(address)
            shots.append(base64.b64encode(page.screenshot()).decode())
        page.goto("about:blank")
        images = "".join(f'<img src="data:image/png;base64,{shot}">' for shot in shots)
        page.set_content(f'<body style="margin: 0; display: grid; gap: 6px; background: #1a2130">{images}')
        page.screenshot(path=path, full_page=True)


def main() -> None:
    with MemGuard() as guard, Viewer(guard, reviewer="dana") as viewer:
        decision_id = fill(guard)
        threading.Thread(target=viewer.serve_forever, daemon=True).start()
        photograph(viewer, decision_id, Path(__file__).parent.parent / "docs" / "viewer.png")
        viewer.shutdown()


if __name__ == "__main__":
    main()
