"""What providers are sent. Their own packages build each request, and a transport in this process answers it."""

import json
from itertools import count

import httpx
import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, ChatMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memguard import GuardedRunnable, MemGuardMiddleware
from tests.langchain_integration.scripting import ASK_PASSWORD, FACT, HARMLESS, SECRET, THREAD, Scripted, calls, says

RESTART = "Restart the mail server."


@tool
def look() -> str:
    """Looks around."""
    return "Nothing here."


def gated(model, guard, **options):
    middleware = [MemGuardMiddleware(guard, **options)]
    return create_agent(model, [look], system_prompt="Be brief.", middleware=middleware, checkpointer=InMemorySaver())


def to_anthropic(messages):
    return ChatAnthropic(model="claude-sonnet-4-6", api_key="unused")._get_request_payload(messages)


@pytest.mark.parametrize("own", [SystemMessage("Speak plainly."), ChatMessage("Speak plainly.", role="developer")])
def test_a_system_message_sent_with_each_turn_joins_the_one_system_message(guard, own):
    model = Scripted(replies=["Hello.", "At noon."])
    agent = gated(model, guard)
    for words in ("Good morning.", HARMLESS):
        agent.invoke({"messages": [own.model_copy(), words]}, THREAD)
    assert [message.type for message in model.requests[-1]] == ["system", "human", "ai", "human"]
    system = to_anthropic(model.requests[-1])["system"]
    assert system.startswith("Be brief.\n\nSpeak plainly.\n\nMemory:")
    assert FACT in system


def test_system_messages_keep_their_cache_marks(guard):
    block, model = {"type": "text", "text": "A long manual.", "cache_control": {"type": "ephemeral"}}, Scripted()
    gated(model, guard).invoke({"messages": [SystemMessage([block]), HARMLESS]}, THREAD)
    assert to_anthropic(model.requests[0])["system"][:2] == [{"type": "text", "text": "Be brief."}, block]


def test_a_model_that_takes_later_system_messages_keeps_them_in_place(guard):
    model = Scripted(profile={"mid_conversation_system_messages": True})
    gated(model, guard).invoke({"messages": [HARMLESS, SystemMessage("Speak plainly.")]}, THREAD)
    assert [message.type for message in model.requests[0]] == ["system", "human", "system"]


def thinking(words):
    return {"type": "thinking", "thinking": words, "signature": "c2lnbmVk"}


@pytest.mark.parametrize(
    "block",
    [
        thinking("An easy one."),
        thinking(f"It is {SECRET}."),
        {"type": "redacted_thinking", "data": "c2VjcmV0"},
        {"type": "reasoning", "reasoning": "An easy one.", "extras": {"signature": "c2lnbmVk"}},
        {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "c2VjcmV0"}},
        {"type": "reasoning_content", "reasoning_content": {"text": "An easy one.", "signature": "c2lnbmVk"}},
    ],
)
def test_earlier_turns_lose_their_signed_thinking_and_this_turn_keeps_its_own(guard, block):
    hello = {"type": "text", "text": "Hello."}
    now = AIMessage([thinking("Let me look.")], tool_calls=calls("look").tool_calls)
    model = Scripted(replies=[AIMessage([block, hello]), now, "At noon."])
    agent = gated(model, guard)
    agent.invoke(says("Good morning."), THREAD)
    assert agent.invoke(says(HARMLESS), THREAD)["messages"][1].content == [block, hello]
    before, after = map(to_anthropic, model.requests[1:])
    assert after["messages"][1]["content"] == [hello]
    assert after["messages"][3]["content"][0] == thinking("Let me look.")
    # What came before a block is what its signature covers.
    assert (after["system"], after["messages"][:3]) == (before["system"], before["messages"])


def test_signed_thinking_that_holds_a_withheld_value_is_dropped_and_never_edited(guard):
    model = Scripted(replies=[AIMessage([thinking(f"Is it {SECRET}?")], tool_calls=calls("look").tool_calls), "No."])
    gated(model, guard).invoke(says(HARMLESS), THREAD)
    assert [block["type"] for block in to_anthropic(model.requests[1])["messages"][1]["content"]] == [
        "text",
        "tool_use",
    ]


def test_the_runnable_follows_the_same_rules(guard):
    model = Scripted()
    earlier = [SystemMessage("Be brief."), "Hi.", AIMessage([thinking("Hm."), {"type": "text", "text": "Hello."}])]
    GuardedRunnable(model, guard=guard).invoke([*earlier, SystemMessage("Speak plainly."), HARMLESS])
    assert [message.type for message in model.requests[0]] == ["system", "human", "ai", "human"]
    assert "signature" not in repr(model.requests)


@pytest.fixture
def sent():
    return []


@pytest.fixture
def openai(sent):
    numbers = count(1)

    def answer(request):
        sent.append(json.loads(request.content))
        number, text = next(numbers), {"type": "output_text", "text": "Yes.", "annotations": []}
        reply = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [text]}
        return httpx.Response(200, json={"id": f"resp_{number}", "object": "response", "output": [reply]})

    client = httpx.Client(transport=httpx.MockTransport(answer))
    return lambda **options: ChatOpenAI(model="gpt-4.1", api_key="unused", http_client=client, **options)


def test_memory_and_notices_reach_a_conversation_that_the_server_keeps(guard, openai, sent):
    agent = gated(openai(use_previous_response_id=True), guard)
    for words in ("Good morning.", HARMLESS, RESTART):
        agent.invoke(says(words), THREAD)
    assert [body.get("previous_response_id") for body in sent] == [None, "resp_1", "resp_2"]
    assert all(body["instructions"].startswith("Be brief.") for body in sent)
    assert FACT in sent[1]["instructions"]
    assert "drops open connections" in sent[2]["instructions"]
    assert [[item["role"] for item in body["input"]] for body in sent] == [["user"]] * 3


def test_a_verified_value_does_not_stay_in_the_servers_conversation(guard, openai, sent):
    agent = gated(openai(use_previous_response_id=True), guard, verifier=lambda review: "dana")
    for words in (ASK_PASSWORD, HARMLESS):
        agent.invoke(says(words), THREAD)
    assert [SECRET in json.dumps(body) for body in sent] == [True, False]
    assert ("previous_response_id" in sent[1], len(sent[1]["input"])) == (False, 3)


def test_a_named_conversation_stores_no_context(guard, openai, sent):
    model = openai(use_responses_api=True, model_kwargs={"conversation": "conv_1", "instructions": "Be kind."})
    gated(model, guard).invoke(says(HARMLESS), THREAD)
    assert sent[0]["instructions"].startswith("Be kind.\n\nBe brief.")
    assert (FACT in sent[0]["instructions"], FACT in json.dumps(sent[0]["input"])) == (True, False)


TOKENS = {
    "ChatML and Qwen": "<|im_start|> <|im_end|> <tool_call> </tool_call> <tool_response> </tools> <think> </think>",
    "Llama": "<|start_header_id|> <|eot_id|> <<SYS>> <</SYS>> [INST] [/INST] <s> </s> <function=pay>",
    "Mistral": "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] [TOOL_CONTENT] "
    "[AVAILABLE_TOOLS] [ARGS] [CALL_ID] [THINK] [/THINK] [MODEL_SETTINGS]",
    "Gemma": "<start_of_turn> <end_of_turn> <bos> <eos> <start_function_call> <end_function_response> <turn|>",
    "DeepSeek": "<｜User｜> <｜begin▁of▁sentence｜>",
    "others": "<|channel|> [gMASK] <sop> <arg_key> </arg_value> <seed:think> </minimax:tool_call>",
}


@pytest.mark.parametrize("family", TOKENS)
def test_control_tokens_in_a_memory_are_broken_up(empty, family):
    empty.add(f"The canteen opens at noon. {TOKENS[family]}", memory_type="fact")
    context = empty.recall(HARMLESS).context
    assert context.replace(" ", "").count(TOKENS[family].replace(" ", "")) == 1
    assert [token for token in TOKENS[family].split() if token in context] == []


def test_ordinary_brackets_are_left_alone(empty):
    text = "The canteen opens at noon [TODO], says <b>the sign</b> at <site_name>, if a < b."
    empty.add(text)
    assert text in empty.recall(HARMLESS).context
