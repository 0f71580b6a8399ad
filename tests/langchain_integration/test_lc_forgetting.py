"""What a person has had forgotten leaves the message history and their items too."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memguard import GuardedRunnable, GuardedStore, MemGuardMiddleware
from memguard import MASK, MemGuard
from tests.langchain_integration.scripting import THREAD, Scripted, calls, says

SALARY, FORGET = "My salary is 82,000 a year.", "Please forget my salary."
WIPE = "Please forget everything you know about me."
CAT = "My cat is called Miso."
HISTORY = [
    ("user", SALARY),
    ("assistant", "Eighty-two thousand is a good wage."),
    ("user", CAT),
    ("assistant", "On 82000 you can spoil Miso."),
    ("user", FORGET),
    ("assistant", "Done."),
]
ANA = ("memories", "ana")


def tell(guard, *texts, speaker="ana"):
    return [guard.add(text, speaker=speaker) for text in texts][-1]


def talk(guard, *exchanges, others=(), caller="ana"):
    """The agent, and the text of its last request to the model."""
    model = Scripted(replies=[reply for _, reply in exchanges])
    middleware = [*others, MemGuardMiddleware(guard, capture=True, caller=caller)]
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    for words, _ in exchanges:
        agent.invoke(says(words), THREAD)
    return agent, "\n".join(message.text for message in model.requests[-1])


def sent(guard, messages, caller="ana", **config):
    model = Scripted()
    GuardedRunnable(model, guard=guard, caller=caller).invoke(messages, config)
    return model.requests[-1]


def test_an_agents_thread_loses_it_and_keeps_its_own_words(empty):
    seen = []
    summariser = before_model(lambda state, _: seen.append(str(state["messages"])), name="summariser")
    pairs = [(HISTORY[n][1], HISTORY[n + 1][1]) for n in (0, 2, 4)]
    agent, last = talk(empty, *pairs, ("What do you know about me?", "Little."), others=[summariser])
    for text in (last, seen[-1]):
        assert [word in text for word in ("82,000", "82000", "Eighty", "spoil Miso")] == [False, False, False, True]
    assert [message.text for message in agent.get_state(THREAD).values["messages"][:6]] == [t for _, t in HISTORY]


def test_a_fact_without_a_figure_goes_from_the_request_and_its_reply(empty):
    _, last = talk(
        empty,
        ("I'm pregnant, due in the summer.", "Congratulations on the baby!"),
        ("What should I read?", "You are pregnant and due in summer, so try a short novel."),
        ("Please forget that I'm pregnant.", "I no longer know that you are pregnant."),
        ("Any film tips?", "Some."),
    )
    assert [word in last for word in ("pregnant", "baby", "short novel")] == [False, False, True]


def test_a_wipe_takes_what_capture_did_not_keep(empty):
    exchanges = [("What helps with eczema?", "Try an oat bath."), (WIPE, "Done."), ("I keep bees.", "Good.")]
    _, last = talk(empty, *exchanges, ("What do I keep?", "Bees."))
    assert [word in last for word in ("eczema", "oat", "bees")] == [False, False, True]


@pytest.mark.parametrize(
    "value",
    [
        {"question": "Well?", "history": HISTORY},
        {"question": "Well?", "chat_history": "\n".join(f"{who}: {text}" for who, text in HISTORY)},
        {"question": "Well?", "chat_history": [(SALARY, "Noted."), (CAT, "Noted.")]},
        {"question": "Well?", "earlier": [HumanMessage(SALARY), AIMessage("Noted."), HumanMessage(CAT)]},
        {"messages": [{"role": who, "content": text} for who, text in [*HISTORY, ("user", "Well?")]]},
        [*HISTORY, ("user", "Well?")],
    ],
)
def test_a_chain_loses_it_in_any_shape(empty, value):
    tell(empty, SALARY, FORGET)
    got = GuardedRunnable(RunnableLambda(str), guard=empty, caller="ana").invoke(value)
    assert [word in got for word in ("82,000", "82000", "Miso", "Well?")] == [False, False, True, True]


def test_a_prompt_still_takes_the_history(empty):
    tell(empty, SALARY, FORGET)
    prompt = ChatPromptTemplate([("system", "{context}"), MessagesPlaceholder("history"), ("user", "{question}")])
    got = GuardedRunnable(prompt, guard=empty, caller="ana").invoke({"question": "Well?", "history": HISTORY})
    assert [(message.type, message.text) for message in got.messages[1:4]] == [
        ("human", MASK),
        ("ai", MASK),
        ("human", CAT),
    ]


def test_calls_keep_their_shape_and_the_owner_and_this_turn_their_words(empty):
    tell(empty, SALARY, FORGET)
    owners, now = "Loans stop at 82,000.", "Is 82,000 a lot?"
    saved = [calls("save", salary=82000), ToolMessage("Saved the salary.", tool_call_id="call-1")]
    got = sent(empty, [SystemMessage(owners), HumanMessage(SALARY), *saved, HumanMessage(now)])
    assert [message.text.partition("\n")[0] for message in got] == [owners, MASK, "", MASK, now]
    assert got[2].tool_calls == calls("save", salary=MASK).tool_calls


def test_it_leaves_another_persons_history_unless_they_shared_the_thread(empty):
    empty.add_many([{"text": text, "speaker": "ana", "thread": "thread-1"} for text in (SALARY, FORGET)])
    history = [*HISTORY[:2], ("user", "Well?")]
    assert "82,000" in str(sent(empty, history, "ben"))
    assert "82,000" not in str(sent(empty, history, "ben", **THREAD))


def test_undoing_it_or_telling_it_again_brings_it_back(empty):
    history, request = [*HISTORY[2:4], ("user", "Well?")], tell(empty, SALARY, FORGET)
    again = tell(empty, "Please remember that my salary is 82,000.")
    assert "82000" in str(sent(empty, history))
    empty.retract(again.id)
    assert "82000" not in str(sent(empty, history))
    empty.retract(request.id)
    assert "82000" in str(sent(empty, history))


def test_it_asks_the_store_once_however_long_the_history(empty, monkeypatch):
    tell(empty, SALARY, FORGET)
    asked, real = [], MemGuard.forgotten
    monkeypatch.setattr(MemGuard, "forgotten", lambda *args, **scope: asked.append(1) or real(*args, **scope))
    assert "82" not in "".join(message.text for message in sent(empty, [*HISTORY * 20, ("user", "Well?")]))
    assert len(asked) == 1


@pytest.mark.parametrize("said", [[SALARY], []], ids=["said", "only stored"])
def test_their_items_lose_it_for_every_reader(empty, said):
    store = GuardedStore(empty, caller="ana")
    items = {
        "profile": {"pay": {"annual_salary": {"amount": 82000}}, "cat": "Miso"},
        "notes": {"content": "- likes jazz\n- has a salary of 82,000\n- keeps bees"},
    }
    for key, value in items.items():
        store.put(ANA, key, value)
    request = tell(empty, *said, FORGET)
    for reader in (store, GuardedStore(empty, caller="ben")):
        assert [item.value for item in reader.search(ANA)] == [
            {"pay": {"annual_salary": {"amount": MASK}}, "cat": "Miso"},
            {"content": f"- likes jazz\n{MASK}\n- keeps bees"},
        ]
    assert store.search(ANA, filter={"pay": {"annual_salary": {"amount": 82000}}}) == []
    shown = empty.audit.show(store.get(ANA, "notes").memguard["decision"]).shown
    assert ("jazz" in shown, "82,000" in shown) == (True, False)
    empty.retract(request.id)
    assert {item.key: item.value for item in store.search(ANA)} == items


def test_an_item_loses_a_forgotten_turn_in_its_own_words(empty):
    store = GuardedStore(empty, caller="ana")
    tell(empty, "i work as a bouncer on weekends", "Please forget what I told you about my job as a bouncer.")
    store.put(ANA, "a", {"job": "bouncer", "content": "User works weekends as a bouncer. Likes jazz."})
    assert store.get(ANA, "a").value == {"job": MASK, "content": f"User {MASK}. Likes jazz."}


def test_an_edit_keeps_it_forgotten_and_a_new_value_is_shown(empty):
    store = GuardedStore(empty, caller="ana")
    store.put(ANA, "profile", {"city": "Leeds", "cat": "Miso"})
    tell(empty, WIPE)
    store.put(ANA, "profile", {**store.get(ANA, "profile").value, "cat": "Rex"})
    assert store.get(ANA, "profile").value == {"city": MASK, "cat": "Rex"}
    store.put(ANA, "profile", {"city": "Leeds"})
    assert store.get(ANA, "profile").value == {"city": "Leeds"}


def test_it_reaches_only_items_that_are_that_persons(empty):
    value, ana = {"salary": 82000, "cat": "Miso"}, GuardedStore(empty, caller="ana")
    GuardedStore(empty, caller="ben").put(("team",), "bens", value)
    GuardedStore(empty, caller="ana", trust="owner").put(("team",), "owners", value)
    GuardedStore(empty).put(("team",), "nobodys", value)
    for caller in ("ben", "ana"):
        GuardedStore(empty, caller=caller).put(("team",), "shared", value)
    GuardedStore(empty).put(ANA, "seeded", value)
    tell(empty, SALARY, WIPE)
    assert [item.value for item in ana.search(("team",))] == [value, value, value, {**value, "salary": MASK}]
    assert ana.get(ANA, "seeded").value == dict.fromkeys(value, MASK)
