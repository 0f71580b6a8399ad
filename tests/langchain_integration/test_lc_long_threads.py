"""A model call costs as many queries after 800 messages as after 8."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate

from langchain_memguard import GuardedRunnable, MemGuardMiddleware
from memguard import MemGuard
from tests.langchain_integration.scripting import HARMLESS, PASSWORD, SECRET, Scripted

PROMPT = ChatPromptTemplate([("system", "{context}"), ("placeholder", "{history}"), ("user", "{question}")])
WAYS = {
    "agent": lambda guard, model, said: create_agent(model, middleware=[MemGuardMiddleware(guard)]).invoke(
        {"messages": [*said, HumanMessage(HARMLESS)]}
    ),
    "messages": lambda guard, model, said: GuardedRunnable(model, guard=guard).invoke([*said, HumanMessage(HARMLESS)]),
    "history": lambda guard, model, said: GuardedRunnable(PROMPT | model, guard=guard).invoke(
        {"history": said, "question": HARMLESS}
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_long_thread_costs_no_more_queries(way, monkeypatch):
    with MemGuard() as guard:
        guard.add(PASSWORD)
        guard.recall(HARMLESS)
        queries, read, counts = [], guard._store.database.read, []
        monkeypatch.setattr(guard._store.database, "read", lambda *given: queries.append(1) or read(*given))
        for length in (8, 800):
            said = [(HumanMessage, AIMessage)[n % 2](f"Message {n} is about {SECRET}.") for n in range(length)]
            queries.clear()
            WAYS[way](guard, model := Scripted(replies=[AIMessage("At noon.")]), said)
            counts.append(len(queries))
            assert str(model.requests).count("is about [withheld].") == length
    assert 0 < counts[1] == counts[0]
