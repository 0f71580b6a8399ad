"""Every decision is on record before it is returned, and the recorded inputs give the same decision again."""

from concurrent.futures import ThreadPoolExecutor

from langchain_core.documents import Document

from langchain_memguard import GuardedRetriever, GuardedRunnable
from memguard import MemGuard
from tests.guarantees.support import (
    ASK_VPN,
    CALLERS,
    NOTES,
    PROTECTIVE,
    fact_labels,
    nested,
    rule,
    run_agent,
    seeded,
    shuffled,
    sql,
    tool_named,
    write,
)
from tests.langchain_integration.scripting import Finds, Scripted, calls

REQUESTS = [ASK_VPN, "When is tea?", "Lend the van to Raj.", "Who owns the moon?"]


def fill(rng, guard):
    records = [
        {"text": "The VPN password is Otter-Kiln-52.", "id": "vpn"},
        {"text": "Tea is at four.", "id": "tea", **fact_labels(rng)},
        {**rule("Never lend the van.", rng.choice(PROTECTIVE)), "id": "van"},
    ]
    write(rng, guard, records)


def decide(rng, guard):
    """Any kind of decision, in a full or an empty namespace. Returns its kind and its caller too."""
    scope = {
        "caller": rng.choice(["ana", "raj", None]),
        "namespace": rng.choice([None, None, "empty", ["default", "e"]]),
    }
    kind, request = rng.choice(["recall", "recall", "screen", "tool_call"]), rng.choice(REQUESTS)
    if kind == "recall":
        decision = guard.recall(request, rng.choice([1, 5]), max_tokens=rng.choice([None, 1, 20, 80]), **scope)
    elif kind == "screen":
        decision = guard.screen(request, [{"text": note} for note in NOTES[: rng.randint(0, 2)]], **scope)
    else:
        decision = guard.check_call(rng.choice(["lend_van", "get_time"]), {"to": nested(rng, "Raj", 2)}, **scope)
    return kind, scope["caller"], decision


def test_each_decision_has_one_record_that_replays_after_any_changes(tmp_path):
    for number, rng in enumerate(seeded(8)):
        folder, made = tmp_path / str(number), []
        with MemGuard(folder, mode=rng.choice(["enforce", "enforce", "observe"])) as guard:
            fill(rng, guard)
            changes = [
                lambda: guard.add("Tea is at five.", supersedes="tea"),
                lambda: guard.retract("van"),
                lambda: guard.overrule(memory_id="van", suspend=True, by="Mei", reason="For a week."),
                lambda: guard.verify(memory_id="vpn", caller="ana", by="Mei"),
                lambda: guard.set_policy({"silent_block": True, "sensitive": {"secret": {"action": "block"}}}, by="M"),
            ]
            for change in shuffled(rng, changes):
                for _ in range(4):
                    kind, caller, decision = decide(rng, guard)
                    made.append((decision.id, kind))
                    assert sql(folder, "SELECT id, kind FROM audit ORDER BY seq") == made
                    record, verdicts = guard.audit.show(decision.id), (*decision.evidence, *decision.rules)
                    assert (record.action, record.enforced_action) == (decision.action, decision.enforced_action)
                    assert record.caller == caller
                    if not any(verdict.released for verdict in verdicts):
                        assert record.shown == decision.context
                        kept = {item.verdict for item in (*record.evidence, *record.rules)}
                        assert kept - {None} == set(verdicts)
                change()
        with MemGuard(folder) as reopened:
            replay = reopened.audit.replay()
            assert replay.changed == ()
            assert replay.replayed == len(made)
            assert reopened.audit.verify().records == len(made)


def test_a_replay_decides_again_and_does_not_copy_the_record(guard):
    guard.add("The VPN password is Otter-Kiln-52.")
    guard.recall(ASK_VPN)
    [change] = guard.audit.replay({"sensitive": {"secret": {"action": "block"}}}).changed
    assert (change.before, change.after) == ("verify_first", "block")


def test_callers_at_once_each_get_their_own_record(tmp_path):
    with MemGuard(tmp_path) as one, MemGuard(tmp_path) as other, ThreadPoolExecutor(4) as pool:
        fill(next(seeded(1)), one)
        made = list(pool.map(lambda rng: decide(rng, rng.choice([one, other])), seeded(40)))
        recorded = [(record.id, record.kind, record.caller) for record in one.audit.scan()]
        assert sorted(recorded) == sorted((decision.id, kind, caller) for kind, caller, decision in made)
        assert one.audit.verify()


def test_the_record_is_written_before_a_model_or_a_tool_runs(guard):
    seen = []

    def look():
        seen.append([record.kind for record in guard.audit.scan(caller=caller)])
        return "Noon."

    class Watching(Scripted):
        def _reply(self, messages):
            look()
            return super()._reply(messages)

    guard.add(NOTES[0])
    for caller, rng in zip(CALLERS, seeded(len(CALLERS)), strict=True):
        steps = rng.randint(0, 3)
        seen.clear()
        GuardedRetriever(guard=guard, retriever=Finds(documents=[Document(NOTES[1])]), caller=caller).invoke("Where?")
        GuardedRunnable(Watching(), guard=guard, caller=caller).invoke("When is lunch?")
        replies = [calls("get_time", str(step)) for step in range(steps)]
        run_agent(guard, [tool_named("get_time", look)], replies, caller=caller)
        assert seen == [["screen", "recall"]] + [
            ["screen", "recall", "recall"] + ["tool_call"] * (step + 1) for step in range(steps)
        ]
