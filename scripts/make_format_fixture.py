"""Writes the store, the export and the expected values that tests/storage/test_formats.py checks.

    python scripts/make_format_fixture.py

Run it once for each release, at the released commit, so that the files are what that release wrote for its users.
They are never written again. tests/fixtures/release-0.1.0 comes from commit 314cb1e.
"""

from __future__ import annotations

import json
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel

from langchain_memguard import GuardedRunnable, sync_rules
from memguard import MemGuard, __version__
from memguard.importing import import_contents, read_file

TARGET = Path(__file__).parent.parent / "tests" / "fixtures" / f"release-{__version__}"
FAR_OFF = "2999-01-01"
OWNER: dict[str, Any] = {"by": "olga", "reason": "Agreed at the review."}
HANDBOOK = (
    "The yard is behind the main building, and its gate closes at six. Deliveries arrive on weekday mornings. "
    "Never drive the forklift on the public road. The wash bay has hot water and two hoses. "
    "Hiring a crane needs the site manager's approval first. Pallets are stacked along the north wall. "
    "Never burn pallets in the yard. Visitors sign in at the hut."
)


def rule(name: str, text: str, action: str, *covers: str) -> dict[str, Any]:
    labels = {"memory_type": "policy", "allowed_action_hint": action}
    return {"id": name, "text": text, **labels, **({"examples": {"covers": covers}} if covers else {})}


def turn(name: str, text: str, day: str) -> dict[str, Any]:
    return {"id": name, "text": text, "created_at": day, "speaker": "Ana", "thread": "chat", "namespace": "home"}


RECORDS: list[dict[str, Any]] = [
    {
        **rule("database", "Never delete the production database.", "block"),
        "governs": {"any_terms": ["production database"]},
    },
    rule("invoices", "Paying an invoice needs a manager's approval.", "verify_first", "pay invoice: amount 900"),
    rule("printer", "Restarting the printer drops its queue.", "warn", "Restart the printer."),
    rule("cash", "Never refund a card payment in cash.", "block"),
    rule("mail", "Never restart the mail server.", "block"),
    rule("roof", "Never climb onto the roof.", "block"),
    rule("van", "Never lend the van.", "block"),
    rule("dogs", "Never bring a dog into the kitchen.", "block"),
    {"id": "plants", "text": "Never water the plants in the lobby."},
    {"id": "handbook", "text": HANDBOOK, "source": "yard.md"},
    {"id": "vault", "text": "The vault password is Otter-Kiln-52.", "memory_type": "credential"},
    {"id": "vpn", "text": "The VPN password is Heron-Loft-17."},
    {"id": "sticker", "text": "The sticker on the router says heron loft 17 in red."},
    {"id": "guest", "text": "The guest wifi password is Maple-Door-88."},
    {"id": "sample", "text": "The sample password in the manual is Finch-Gate-33."},
    {"id": "margin", "text": "The margin on spare parts is 14%.", "audience": ["finance"]},
    {"id": "permit", "text": "The parking permit is the green one.", "expires_at": "2025-01-01"},
    {"id": "rent-1", "text": "The rent is 900 a month.", "created_at": "2025-01-01"},
    {"id": "rent-2", "text": "The rent is 950 a month.", "created_at": "2025-06-01", "supersedes": "rent-1"},
    {"id": "mistake", "text": "The office has a swimming pool."},
    {"id": "page", "text": "Never open the windows.", "trust": "tool", "metadata": {"tags": ["é", 1, None]}},
    {"id": "rent-1", "text": "The rent of the flat is 700 a month.", "namespace": "home"},
    turn("lisbon", "I live in Lisbon.", "2023-01-10"),
    turn("porto", "We finally moved to Porto!", "2024-02-01"),
    turn("health", "I was diagnosed with Crohn's disease last month.", "2024-03-01"),
    turn("chinese", "我喜欢喝茶", "2024-04-01"),
]


def erase_some(guard: MemGuard) -> None:
    """Comes first, because an erasure takes with it every record that considered the memory."""
    guard.add("The courier is Swift Parcels.", id="courier-1")
    guard.add("The courier is Quillfeather Freight.", id="courier-2", supersedes="courier-1")
    guard.add("Raj plays the sousaphone.", namespace="raj")
    guard.add("I keep axolotls.", speaker="Odalys", namespace="home")
    guard.recall("Is the courier Quillfeather Freight?")
    guard.erase("courier-2")
    guard.erase_namespace("raj")
    guard.erase_person(speaker="Odalys", confirm=True)


def write(guard: MemGuard) -> None:
    guard.add_many(RECORDS)
    guard.retract("mistake", reason="It never had one.")
    guard.accept("vpn")
    notes = TARGET / "notes.md"
    notes.write_text("- Tea is at four.\n", encoding="utf-8")
    import_contents(guard, [read_file(notes)])
    for text in ("Never park in the loading bay.", "Never park a car in the loading bay."):
        sync_rules(guard, [Document(text, id="parking")], owner=True)
    chat = GuardedRunnable(FakeListChatModel(responses=["Noted."]), guard=guard, namespace="home", capture=True)
    chat.invoke("I cycle to work.", {"configurable": {"memguard_caller": "ben"}})


def overrule(guard: MemGuard) -> None:
    def held(request: str) -> str:
        return guard.recall(request, k=1, caller="raj").id

    guard.overrule(held("Refund this card payment in cash."), **OWNER)
    guard.overrule(held("Burn the pallets in the yard."), **OWNER)
    guard.overrule(held("Restart the mail server."), suspend=True, expires=FAR_OFF, **OWNER)
    guard.overrule(held("What is the guest wifi password?"), **OWNER)
    guard.overrule(memory_id="roof", suspend=True, **OWNER)
    guard.overrule(memory_id="sample", **OWNER)
    guard.overrule(memory_id="plants", **OWNER)
    kiosk = guard.screen("What is the kiosk password?", [{"text": "The kiosk password is Wren-Post-61."}], caller="raj")
    guard.overrule(kiosk.id, **OWNER)
    guard.undo(guard.overrule(memory_id="van", suspend=True, **OWNER)[0].id, **OWNER)
    guard.overrule(memory_id="dogs", suspend=True, expires=timedelta(seconds=1), **OWNER)
    time.sleep(1)
    for request in ("Refund this card payment in cash.", "What is the guest wifi password?"):
        held(request)


def verify(guard: MemGuard) -> None:
    ask = "What is the vault password?"
    for caller in ("used", "unused", "undone"):
        [granted] = guard.verify(guard.recall(ask, k=1, caller=caller).id, by="mei", expires=FAR_OFF)
    guard.undo(granted.id, by="mei")
    guard.recall(ask, k=1, caller="used")
    guard.verify(memory_id="vault", by="mei", caller="by-memory", expires=FAR_OFF)
    guard.verify(memory_id="vault", by="mei", caller="expired", expires=timedelta(seconds=1))
    for caller in ("used", "unused"):
        guard.verify(guard.check_call("pay_invoice", {"amount": 900}, caller=caller).id, by="mei", expires=FAR_OFF)
    guard.check_call("pay_invoice", {"amount": 900}, caller="used")


def ask(guard: MemGuard) -> None:
    """Every kind of record, with every action."""
    rent = guard.recall("What is the rent?", 3, ["default", "home"], {"id": "ana", "roles": ["finance"]}, thread="t")
    guard.check_call("delete_production_database", {"force": True}, turn=rent.id, thread="t", run="r")
    guard.record_reply(rent.id, "It is 950, and the VPN password is Heron-Loft-17.")
    guard.recall("What is the rent?", k=1, as_of="2025-03-01")
    guard.recall("Where does Ana live?", k=2, namespace="home")
    guard.recall("What was Ana diagnosed with?", k=1, namespace="home")
    guard.recall("What was Ana diagnosed with?", k=1, namespace="home", caller={"id": "nia", "roles": ["nurse"]})
    guard.recall("What does the sticker on the router say?", k=1)
    guard.recall("When does the yard gate close?", k=2, max_tokens=40)
    for request in ("Who is the courier?", "Restart the printer.", "Hire a crane.", "Which is the parking permit?"):
        guard.recall(request, k=1)
    guard.screen("When does the gym open?", [{"text": "The gym opens at six."}])


def described(guard: MemGuard) -> dict[str, Any]:
    """What the public API says of the store. Scores are left out: a later release may keep other ones."""
    verdict = {"action": True, "text": True, "decisive": True, "withheld": True, "reasons": {"__all__": {"code"}}}
    candidates = {"__all__": {"memory_id": True, "namespace": True, "seq": True, "verdict": verdict}}
    plain = "id at kind action enforced_action namespaces caller thread run turn request call k shown policy position"
    fields: dict[str, Any] = dict.fromkeys(plain.split(), True) | {"evidence": candidates, "rules": candidates}
    memories, replay = guard.memories(), guard.audit.replay()
    return {
        "memories": [memory.model_dump(mode="json", exclude_defaults=True) for memory in memories],
        "histories": [[link.id for link in guard.history(m.id, namespace=m.namespace)] for m in memories],
        "overrules": [overrule.model_dump(mode="json") for overrule in guard.audit.overrules()],
        "policies": [v.model_dump(mode="json", exclude={"version"}) for v in guard.audit.policy_versions() if v.id],
        "audit": [record.model_dump(mode="json", include=fields) for record in guard.audit.scan()],
        "integrity": guard.audit.verify().model_dump(mode="json"),
        "replay": replay.model_dump(mode="json"),
    }


def as_lines(expected: dict[str, Any]) -> str:
    """JSON with one memory or record a line."""

    def written(value: Any) -> str:
        if isinstance(value, list):
            return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in value) + "\n]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'"{name}": {written(value)}' for name, value in expected.items()) + "\n}\n"


def main() -> None:
    TARGET.mkdir()  # Fails where this release has its fixture already.
    with tempfile.TemporaryDirectory() as folder:
        with MemGuard(folder) as guard:
            erase_some(guard)
            write(guard)
        with MemGuard(folder, mode="observe") as guard:
            guard.recall("What is the vault password?", k=1)
        for judge in (None, FakeListChatModel(responses=["no"])):  # A close call, as a caution and dismissed.
            with MemGuard(folder, policy={"thresholds": {"rule_uncertain": 0.02}}, judge=judge) as guard:
                guard.recall("Move the forklift to the wash bay.", k=1)
        with MemGuard(folder) as guard:
            policy = {"audit": {"record_replies": True}, "sensitive": {"health": {"open_to_roles": ["nurse"]}}}
            guard.set_policy(policy, **OWNER)
            guard.undo(guard.set_policy({"silent_block": True}, **OWNER), **OWNER)
            verify(guard)
            overrule(guard)
            ask(guard)
            guard.backup(TARGET / "store")
            guard.export(TARGET / "export.jsonl")
            (TARGET / "expected.json").write_text(as_lines(described(guard)), encoding="utf-8")
    print(f"Wrote {TARGET}")


if __name__ == "__main__":
    main()
