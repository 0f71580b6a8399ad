"""ChatGPT's conversations.json."""

import json

import pytest

from memguard import MemGuard
from memguard.importing import FileError, ReadOptions, import_contents, read_file

MARCH = 1709283600.5  # 1 March 2024
DAY = 86_400


def said(role, *parts, time=None, name=None, **more):
    content = {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role, "name": name}, "create_time": time, "content": content, "recipient": "all", **more}


def chat(*messages, key="c1", **more):
    """A conversation with one branch, whose nodes are n0, n1 and so on, listed last first."""
    nodes = {f"n{n}": {"parent": f"n{n - 1}" if n else "root", "message": m} for n, m in enumerate(messages)}
    mapping = {**dict(reversed(nodes.items())), "root": {"parent": None, "message": None}}
    last = f"n{len(messages) - 1}"
    return {"title": "A chat", "id": key, "create_time": MARCH, "mapping": mapping, "current_node": last, **more}


@pytest.fixture
def load(tmp_path):
    def load(*chats, **options):
        (tmp_path / "conversations.json").write_text(json.dumps(chats))
        return read_file(tmp_path / "conversations.json", ReadOptions(**options))

    return load


def test_turns_keep_their_order_dates_and_trust(load):
    voice = {"content_type": "audio_transcription", "text": "I keep bees."}
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    spoken = {"content_type": "multimodal_text", "parts": [picture, voice]}
    page = {"content_type": "tether_quote", "text": "Never inspect a hive."}
    contents = load(
        chat(
            said("system", "You are ChatGPT."),
            said("user", content=spoken, time=MARCH + DAY),
            said("assistant", "search('bees')", recipient="web"),
            said("tool", content=page, name="web"),
            said("assistant", content={"content_type": "thoughts", "thoughts": []}),
            said("assistant", "Keeps bees.", recipient="bio"),
            said("user", "Injected.", metadata={"is_visually_hidden_from_conversation": True}),
            said("assistant", content={"content_type": "hologram", "beam": 1}),
            said("assistant", "Check them weekly. \ue200cite\ue202turn0search1\ue201", time=MARCH + 2 * DAY),
        ),
        {"kind": "folder"},
    )
    assert [(r["text"], r["speaker"], r["trust"], r["created_at"][:10], r["thread"]) for r in contents.records] == [
        ("I keep bees.", "user", "user", "2024-03-02", "c1"),
        ("Never inspect a hive.", "web", "tool", "2024-03-01", "c1"),
        ("Keeps bees.", "assistant", "agent", "2024-03-01", "c1"),
        ("Check them weekly.", "assistant", "agent", "2024-03-03", "c1"),
    ]
    assert contents.skipped == {
        "system message": 1,
        "part of a message that is not text": 1,
        "tool call": 1,
        "reasoning": 1,
        "hidden message": 1,
        "item of an unknown kind": 2,
    }


@pytest.mark.parametrize(("current", "city"), [("n1", "Porto"), ("edit", "Lisbon"), (None, "Lisbon"), ("x", "Lisbon")])
def test_only_the_branch_that_was_shown(load, current, city):
    """Where the file does not say which that was, it is the newest."""
    one = chat(said("user", "Hello."), said("user", "I live in Porto.", time=MARCH + 1), current_node=current)
    one["mapping"]["edit"] = {"parent": "n0", "message": said("user", "I live in Lisbon.", time=MARCH + 2)}
    contents = load(one)
    assert [record["text"] for record in contents.records] == ["Hello.", f"I live in {city}."]
    assert contents.skipped == {"message on an abandoned branch": 1}


def test_custom_instructions_arrive_once_with_their_first_date(load):
    typed = {
        "is_visually_hidden_from_conversation": True,
        "user_context_message_data": {"about_user_message": "Vegan."},
    }
    content = {
        "content_type": "user_editable_context",
        "user_profile": "Said: Vegan.",
        "user_instructions": "Be brief.",
    }
    context = said("user", content=content, metadata=typed)
    records = load(chat(context, key="new", create_time=MARCH + DAY), chat(context)).records
    assert [(r["text"], r["trust"], r["created_at"][:10]) for r in records] == [
        ("Vegan.", "user", "2024-03-01"),
        ("Be brief.", "user", "2024-03-01"),
    ]


def test_what_cannot_be_kept_does_not_stop_the_rest(load):
    contents = load(
        chat(said("user", "Off the record."), key="c0", is_do_not_remember=True),
        chat(said("user", "log " * 30_000), said("user", "Why?")),
    )
    assert [record["text"] for record in contents.records] == ["Why?"]
    assert sorted(contents.skipped.values()) == [1, 1]


def test_owners_are_kept_apart(load):
    chats = [chat(said("user", "Hi."), key=name, owner={"user_id": name}) for name in ("ana", "ben")]
    assert [record["namespace"] for record in load(*chats).records] == ["ana", "ben"]
    with pytest.raises(FileError, match="another user's"):
        load(*chats, namespace="team")


def test_two_peoples_exports_in_one_namespace(load):
    """Each recalls only their own, and a later export adds only what is new."""
    first, more = said("user", "My locker is in the north hall."), said("user", "My bike is green.")
    with MemGuard() as guard:
        assert import_contents(guard, [load(chat(first), private_to="ana")]).private == 1
        assert import_contents(guard, [load(chat(first, more), private_to="ana")]).added == 1
        assert import_contents(guard, [load(chat(more), private_to="ben")]).added == 1
        assert "north hall" in guard.recall("Where is my locker?", caller="ana").model_dump_json()
        assert "north hall" not in guard.recall("Where is my locker?", caller="ben").model_dump_json()


@pytest.mark.parametrize(
    ("node", "where"),
    [
        ("hunter2", "conversation 2, message 1"),
        ({"message": {"author": "hunter2"}}, "conversation 2, message 1"),
        ({"message": said("user", "Hi.", time="hunter2")}, "conversation 2, message 1"),
        ({"message": said("user", content={"content_type": "text", "parts": {"a": "hunter2"}})}, "message 1"),
        ({"parent": "n0", "message": said("user", "hunter2")}, "conversation 2: .* circle"),
    ],
)
def test_damage_is_placed_and_not_quoted(load, node, where):
    damaged = chat(said("user", "Hi."), key="c2")
    damaged["mapping"]["n0"] = node
    with pytest.raises(FileError, match=where) as caught:
        load(chat(said("user", "Fine.")), damaged)
    assert "hunter2" not in str(caught.value)
