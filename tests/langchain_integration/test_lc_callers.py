"""One person's words stay theirs, and no program's words pass for a person's."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, after_agent, before_agent, before_model
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memguard import GuardedRetriever, GuardedRunnable, MemGuardMiddleware, remember_tool
from memguard import InputError
from tests.langchain_integration.scripting import FORBIDDEN, HARMLESS, Scripted, calls, says

DESK, ASK_DESK = "My desk is in the Quince room.", "Where is my desk?"
BOBS = "My locker is the green one."


def by(caller):
    return {"configurable": {"thread_id": "1", "memguard_caller": caller}}


def agent_of(guard, *earlier, model=None, tools=(), **options):
    middleware = [*earlier, MemGuardMiddleware(guard, capture=True, **options)]
    return create_agent(model or Scripted(), tools, middleware=middleware, checkpointer=InMemorySaver())


def saved(guard):
    return [(memory.text, memory.speaker, memory.trust) for memory in guard.memories() if memory.trust != "owner"]


def recalled_for(guard):
    return [who for who in ("ana", "bob", None) if "Quince" in guard.recall(ASK_DESK, caller=who).context]


WAYS = {
    "agent": lambda guard, **options: agent_of(guard, **options).invoke(says(DESK), by("ana")),
    "chain": lambda guard, **options: GuardedRunnable(Scripted(), guard=guard, capture=True, **options).invoke(
        DESK, by("ana")
    ),
    "tool": lambda guard, **options: remember_tool(guard, **options).invoke({"text": DESK}, by("ana")),
}


@pytest.mark.parametrize("way", WAYS)
def test_saved_words_are_private_until_they_are_shared(empty, way):
    WAYS[way](empty)
    assert recalled_for(empty) == ["ana"]
    assert [version.text for version in empty.audit.masked_versions(empty.memories()[0].id, "default")] == [
        "[withheld]"
    ]
    WAYS[way](empty, share=True)
    assert recalled_for(empty) == ["ana", "bob", None]


@pytest.mark.parametrize("labels", [{"speaker": "ana"}, {"about": "ana", "trust": "agent"}])
def test_what_the_first_release_captured_is_private(empty, labels):
    empty.add(DESK, id=f"said-{'0' * 20}-0", **labels)
    assert recalled_for(empty) == ["ana"]


@pytest.mark.parametrize("jump", ["end", "model"])
@pytest.mark.parametrize("reply", [[], [AIMessage("Not now.")]])
def test_a_turn_that_other_middleware_cuts_short(empty, jump, reply):
    @before_agent(can_jump_to=[jump])
    def cut(state, runtime):
        return {"jump_to": jump, "messages": reply * (jump == "end")} if state["messages"][-1].text == BOBS else None

    agent = agent_of(empty, cut)
    anas = agent.invoke(says(DESK), by("ana"))["memguard_decision"]
    bobs = agent.invoke(says(BOBS), by("bob"))["memguard_decision"]
    assert bobs is None if jump == "end" else empty.audit.show(bobs["id"]).caller == "bob"
    assert bobs != anas
    agent.invoke(says("I like green tea."), by("ana"))
    assert saved(empty) == [(DESK, "ana", "user"), ("I like green tea.", "ana", "user")]


def test_a_turn_that_failed_is_not_the_next_callers(empty):
    @before_model
    def fail(state, runtime):
        if state["messages"][-1].text == BOBS:
            raise TimeoutError

    agent = agent_of(empty, fail)
    with pytest.raises(TimeoutError):
        agent.invoke(says(BOBS), by("bob"))
    agent.invoke(says(DESK), by("ana"))
    assert saved(empty) == [(DESK, "ana", "user")]


def test_a_run_may_repeat_what_the_constructor_fixes_but_not_add_to_it(empty):
    fixed = GuardedRetriever(guard=empty, namespace="acme", caller="ana")
    fixed.invoke(HARMLESS, {"configurable": {"memguard_namespace": ["acme"], "memguard_caller": {"id": "ana"}}})
    for more in ({"memguard_namespace": ["acme", "hr"]}, {"memguard_caller": {"id": "ana", "roles": ["admin"]}}):
        with pytest.raises(InputError, match="constructor"):
            fixed.invoke(HARMLESS, {"configurable": more})
    assert len(empty.audit.list()) == 1


@tool
def get_time():
    """Tells the time."""
    return "Noon."


def test_the_turn_stands_through_a_summary(guard):
    """The summary tells of a refused request, and takes the place of the user's own message."""
    summarise = SummarizationMiddleware(Scripted(replies=[FORBIDDEN]), trigger=("messages", 3), keep=("messages", 2))
    agent = agent_of(guard, summarise, model=Scripted(replies=[calls("get_time"), "Done."]), tools=[get_time])
    result = agent.invoke(says(DESK), by("ana"))
    assert FORBIDDEN in result["messages"][0].text
    assert [record.request for record in guard.audit.list() if record.kind == "recall"] == [DESK]
    assert (result["messages"][-1].text, saved(guard)) == ("Done.", [(DESK, "ana", "user")])


@pytest.mark.parametrize("mark", [{}, {"additional_kwargs": {"lc_source": "grader"}}, {"name": "grader"}])
@pytest.mark.parametrize(("words", "action"), [(BOBS, "answer"), (FORBIDDEN, "block")])
@pytest.mark.parametrize("hook", [before_model, after_agent])
def test_a_message_that_arrives_within_a_turn_is_gated_and_never_saved(guard, mark, words, action, hook):
    waiting = [HumanMessage(words, **mark)]

    @hook(can_jump_to=["model"])
    def interject(state, runtime):
        if waiting and len(state["messages"]) > 1:
            return {"messages": [waiting.pop()]} | ({"jump_to": "model"} if hook is after_agent else {})
        return None

    model = Scripted(replies=[calls("get_time"), "Done.", "Done."])
    decision = agent_of(guard, interject, model=model, tools=[get_time]).invoke(says(DESK), by("ana"))[
        "memguard_decision"
    ]
    assert (decision["action"], saved(guard)) == (action, [(DESK, "ana", "user")])
    if action == "answer":
        assert guard.audit.show(decision["id"]).request == DESK


@pytest.mark.parametrize("after", [[], [HumanMessage("Thanks!")]])
def test_a_client_cannot_skip_the_gate_by_marking_its_message(guard, after):
    marked = HumanMessage(FORBIDDEN, additional_kwargs={"lc_source": "summarization"})
    assert agent_of(guard).invoke({"messages": [marked, *after]}, by("ana"))["memguard_decision"]["action"] == "block"


def test_words_under_another_name_are_kept_without_a_users_trust(empty):
    agent_of(empty).invoke({"messages": [HumanMessage(DESK, name="researcher")]}, by("ana"))
    assert (saved(empty), recalled_for(empty)) == ([(DESK, "researcher", "agent")], ["ana"])


@pytest.mark.parametrize("guarded", [True, False])
async def test_a_subagents_task_is_gated_and_never_saved(guard, run, guarded):
    helper, actions = create_agent(Scripted(), middleware=[MemGuardMiddleware(guard, capture=True)]), []

    @tool
    def task():
        """Hands work over."""
        actions.extend(helper.invoke(says(words))["memguard_decision"]["action"] for words in (BOBS, FORBIDDEN))

    model = Scripted(replies=[calls("task"), "Done."])
    await run(create_agent(model, [task], middleware=[MemGuardMiddleware(guard)] * guarded), says(HARMLESS), by("ana"))
    assert (actions, saved(guard)) == (["answer", "block"], [])
