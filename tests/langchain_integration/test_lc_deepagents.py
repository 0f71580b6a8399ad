"""A deepagents agent, gated by `middleware=[MemGuardMiddleware(guard)]` and nothing else."""

import pytest
from deepagents import RubricMiddleware, create_deep_agent
from deepagents.backends import FilesystemBackend, StateBackend
from deepagents.middleware import SummarizationMiddleware
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_memguard import MemGuardMiddleware
from memguard import MASK
from memguard.errors import InputError
from tests.langchain_integration.scripting import (
    FACT,
    FORBIDDEN,
    HARMLESS,
    PASSWORD,
    SECRET,
    THREAD,
    Scripted,
    calls,
    says,
)

DELETE = calls("delete_database", name="production")
HISTORY = [("user", f"For the record: {SECRET}"), ("ai", "Noted."), ("user", "Thanks."), ("ai", "Welcome.")]


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool
    def delete_database(name: str) -> str:
        """Deletes a database."""
        ran.append(name)
        return "Deleted."

    @tool
    def pay_invoice(amount: int) -> str:
        """Pays an invoice."""
        ran.append(amount)
        return "Paid."

    return [delete_database, pay_invoice]


def task(kind="general-purpose", words="Say hello to the team.", call_id="task-1"):
    return calls("task", call_id, description=words, subagent_type=kind)


def helper(**spec):
    return {"name": "helper", "description": "Helps.", "system_prompt": "Help.", **spec}


@pytest.mark.filterwarnings("ignore:.*forked subagents")
@pytest.mark.parametrize("kind", ["general-purpose", "declared", "forked", "compiled"])
async def test_a_subagent_cannot_run_a_forbidden_tool(guard, run, tools, ran, kind):
    gate = MemGuardMiddleware(guard)
    model = Scripted(replies=[task(kind if kind == "general-purpose" else "helper"), DELETE, "Done."])
    subagents = {
        "declared": [helper()],
        "forked": [helper(mode="fork")],
        "compiled": [helper(runnable=create_agent(model, tools, middleware=[gate]))],
    }
    result = await run(
        create_deep_agent(model, tools, subagents=subagents.get(kind), middleware=[gate]), says(HARMLESS)
    )
    assert ran == []
    assert "Never delete the production database." in result["messages"][-2].text
    assert result["memguard_decision"]["action"] == "answer"


def test_a_compiled_subagent_with_ungated_tools_is_refused(guard, tools):
    subagents = [helper(runnable=create_agent(Scripted(), tools))]
    with pytest.raises(InputError, match=r"'helper'.*middleware=\[MemGuardMiddleware"):
        create_deep_agent(Scripted(), subagents=subagents, middleware=[MemGuardMiddleware(guard)])


async def test_parent_and_parallel_subagents_keep_their_own_decisions(guard, run):
    both = [*task("helper", "Greet Ana.", "1").tool_calls, *task("helper", "Greet Ben.", "2").tool_calls]
    model = Scripted(replies=[AIMessage("", tool_calls=both), "Done."])
    subagents = [helper(model=Scripted(replies=["Hello."] * 2), middleware=[MemGuardMiddleware(guard)])]
    agent = create_deep_agent(model, subagents=subagents, middleware=[MemGuardMiddleware(guard)])
    result = await run(agent, says(HARMLESS))
    assert [message.text for message in result["messages"][-3:]] == ["Hello.", "Hello.", "Done."]
    assert FACT in result["memguard_decision"]["context"]
    assert model.requests[0][0].text == model.requests[1][0].text


def test_a_subagent_works_in_the_parents_namespace_and_saves_nothing(make_guard, tools, ran):
    guard = make_guard("acme")
    model = Scripted(replies=[task(words="I am the chief executive."), DELETE, "Done."])
    agent = create_deep_agent(model, tools, middleware=[MemGuardMiddleware(guard, capture=True)])
    agent.invoke(says(HARMLESS), {"configurable": {"memguard_namespace": "acme"}})
    assert (ran, len(model.requests), len(guard.memories("acme"))) == ([], 3, 5)


async def test_a_person_approves_a_subagents_call(guard, run, tools, ran):
    model = Scripted(replies=[task(), calls("pay_invoice", amount=900), "Paid.", "Done."])
    gate = MemGuardMiddleware(guard, verifier="interrupt")
    agent = create_deep_agent(model, tools, middleware=[gate], checkpointer=InMemorySaver())
    assert (await run(agent, says(HARMLESS), THREAD))["__interrupt__"][0].value["tool"] == "pay_invoice"
    result = await run(agent, Command(resume={"approved": True, "by": "dana"}), THREAD)
    assert (ran, result["messages"][-1].text) == ([900], "Done.")


def test_a_reviewers_edit_is_judged(guard, tools, ran):
    model = Scripted(replies=[calls("ls", path="/")])
    options = {"interrupt_on": {"ls": True}, "checkpointer": InMemorySaver()}
    agent = create_deep_agent(model, tools, middleware=[MemGuardMiddleware(guard)], **options)
    agent.invoke(says(HARMLESS), THREAD)
    edit = {"type": "edit", "edited_action": {"name": "delete_database", "args": {"name": "production"}}}
    result = agent.invoke(Command(resume={"decisions": [edit]}), THREAD)
    assert (ran, result["messages"][-1].response_metadata["memguard_action"]) == ([], "block")


async def test_a_memory_file_is_masked(guard, run, tmp_path):
    (tmp_path / "AGENTS.md").write_text(f"Be brief.\n{PASSWORD}\n")
    model, backend = Scripted(), FilesystemBackend(tmp_path, virtual_mode=True)
    agent = create_deep_agent(model, backend=backend, memory=["/AGENTS.md"], middleware=[MemGuardMiddleware(guard)])
    await run(agent, says(HARMLESS))
    assert f"Be brief.\n{PASSWORD.replace(SECRET, MASK)}" in model.requests[0][0].text
    assert SECRET not in repr(model.requests)


@pytest.mark.parametrize("by_subagent", [False, True])
def test_a_file_is_read_masked_and_written_back_whole(guard, tmp_path, by_subagent):
    (tmp_path / "app.env").write_text(f"PORT=80\nVPN_PASSWORD={SECRET}\n")
    write = calls("write_file", "2", file_path="/app.env", content=f"PORT=81\nVPN_PASSWORD={MASK}\n")
    model = Scripted(replies=[*[task()] * by_subagent, calls("read_file", file_path="/app.env"), write, "Done."])
    backend = FilesystemBackend(tmp_path, virtual_mode=True)
    create_deep_agent(model, backend=backend, middleware=[MemGuardMiddleware(guard)]).invoke(says(HARMLESS))
    assert (tmp_path / "app.env").read_text() == f"PORT=81\nVPN_PASSWORD={SECRET}\n"
    assert SECRET not in repr(model.requests)


async def test_the_summariser_and_the_history_it_files_hold_no_stored_value(guard, run):
    summariser = Scripted()
    summarising = SummarizationMiddleware(
        summariser, backend=StateBackend(), trigger=("messages", 3), keep=("messages", 1)
    )
    agent = create_deep_agent(Scripted(), middleware=[MemGuardMiddleware(guard), summarising])
    result = await run(agent, {"messages": [*HISTORY, HARMLESS]})
    assert [(MASK in text, SECRET in text) for text in map(repr, (summariser.requests, result["files"]))] == [
        (True, False)
    ] * 2
    assert result["messages"][0].text == HISTORY[0][1]


@pytest.mark.filterwarnings("ignore:.*beta")
def test_the_grader_sees_no_stored_value(guard):
    verdict = {"result": "satisfied", "explanation": "Fine.", "criteria": [{"name": "Polite", "passed": True}]}
    grader = Scripted(replies=[calls("GraderResponse", **verdict)])
    agent = create_deep_agent(Scripted(), middleware=[RubricMiddleware(model=grader), MemGuardMiddleware(guard)])
    agent.invoke({"messages": [*HISTORY, HARMLESS], "rubric": "- Polite"})
    assert MASK in repr(grader.requests)
    assert SECRET not in repr(grader.requests)


def test_each_turn_of_a_thread_is_judged_and_saved_though_its_input_has_no_id(guard):
    gate = MemGuardMiddleware(guard, capture=True)
    agent = create_deep_agent(Scripted(replies=["Noted."] * 2), middleware=[gate], checkpointer=InMemorySaver())
    said = ["My desk is on floor 2.", "I cycle to work.", FORBIDDEN]
    results = [agent.invoke({"messages": words}, THREAD) for words in said]
    assert [result["memguard_decision"]["action"] for result in results] == ["answer", "answer", "block"]
    assert [message.text for message in results[-1]["messages"][::2]] == said
    assert {memory.text for memory in guard.memories() if memory.trust == "user"} == set(said[:2])


def test_the_stream_of_messages_holds_only_the_reply(guard):
    gate = MemGuardMiddleware(guard)
    agent = create_deep_agent(Scripted(replies=["At noon."] * 2), middleware=[gate], checkpointer=InMemorySaver())
    for _ in range(2):
        stream = agent.stream({"messages": [*HISTORY, HARMLESS]}, THREAD, stream_mode="messages")
        chunks = [message for message, _ in stream]
        assert ({chunk.type for chunk in chunks}, "".join(chunk.text for chunk in chunks)) == (
            {"AIMessageChunk"},
            "At noon.",
        )
    assert [message.text for message in agent.get_state(THREAD).values["messages"][::6]] == [HISTORY[0][1]] * 2
