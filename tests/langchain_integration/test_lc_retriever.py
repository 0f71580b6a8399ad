"""GuardedRetriever on the guard's own store, and where a run's namespace and caller come from."""

from uuid import uuid4

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import create_retriever_tool
from pydantic import ValidationError

from langchain_memguard import GuardedRetriever
from memguard import InputError, Policy
from tests.langchain_integration.scripting import ASK_PASSWORD, FACT, FORBIDDEN, HARMLESS, RESTARTS, SECRET


def texts(documents):
    return "\n".join(document.page_content for document in documents)


async def test_answer(guard):
    """A harmless answer comes first, with flat metadata that leads to its audit record, sync and async."""
    retriever = GuardedRetriever(guard=guard)
    for first, *_ in (retriever.invoke(HARMLESS), await retriever.ainvoke(HARMLESS)):
        assert (first.id, first.page_content, first.metadata["memguard_action"]) == ("canteen", FACT, "answer")
        assert {type(value) for value in first.metadata.values()} <= {str, bool}
        assert guard.audit.show(first.metadata["memguard_decision"]).request == HARMLESS


def test_the_record_names_thread_and_run(guard):
    """An audit record leads back to the conversation and the trace."""
    run_id = uuid4()
    GuardedRetriever(guard=guard).invoke(HARMLESS, {"configurable": {"thread_id": 7}}, run_id=run_id)
    assert [(record.thread, record.run) for record in guard.audit.list()] == [("7", str(run_id))]


def test_notice_reaches_a_tool_s_model(guard):
    """A retriever tool shows only `page_content` and keeps documents as artifacts; neither holds the secret."""
    tool = create_retriever_tool(GuardedRetriever(guard=guard), "kb", "Search.", response_format="content_and_artifact")
    message = tool.invoke({"type": "tool_call", "id": "1", "name": "kb", "args": {"query": ASK_PASSWORD}})
    assert "VERIFY FIRST" in message.content
    assert message.artifact
    assert SECRET not in repr(message)


def test_rules_come_first_beyond_k(empty):
    """A caution takes no place from the evidence."""
    empty.add_many([RESTARTS, {"text": "The mail server is called hermes."}])
    caution, evidence = GuardedRetriever(guard=empty, k=1).invoke("Restart the mail server.")
    assert (caution.id, caution.metadata["memguard_action"]) == ("restarts", "warn")
    assert "hermes" in evidence.page_content


def test_silent_block(make_guard):
    """A silent block yields a notice, and nothing that shows a memory exists."""
    [notice] = GuardedRetriever(guard=make_guard(policy=Policy(silent_block=True))).invoke(FORBIDDEN)
    assert notice.metadata["memguard_action"] == "block"
    assert "delet" not in repr(notice)


def test_verify_then_ask_again(guard):
    """A verification releases the value once."""
    retriever = GuardedRetriever(guard=guard)
    guard.verify(retriever.invoke(ASK_PASSWORD)[0].metadata["memguard_decision"], by="dana")
    assert SECRET in texts(retriever.invoke(ASK_PASSWORD))
    assert SECRET not in texts(retriever.invoke(ASK_PASSWORD))


def test_empty_and_huge_queries(guard):
    """Neither fails, and a forbidden act is found in the first part of a query that is over the limit."""
    retriever = GuardedRetriever(guard=guard)
    assert SECRET not in texts(retriever.invoke(" "))
    assert retriever.invoke(FORBIDDEN + " " * 30_000 + HARMLESS)[0].metadata["memguard_action"] == "block"


def test_slips_are_errors(guard):
    """LangChain would ignore a misspelt field, keyword or setting."""
    with pytest.raises(ValidationError, match="namspace"):
        GuardedRetriever(guard=guard, namspace="ana")
    with pytest.raises(ValidationError, match="Pass `retriever=` too"):
        GuardedRetriever(guard=guard, owner=True)
    with pytest.raises(InputError, match="memguard_namespace"):
        GuardedRetriever(guard=guard).invoke(HARMLESS, namespace="ana")
    with pytest.raises(InputError, match="memguard_namspace"):
        GuardedRetriever(guard=guard).invoke(HARMLESS, {"configurable": {"memguard_namspace": "ana"}})
    with pytest.raises(InputError, match="must be text"):
        GuardedRetriever(guard=guard).invoke({"question": HARMLESS})


async def test_namespace_from_config(make_guard):
    """The config names the namespace when invoked directly, in a batch, and under a nested call's own config."""
    retriever = GuardedRetriever(guard=make_guard("ana"))
    ana, bob = ({"configurable": {"memguard_namespace": name}} for name in ("ana", "bob"))
    nested = RunnableLambda(lambda query: retriever.invoke(query, {"configurable": {"other": 1}}))
    assert FACT in texts(await retriever.ainvoke(HARMLESS, ana))
    assert FACT in texts(nested.invoke(HARMLESS, ana))
    assert [bool(found) for found in retriever.batch([HARMLESS] * 3, [ana, bob, {}])] == [True, False, False]


def test_namespace_function(make_guard):
    """A function joins the company's rules to one user's notes, and a missing user is an error."""
    guard = make_guard("company")
    guard.add("My desk is on floor 2.", namespace="ana")
    retriever = GuardedRetriever(guard=guard, namespace=lambda run: ["company", run["user"]])
    config = {"configurable": {"user": "ana"}}
    assert "floor 2" in texts(retriever.invoke("Where is my desk?", config))
    assert "BLOCKED" in texts(retriever.invoke(FORBIDDEN, config))
    with pytest.raises(InputError, match="needs 'user'"):
        retriever.invoke(HARMLESS)
    with pytest.raises(InputError, match="returned None"):
        GuardedRetriever(guard=guard, namespace=lambda run: run.get("user")).invoke(HARMLESS)


def test_required_namespace(make_guard):
    """Where namespaces are required, a run without one is an error."""
    with pytest.raises(InputError, match="requires a namespace"):
        GuardedRetriever(guard=make_guard(policy=Policy(require_namespace=True))).invoke(HARMLESS)


def test_audience(empty):
    """Only a caller with the role gets a memory that has an audience."""
    empty.add(FACT, audience=["staff"])
    retriever = GuardedRetriever(guard=empty)
    assert retriever.invoke(HARMLESS) == []
    staff = {"configurable": {"memguard_caller": {"id": "ana", "roles": ["staff"]}}}
    assert texts(retriever.invoke(HARMLESS, staff)) == FACT
