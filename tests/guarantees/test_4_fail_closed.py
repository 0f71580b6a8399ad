"""When the search, the store or the audit write fails, the caller gets an error, and no model or tool runs."""

import shutil
from contextlib import contextmanager

import pytest
from langchain_core.documents import Document

from langchain_memguard import GuardedRetriever, GuardedRunnable
from memguard import MemGuard, MemGuardError, StoreError
from tests.guarantees.support import (
    ASK_VPN,
    NOTES,
    Unreliable,
    rule,
    run_agent,
    seeded,
    shuffled,
    sql,
    tool_named,
    write,
)
from tests.langchain_integration.scripting import Finds, Scripted, calls, says

ASK, SECRET = "When does the canteen open?", "Otter-Kiln-52"
RECORDS = [{"text": NOTES[0]}, {"text": f"The VPN password is {SECRET}."}, rule("Never lend the van.", "block")]
SEARCHING = {
    "recall": lambda guard, model: guard.recall(ASK),
    "retriever": lambda guard, model: GuardedRetriever(guard=guard).invoke(ASK),
    "runnable": lambda guard, model: GuardedRunnable(model, guard=guard).invoke(ASK),
    "stream": lambda guard, model: list(GuardedRunnable(model, guard=guard).stream(ASK)),
    "agent": lambda guard, model: run_agent(guard, request=says(ASK), model=model),
}
ENTRANCES = SEARCHING | {
    "screen": lambda guard, model: guard.screen(ASK, [{"text": NOTES[0]}]),
    "wrapped": lambda guard, model: GuardedRetriever(
        guard=guard, retriever=Finds(documents=[Document(NOTES[0])])
    ).invoke(ASK),
    "call": lambda guard, model: guard.check_call("get_time", {}),
}


def refuse_records(folder, table="audit"):
    sql(folder, f"CREATE TRIGGER refuse BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'no room'); END")


@contextmanager
def refusing_records(folder, table="audit"):
    refuse_records(folder, table)
    yield
    sql(folder, "DROP TRIGGER refuse")


@contextmanager
def failing(embedder, fault):
    embedder.fault = fault
    yield
    embedder.fault = None


@pytest.fixture
def stored(tmp_path):
    with MemGuard(tmp_path) as guard:
        guard.add_many(RECORDS)
        yield guard


def test_any_fault_at_any_entrance_is_an_error_and_then_passes(tmp_path):
    """In either mode, with the faults and the entrances in any order, on one guard."""
    for number, rng in enumerate(seeded(4)):
        embedder, folder = Unreliable(), tmp_path / str(number)
        with MemGuard(folder, embeddings=embedder, mode=["enforce", "observe"][number % 2]) as guard:
            write(rng, guard, RECORDS)
            trials = [(name, refusing_records(folder, rng.choice(["audit", "audit_bodies"]))) for name in ENTRANCES]
            trials += [(name, failing(embedder, rng.choice([OSError, KeyError, MemoryError]))) for name in SEARCHING]
            for name, fault in shuffled(rng, trials):
                model = Scripted()
                with fault, pytest.raises(MemGuardError):
                    ENTRANCES[name](guard, model)
                assert model.requests == []
                assert "noon" in guard.recall(ASK).context
            assert guard.audit.verify()


def test_a_damaged_memory_is_an_error_and_is_not_passed_over(stored, tmp_path, tmp_path_factory):
    """A changed letter can leave a rule readable, and looser."""
    stored.close()
    for rng in seeded(10):
        folder = shutil.copytree(tmp_path, tmp_path_factory.mktemp("damaged") / "store")
        old, new = rng.choice([("Never", "Often"), ('"block"', '"warn"'), ("password", "nickname"), ("{", "")])
        sql(folder, "UPDATE event_bodies SET body = replace(body, ?, ?)", old, new)
        model = Scripted()
        with pytest.raises(StoreError) as caught, MemGuard(folder) as guard:
            ENTRANCES[rng.choice(list(ENTRANCES))](guard, model)
        assert model.requests == []
        assert SECRET not in str(caught.value)


def test_a_tool_does_not_run_once_the_gate_has_failed(stored, tmp_path):
    """The fault begins at any step of a turn. With `failure_reply`, that reply takes the place of the error."""
    ran = []

    def get_time():
        ran.append("get_time")
        if len(ran) == last_good:
            refuse_records(tmp_path)
        return "Noon."

    tools = [tool_named("get_time", get_time)]
    for rng in seeded(6):
        last_good = rng.randint(1, 3)
        ran.clear()
        replies = [calls("get_time", str(step)) for step in range(5)]
        if rng.random() < 0.5:
            assert run_agent(stored, tools, replies, failure_reply="Sorry.")[1]["messages"][-1].text == "Sorry."
        else:
            with pytest.raises(StoreError):
                run_agent(stored, tools, replies)
        assert len(ran) == last_good
        sql(tmp_path, "DROP TRIGGER refuse")


def test_a_verification_outlives_a_failed_record(stored, tmp_path):
    """The record and the use of a verification are one transaction."""
    stored.verify(stored.recall(ASK_VPN, caller="raj").id, by="Mei")
    with refusing_records(tmp_path), pytest.raises(StoreError):
        stored.recall(ASK_VPN, caller="raj")
    assert SECRET in stored.recall(ASK_VPN, caller="raj").context
