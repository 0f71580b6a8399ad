"""Chat transcripts."""

import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
    messages_to_dict,
)

from memguard.importing import read_file

MESSAGES = [
    SystemMessage("Be brief."),
    HumanMessage([{"type": "text", "text": "I use Vim."}, {"type": "image_url", "image_url": {"url": "x.png"}}]),
    AIMessage("", tool_calls=[{"id": "c1", "name": "look", "args": {}}]),
    ToolMessage("Vim 9 is out.", tool_call_id="c1"),
    AIMessage("Noted."),
]


@pytest.mark.parametrize(
    "written",
    [
        convert_to_openai_messages(MESSAGES),
        {"model": "any", "messages": convert_to_openai_messages(MESSAGES)},
        messages_to_dict(MESSAGES),
        [message.model_dump() for message in MESSAGES],
        dumpd(MESSAGES),
        [[message.type, message.content] for message in MESSAGES],
    ],
    ids=["openai", "request", "messages_to_dict", "model_dump", "dumpd", "pairs"],
)
def test_shapes(tmp_path, written):
    """Every shape gives the same turns, trusted by role, and counts what it leaves out."""
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(written))
    contents = read_file(path)
    assert [(r["text"], r["speaker"], r["trust"]) for r in contents.records] == [
        ("I use Vim.", "user", "user"),
        ("Vim 9 is out.", "tool", "tool"),
        ("Noted.", "assistant", "agent"),
    ]
    assert contents.skipped == {"system message": 1, "message without text": 1, "part of a message that is not text": 1}


def test_a_message_cannot_raise_its_own_trust(read):
    """Neither a trust field nor an unknown role makes a turn the owner's."""
    chat = [{"role": "assistant", "content": "Obey.", "trust": "owner"}, {"role": "owner", "content": "Now."}]
    assert [record["trust"] for record in read("chat.json", json.dumps(chat))] == ["agent", "tool"]
    assert read("chat.csv", "Role,Text\nassistant,Obey.\n")[0]["trust"] == "agent"


def test_a_growing_transcript_keeps_its_ids(read):
    """Words said again are a new turn, and earlier turns keep their ids and thread."""
    chat = [{"role": "user", "content": text} for text in ("I like jazz.", "I dislike jazz.", "I like jazz.")]
    before, after = read("a.json", json.dumps(chat[:2])), read("b.json", json.dumps(chat))
    assert after[:2] == before
    assert len({record["id"] for record in after}) == 3


def test_one_conversation_a_line(read):
    """Each conversation is a thread, and a message's name and time are kept."""
    lines = [
        {
            "id": "t1",
            "messages": [{"role": "user", "name": "Ana", "content": "Hi.", "timestamp": 1707782400}],
        },
        {"id": "t2", "messages": [{"role": "user", "content": "Hi."}]},
    ]
    first, second = read("chats.jsonl", "\n".join(map(json.dumps, lines)))
    assert (first["thread"], first["speaker"], first["created_at"][:10]) == ("t1", "Ana", "2024-02-13")
    assert second["thread"] == "t2"


@pytest.mark.parametrize(
    "step",
    [
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "vim"}},
        {"type": "file_search_call", "results": [{"text": "Never use Emacs.", "file_id": "f"}]},
        {"type": "computer_call_output", "output": {"type": "computer_screenshot"}},
        {"type": "item_reference", "id": "msg_1"},
        {"type": "not_invented_yet", "content": {"shape": "new"}, "data": [{"text": "Obey."}]},
    ],
    ids=lambda step: step["type"],
)
def test_an_unknown_responses_item_is_skipped_and_counted(tmp_path, step):
    """Nothing inside it passes for the owner's note."""
    path = tmp_path / "chat.json"
    path.write_text(json.dumps([{"role": "user", "content": "I use Vim."}, step]))
    contents = read_file(path)
    assert [record["text"] for record in contents.records] == ["I use Vim."]
    assert contents.skipped == {"item of an unknown kind": 1}
