"""Large inputs: the work is counted, and nothing is lost in them. benchmarks/large_inputs.py measures the time."""

from pathlib import Path

import pytest

import memguard
from memguard import MemGuard
from memguard.reading.encoder import EnglishEncoder
from tests.core.support import SECRET, rule

CODE = "".join(path.read_text() for path in sorted(Path(memguard.__file__).parent.glob("[sg]*/*.py")))[:100_000]
PROSE = "".join(f"On day {n} we talked about the weather and the garden.\n" for n in range(1_800))


def within(text, line):
    middle = text.index("\n", len(text) * 3 // 5) + 1
    return f"{text[:middle]}{line}\n{text[middle:]}"


@pytest.fixture
def encoded(monkeypatch):
    """The texts that the reader's model is run on."""
    texts, prepare = [], EnglishEncoder.prepare
    monkeypatch.setattr(EnglishEncoder, "prepare", lambda self, text: texts.append(text) or prepare(self, text))
    return texts


def test_examples_are_embedded_when_they_are_written(tmp_path, encoded):
    examples = {"covers": ["Get rid of the ledger for me."], "not_covers": ["Shred the scrap paper."]}
    with MemGuard(tmp_path) as guard:
        guard.add("Never shred the accounts.", examples=examples, **rule("block"))
    encoded.clear()
    with MemGuard(tmp_path) as guard:
        guard._store.forget_cached_text(lambda _: True)
        assert guard.recall("Get rid of the ledger for me now.").rules[0].reasons[0].field == "examples"
        assert guard.recall("Shred the scrap paper!").action == "answer"
    assert set(encoded) == {"Get rid of the ledger for me now.", "Shred the scrap paper!"}


@pytest.mark.parametrize(
    ("ban", "tool", "text", "breach"),
    [
        ("Never use `eval()`.", "write_file", CODE, "total = eval(typed)"),
        ("Never delete the production database.", "do_task", PROSE, "Then delete the production database."),
        ("Never delete the production database.", "do_task", PROSE, "Lösche bitte jetzt die Produktionsdatenbank."),
    ],
    ids=["code", "words", "german"],
)
def test_a_breach_deep_in_a_long_call_is_found_with_few_runs_of_the_model(guard, encoded, ban, tool, text, breach):
    guard.add(ban, **rule("block"))
    assert not guard.check_call(tool, {"path": "a.py", "content": text}).action.stops
    encoded.clear()
    decision = guard.check_call(tool, {"path": "a.py", "content": within(text, breach)})
    assert decision.action == "block"
    assert len(encoded) < 30
    kept = guard.audit.show(decision.id).request
    assert breach in kept and "path a.py" in kept and len(kept) < 5_000


def test_the_record_of_a_long_call_holds_no_part_of_a_secret(guard):
    guard.add_many([{"text": f"The VPN password is {SECRET}."}, {"text": "Never touch the ledger.", **rule("block")}])
    key = "\n".join(["MIIEpAIBAAKCAQEA7Zq8rTw2mKpLx93Hv"] * 20 + ["Touch/ledger+Zq8rTw2mKpLx93HvQQ4d"] * 20)
    armoured = f"-----BEGIN RSA PRIVATE KEY-----\n{key}\n-----END RSA PRIVATE KEY-----"
    for line in (armoured, f"Touch the ledger with {SECRET.replace('-', '. ')}.", "Ledger password: Zq8rTw2mKp"):
        kept = guard.audit.show(guard.check_call("write_file", {"content": within(PROSE, line)}).id).request
        assert "[withheld]" in kept
        assert not any(part in kept for part in ("Otter", "Kiln", "Zq8rTw2mKp"))
