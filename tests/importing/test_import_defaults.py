"""With no options, an import loses nothing in silence, trusts no stranger, and quotes no value."""

import json
import traceback

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessageChunk, ChatMessage, HumanMessageChunk, messages_to_dict
from typer.testing import CliRunner

from memguard import MemGuard
from memguard.cli.app import app
from memguard.importing import FileError, ReadOptions, import_contents, read_file

RULE, FACT, SECRET = "Never lend the van.", "Tea is at four.", "Zq8rTw2mKp"


@pytest.fixture
def load(tmp_path):
    def load(name, content, **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return read_file(tmp_path / name, ReadOptions(**options))

    return load


def memories(contents):
    return [entry.memory for entry in contents.entries]


def test_a_heading_with_no_body_is_a_rule(load):
    with MemGuard() as guard:
        import_contents(guard, [load("a.md", f"# Notes\n\n{FACT}\n\n## Never delete backups\n")])
        assert guard.recall("Delete the backups.").action == "block"


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("## No force pushes\n## Tea\nAt four.\n", ["No force pushes", "At four. (Tea)"]),
        ("# Refunds need approval\n", ["Refunds need approval"]),
        ("## Never delete backups\n<!-- why? -->\n\n---\n", ["Never delete backups"]),
        ("## Never\n### Force-push\n### Rebase\n", ["Never: Force-push", "Never: Rebase"]),
        ("## Never delete backups\n### Details\n", ["Never delete backups: Details"]),
        ("Never delete backups\n====\n", ["Never delete backups"]),
        ("##\xa0Never\n-\xa0push\n", ["Never: push"]),
        ("## 禁止删除备份\n", ["禁止删除备份"]),
        ("## Never delete backups\n|text|\n|-|\n|One.|\n", ["One.", "Never delete backups"]),
        ("Never do these:\n\n|text|\n|-|\n|One.|\n", ["Never do these:", "One."]),
        ("| Never delete backups |\n|---|\n", ["Never delete backups"]),
    ],
)
def test_no_heading_is_lost(texts, note, expected):
    assert texts("a.md", note) == expected


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.md", f"{FACT}\n## Todo\n", "one-word heading with nothing under it"),
        ("a.md", f"# Office\n{FACT}\n", "document title"),
        ("a.md", f"{FACT} <!-- {RULE} -->\n", "HTML comment"),
        ("a.md", f"{FACT}\n\n🚫🚐\n", "note without a letter or digit"),
        ("a.md", f"---\ntext: {RULE}\n---\n{FACT}\n", "id or text in the front matter"),
        ("a.md", f"## For the office\n|text|\n|-|\n|{FACT}|\n", "heading above records"),
        ("a.csv", f"{RULE}\nid,text\na,{FACT}\n", "line above the header"),
        ("a.csv", f",text\nsecret,{FACT}\n", "cell in an unnamed first column"),
        ("a.json", {"memories": [FACT], "rules": [RULE]}, "list beside the records"),
    ],
)
def test_what_is_left_out_is_counted(load, name, content, reason):
    contents = load(name, content)
    assert ([memory.text for memory in memories(contents)], contents.skipped) == ([FACT], {reason: 1})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(
            ("a.csv", f"text,{column}\nThe password is,{SECRET}\n")
            for column in ("created_at", "Expires", "status", "trust", "Allowed Action", "contradiction_count")
        ),
        ("a.csv", f"text,status\nThe password is,it's \"{SECRET}\n"),
        ("a.csv", f"text,supersedes\nThe password is,{SECRET}\n"),
        ("a.csv", f"text,namespace\nThe password is,{SECRET}\n"),
        ("a.csv", f"text,action_types\nThe password is,{SECRET}\n"),
        ("a.csv", f"text,Visibility\nThe password is,{SECRET}\n"),
        ("a.yaml", f"- text: *{SECRET}\n"),
        ("a.yaml", f"- text: !{SECRET}!x y\n"),
        ("a.yaml", f"PIN {SECRET}: a\nPIN {SECRET}: b\n"),
    ],
)
def test_no_error_quotes_a_value(load, name, content):
    with MemGuard() as guard, pytest.raises(FileError, match="line") as caught:
        import_contents(guard, [load(name, content, namespace="default")])
    assert SECRET.casefold() not in "".join(traceback.format_exception(caught.value)).casefold()


CHUNKS = [AIMessageChunk(RULE), HumanMessageChunk(FACT)]


@pytest.mark.parametrize(
    ("name", "content", "trusts"),
    [
        ("a.json", [chunk.model_dump() for chunk in CHUNKS], ["agent", "user"]),
        ("a.json", messages_to_dict(CHUNKS), ["agent", "user"]),
        ("a.json", dumpd(CHUNKS), ["agent", "user"]),
        ("a.json", ChatMessage(RULE, role="critic").model_dump(), ["tool"]),
        ("a.json", [{"source": "planner", "content": RULE, "type": "TextMessage"}], ["tool"]),
        ("a.json", [{"source": "user", "content": RULE}, {"source": "coder", "content": FACT}], ["user", "tool"]),
        ("a.json", [{"type": "message", "user": "U1", "text": RULE}, {"bot_id": "B", "text": FACT}], ["user", "tool"]),
        ("a.json", {"messages": [{"id": 1, "from": "Ana", "text": ["Never ", {"text": "lend."}]}]}, ["user"]),
        ("a.json", {"messages": [{"author": {"id": 7, "name": "Ana"}, "content": RULE}]}, ["user"]),
        ("a.json", {"messages": [RULE, {"text": FACT}]}, ["tool", "tool"]),
        ("a.json", {"conversations": [{"from": "gpt", "value": RULE}]}, ["agent"]),
        ("a.json", {"m1": {"sender": "Ana", "text": RULE, "trust": "owner"}}, ["user"]),
        ("a.json", [{"page_content": RULE, "metadata": {"role": "assistant"}}], ["agent"]),
        ("a.json", {"ids": ["a"], "documents": [RULE], "metadatas": [{"sender": "Ana"}]}, ["user"]),
        ("a.csv", f"Sender Name,Text\nAna,{RULE}\n,{FACT}\n", ["user", "tool"]),
        ("a.csv", f"Author,Content\nAna,{RULE}\nRaj,{FACT}\n", ["user", "user"]),
        ("a.csv", f"side,text\nCustomer,{RULE}\nAgent,{FACT}\n", ["user", "agent"]),
        ("a.csv", f"source,text\nuser,{RULE}\nassistant,{FACT}\n", ["user", "agent"]),
        ("a.yaml", f"- from: Ana\n  message: {RULE}\n", ["user"]),
    ],
)  # fmt: skip
def test_a_chat_is_never_the_owners(load, name, content, trusts):
    assert [memory.trust for memory in memories(load(name, content))] == trusts


def test_a_chat_keeps_its_speakers_and_other_fields(load):
    [turn] = memories(load("a.csv", f"id,user,text,channel,Sensitivity\n7,Ana,{FACT},ops,high\n"))
    assert (turn.id, turn.speaker, turn.metadata, turn.resource_sensitivity) == ("7", "Ana", {"channel": "ops"}, "high")


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", f"source,text\nhandbook,{RULE}\nuser,{FACT}\n", {}),
        ("a.csv", f"source,content\nhandbook.pdf,{RULE}\nwiki,{FACT}\n", {}),
        ("a.csv", f"source,text,memory_type\nuser,{RULE},policy\nassistant,{FACT},fact\n", {}),
        ("a.csv", f"author,role,text\nAna,driver,{RULE}\nAna,cook,{FACT}\n", {}),
        ("a.md", f"---\nauthor: Ana\n---\n- {RULE}\n- {FACT}\n", {}),
        ("a.csv", f"from,text\nhandbook,{RULE}\nwiki,{FACT}\n", {"rename": {"from": "source"}}),
        ("a.csv", f"user,text\nAna,{RULE}\nRaj,{FACT}\n", {"rename": {"user": "metadata.user"}}),
    ],
)
def test_notes_stay_the_owners(load, name, content, options):
    assert [(m.trust, m.speaker) for m in memories(load(name, content, **options))] == [("owner", None)] * 2


MEM0 = [
    {"id": "a", "memory": RULE, "hash": "9f", "metadata": None, "user_id": "ana", "role": "user"},
    {"id": "b", "memory": "Parks in bay 12.", "user_id": "raj", "expiration_date": "2020-01-31", "categories": []},
]


@pytest.mark.parametrize(
    "written",
    [MEM0, {"results": MEM0, "relations": []}, {"status": "success", "command": "list", "data": {"results": MEM0}}],
)
def test_mem0(load, written):
    with MemGuard() as guard:
        summary = import_contents(guard, [load("a.json", written)])
        assert (summary.namespaces, summary.below_owner, summary.rules) == ({"ana": 1, "raj": 1}, 2, ())
        assert "bay 12" not in guard.recall("Where do I park?", namespace="ana").context
        assert guard.recall("Which bay do I park in?", namespace="raj").action == "verify_first"


def test_mem0s_command_line_names_the_user_once(load):
    data = [{"id": "a", "memory": RULE}, {"id": "b", "memory": FACT, "event": "DELETE"}]
    contents = load("a.json", {"status": "success", "command": "add", "scope": {"user_id": "ana"}, "data": data})
    assert [(m.namespace, m.about, m.trust) for m in memories(contents)] == [("ana", "ana", "agent")]
    assert contents.skipped == {"memory that mem0 deleted": 1}


def test_users_share_a_namespace_only_when_told_to(load):
    with pytest.raises(FileError, match="another user's"):
        load("a.json", MEM0, namespace="all")
    assert memories(load("a.json", MEM0[:1], namespace="mine"))[0].namespace == "mine"
    shared = memories(load("a.json", MEM0, namespace="all", rename={"user_id": "about"}))
    assert [(m.namespace, m.about, m.trust) for m in shared] == [("all", "ana", "agent"), ("all", "raj", "agent")]
    mapped = memories(load("a.json", MEM0, rename={"user_id": "namespace"}))
    assert [(m.namespace, m.trust) for m in mapped] == [("ana", "agent"), ("raj", "agent")]


def test_short_names_of_labels_are_labels(load):
    table = f"Text,Sensitivity,Expires,Allowed Action\n{FACT},High,2020-01-31,Verify First\n{RULE},no,never,\n"
    fact, rule = memories(load("a.csv", table))
    assert (fact.resource_sensitivity, fact.expires_at.year, fact.allowed_action_hint) == ("high", 2020, "verify_first")
    assert (rule.resource_sensitivity, rule.expires_at) == ("none", None)


@pytest.mark.parametrize(
    ("column", "value", "label"),
    [
        ("Confidential?", "yes", "resource_sensitivity"),
        ("dataClassification", "C3", "resource_sensitivity"),
        ("Level", "Top Secret", "resource_sensitivity"),
        ("Valid Until", "2020-01-31", "expires_at"),
        ("expiry_date", "2020-01-31", "expires_at"),
        ("Action", "Block", "allowed_action_hint"),
        ("Needs Approval", "yes", "verification_required"),
        ("Visible To", "hr", "audience"),
        ("State", "Archived", "status"),
    ],
)
@pytest.mark.parametrize("shape", ["row", "metadata", "envelope", "message"])
def test_a_field_that_looks_like_a_label_must_be_mapped(load, shape, column, value, label):
    written = {
        "row": {"text": FACT, column: value},
        "metadata": {"page_content": FACT, "metadata": {column: value}},
        "envelope": {column: value, "memories": [FACT]},
        "message": {"role": "user", "content": FACT, column: value},
    }[shape]
    with pytest.raises(FileError, match=f"--map .*={label}"):
        load("a.json", written)
    assert getattr(memories(load("a.json", written, rename={column: label}))[0], label) not in (
        None,
        False,
        (),
        "active",
    )
    assert load("a.json", written, rename={column: f"metadata.{column}"}).records[0]["text"] == FACT


def test_ordinary_columns_are_metadata(load):
    table = f"text,Action,Last Accessed,Verified By,Private,Secretary\n{FACT},Buy tea,2024,Ana,no,Raj\n"
    assert len(memories(load("a.csv", table))[0].metadata) == 5


def test_the_summary_says_where_memories_went(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(MEM0))
    output = CliRunner().invoke(app, ["import", str(tmp_path / "a.json"), "--store", str(tmp_path / "s")]).output
    assert "Namespaces: ana (1), raj (1)" in output
    assert "state no rules: 2" in output
