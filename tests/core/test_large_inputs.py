"""Large inputs: the work is counted, and nothing is lost in them. benchmarks/large_inputs.py measures the time."""

import hashlib
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

import memguard
from memguard import MASK, MemGuard, Policy, limits
from memguard.index import matcher
from memguard.index.masker import Masker
from memguard.reading.encoder import EnglishEncoder
from memguard.rules.judge import Judge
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


def test_a_line_of_a_long_edit_is_judged_as_it_would_be_alone(guard):
    """The rule bans the code only in some cases, so it takes the model to tell."""
    guard.add("Do not use `require()` for imports.")
    line = "const { load } = require('./loader');"
    for content, stops in ((line, True), (CODE, False), (within(CODE, line), True), (f"{CODE}\n{line}", True)):
        assert guard.check_call("write_file", {"path": "src/a.ts", "content": content}).action.stops == stops


def test_a_long_call_replays_from_its_excerpt_and_meets_later_changes(guard):
    guard.add("Never use `eval()`.", id="eval", **rule("block"))
    arguments = {"path": "a.py", "content": within(CODE, "total = eval(typed)")}
    decision = guard.check_call("write_file", arguments)
    for today in (False, True):
        replay = guard.audit.replay(today=today)
        assert (replay.replayed, replay.changed) == (1, ())
    guard.overrule(decision.id, by="Mei", reason="It is a test.")
    assert [change.after for change in guard.audit.replay(today=True).changed] == ["answer"]
    assert guard.check_call("write_file", arguments).action == "answer"
    assert guard.check_call("write_file", {**arguments, "path": "b.py"}).action == "block"


def test_the_matcher_finds_every_string_and_is_not_rebuilt_for_each(monkeypatch):
    built, build = [], matcher.AhoCorasick
    monkeypatch.setattr(matcher, "AhoCorasick", lambda own, **how: built.append(len(own)) or build(own, **how))
    chance, found = random.Random(0), matcher.Matcher()
    strings = list(dict.fromkeys("".join(chance.choices("abé花", k=chance.randint(2, 8))) for _ in range(4_000)))
    text = "".join(chance.choices("abé花", k=60))
    expected = set()
    for string in strings:
        found.add(string)
        expected |= {(string, at) for at in range(len(text)) if text.startswith(string, at)}
        assert set(found.find(text)) == expected
    assert len(strings) > 1_000 and sum(built) < 25 * len(strings)
    assert len(found._automata) <= 4


def size(guard, decision):
    return len(guard.audit.show(decision.id).model_dump_json(exclude_defaults=True))


def replays(guard, **options):
    replay = guard.audit.replay(**options)
    return replay.replayed and not replay.changed and not replay.skipped


def test_a_value_that_many_notes_hold_is_judged_once(guard, monkeypatch):
    guard.add_many({"text": f"The password of printer {n} is {SECRET}."} for n in range(60))
    asked, withheld = [], Masker._withheld
    monkeypatch.setattr(Masker, "_withheld", lambda *given: asked.append(1) or withheld(*given))
    assert guard.mask_many([f"try {SECRET} again, " * 60] * 3) == [f"try {MASK} again, " * 60] * 3
    assert len(asked) <= 2
    decision = guard.recall("What is the password of printer 7?")
    assert decision.action == "verify_first" and SECRET not in decision.context
    assert size(guard, decision) < 20_000 and replays(guard)


def test_the_one_note_that_blocks_a_common_value_is_named(guard):
    guard.add_many({"text": f"The password of printer {n} is {SECRET}."} for n in range(12))
    guard.add(f"The password of the safe is {SECRET}.", id="safe", allowed_action_hint="block")
    decision = guard.screen("What do I type?", [{"text": f"Type {SECRET} twice."}])
    assert "safe" in {reason.memory_id for reason in decision.evidence[0].reasons}


def test_a_text_of_many_values_leaves_a_small_record_that_replays(guard):
    keys = [hashlib.sha256(bytes([n])).hexdigest()[:24] for n in range(80)]
    env = "\n".join(f"SERVICE_{n}_API_KEY={key}" for n, key in enumerate(keys))
    guard.add(env)
    guard.add(f"We rotated these today: {', '.join(keys)}.")
    question = "What is the API key of service 7?"
    for decision, most in ((guard.recall(question), 15_000), (guard.screen(question, [{"text": env}]), 25_000)):
        assert decision.action == "verify_first" and len(decision.evidence[0].reasons) >= len(keys)
        assert size(guard, decision) < most
        assert not any(key in guard.audit.show(decision.id).model_dump_json() for key in keys)
    assert replays(guard) and replays(guard, today=True)


def test_a_crowd_of_rules_leaves_a_small_record_that_replays(guard):
    scope = {"governs": {"any_terms": ["refund"]}}
    guard.add_many(
        {"text": f"Mind the gap at platform {n}.", "id": f"c{n}", **scope, **rule("warn")} for n in range(60)
    )
    guard.add("Never refund a card payment in cash.", id="ban", **scope, **rule("block"))
    decision = guard.recall("Refund this card payment in cash.", k=1)
    record = guard.audit.show(decision.id)
    assert (len(decision.rules), record.deciding.memory_id) == (61, "ban")
    assert len(record.rules) + record.rules_left_out == 61 and len(record.rules) <= 2 * limits.RECORDED_ALIKE + 3
    assert replays(guard) and replays(guard, today=True)
    assert guard.audit.replay(Policy(mode="observe")).changed[0].enforced_after == "answer"
    # An erasure finds records by the rules that they name, so no other rule's words may be there.
    named = {item.memory_id for item in record.rules}
    assert all((f"platform {n}." in record.shown) == (f"c{n}" in named) for n in range(60))


@pytest.mark.parametrize(("rules", "approvals"), [(50, 1), (51, 2)])
def test_an_approval_covers_the_rules_that_its_record_names(guard, rules, approvals):
    held = {"applies_when": 'tool == "pay"', **rule("verify_first")}
    guard.add_many({"text": f"Payments need the approval of manager {n}.", **held} for n in range(rules))
    for _ in range(approvals):
        guard.verify(guard.check_call("pay", {}).id, by="Mei")
    assert guard.check_call("pay", {}).action == "answer"


def test_documents_past_the_limit_are_not_kept_or_replayed(guard, monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_DOCUMENT_CHARACTERS", 300)
    monkeypatch.setattr(limits, "RECORDED_CHARACTERS", 200)
    documents = [{"text": "Tea is at four."}, {"text": "Cake is at five. " * 20, "about": "ana"}]
    decision = guard.screen("When is tea?", documents)
    record = guard.audit.show(decision.id)
    assert [document.text.strip() for document in record.documents] == ["Tea is at four.", "[not kept]"]
    assert len(record.shown) <= 200 < len(decision.context)
    assert guard.audit.replay().skipped == {"wrapped": (decision.id,)}
    guard.erase_person(speaker="ana", confirm=True)
    assert guard.audit.list() == []


@pytest.mark.parametrize(("body", "asked"), [("Hello.", 1), (PROSE[:5_000], 0)], ids=["short", "long"])
def test_a_judge_never_sees_lines_that_were_not_read_for_private_words(monkeypatch, body, asked):
    seen = []
    monkeypatch.setattr(Judge, "review", lambda _, request, matches, *__: seen.append(request) or matches)
    with MemGuard(judge=SimpleNamespace(invoke=str)) as guard:
        guard.add("Never email customers.")
        guard.check_call("send_email", {"body": body})
    assert len(seen) == asked
