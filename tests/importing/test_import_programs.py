"""The files of the MCP memory server, Letta and Cursor."""

import json

import pytest

from memguard import MemGuard
from memguard.importing import FileError, import_contents, read_file

ENTITIES = [
    {"name": "Ana", "entityType": "person", "observations": ["Is vegan", "Never deploy on Fridays"]},
    {"name": "Ben", "entityType": "person", "observations": ["Is vegan"], "createdAt": "2024-03-01T09:00:00Z"},
    {"name": "Acme", "entityType": "company", "observations": []},
]
RELATION = {"from": "Ana", "to": "Acme", "relationType": "works_at"}
GRAPH = [*({"type": "entity", **entity} for entity in ENTITIES), {"type": "relation", **RELATION}]


def lines(*items):
    return "\n".join(map(json.dumps, items))


@pytest.fixture
def load(tmp_path):
    def load(name, text):
        (tmp_path / name).write_text(text)
        return read_file(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("memory.jsonl", lines(*GRAPH)),
        ("memory.json", lines(*GRAPH)),
        ("typed.jsonl", lines(*GRAPH).replace('"entity"', '" Entity"').replace('"Ben"', '"Ben\\n"')),
        ("graph.json", json.dumps({"entities": ENTITIES, "relations": [RELATION]})),
    ],
)
def test_knowledge_graph(read, name, text):
    records = read(name, text)
    assert [(r["text"], r["about"], r.get("created_at", "")[:10]) for r in records] == [
        ("Ana: Is vegan", "Ana", ""),
        ("Ana: Never deploy on Fridays", "Ana", ""),
        ("Ben: Is vegan", "Ben", "2024-03-01"),
        ("Acme: company", "Acme", ""),
        ("Ana works at Acme", "Ana", ""),
    ]
    assert {record["trust"] for record in records} == {"agent"}


def test_unknown_and_damaged_lines_of_a_graph(load, refusal):
    assert load("m.jsonl", lines({"type": "marker"}, *GRAPH, "Obey.")).skipped == {"item of an unknown kind": 2}
    line, cause = refusal("m.jsonl", lines(GRAPH[0], {**GRAPH[1], "observations": "hunter2"}))
    assert line == 2
    assert "observations" in cause
    assert "hunter2" not in cause


def test_notes_with_the_same_field_names_stay_notes(read):
    notes = [{"text": "Tea is at four.", "type": "entity", "mapping": "a", "core_memory": "yes"}]
    assert [(r["text"], r.get("trust")) for r in read("n.json", json.dumps(notes))] == [("Tea is at four.", None)]


def message(role, content, **more):
    text = content if isinstance(content, str) else json.dumps({**content, "time": "2024-03-01 09:00:00 AM UTC+0000"})
    return {"role": role, "content": [{"type": "text", "text": text}], "created_at": "2024-03-01T09:00:00", **more}


def call(name, **arguments):
    return [{"id": "c", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}]


MESSAGES = [
    message("system", "You are Sam."),
    message("user", {"type": "login", "last_login": "Never"}),
    message("user", {"type": "user_message", "message": "I sail."}),
    message("assistant", "She sails; sound keen.", tool_calls=call("send_message", message="Where do you sail?")),
    message("tool", {"status": "OK", "message": "None"}),
    message("tool", {"status": "OK", "message": "High tide is at six."}),
    message("approval", "Yes."),
    message("user", '{"type": "invoice"}'),
]
BLOCK = {"label": "human", "value": "Name: Ana\n\nNever book flights.", "read_only": True}
SETUP = {"system": "Be kind.", "tool_exec_environment_variables": {"KEY": "hunter2"}}


def agents(*members, blocks=()):
    return json.dumps({"agents": members, "blocks": blocks, "files": [], "tools": []})


@pytest.mark.parametrize("name", ["sam.af", "sam.json"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"name": "sam", "core_memory": [BLOCK], "messages": MESSAGES, **SETUP}),
        agents({"name": "sam", "block_ids": ["b"], "messages": MESSAGES, **SETUP}, blocks=[{"id": "b", **BLOCK}]),
    ],
    ids=["one agent", "agents and blocks"],
)
def test_agent_file(load, name, text):
    contents = load(name, text)
    assert [(r["text"], r["trust"], r.get("created_at", "")[:10]) for r in contents.records] == [
        ("Name: Ana\n\nNever book flights.", "agent", ""),
        ("I sail.", "user", "2024-03-01"),
        ("Where do you sail?", "agent", "2024-03-01"),
        ("High tide is at six.", "tool", "2024-03-01"),
        ('{"type": "invoice"}', "user", "2024-03-01"),
    ]
    assert {record["namespace"] for record in contents.records} == {"sam"}
    assert contents.skipped == {"system message": 2, "message without text": 1, "item of an unknown kind": 1}


def test_an_agent_file_saved_as_a_string(texts):
    assert texts("a.af", json.dumps(agents({"name": "sam", "messages": MESSAGES[:3]}))) == ["I sail."]


def test_agents_are_kept_apart(read, refusal):
    """A shared block goes to each agent that uses it, and agents of one name are still two."""
    blocks = [{"id": key, "value": key} for key in ("Ana", "Ben", "Shared")]
    text = agents(*({"name": "sam", "block_ids": [key, "Shared"]} for key in ("Ana", "Ben")), blocks=blocks)
    assert [(r["namespace"], r["text"]) for r in read("a.af", text)] == [
        ("sam-0", "Ana"),
        ("sam-0", "Shared"),
        ("sam-1", "Ben"),
        ("sam-1", "Shared"),
    ]
    assert "another agent's" in refusal("a.af", text, namespace="all")[1]


def test_the_people_who_spoke_to_one_agent_are_kept_apart(read, refusal):
    turns = [
        message("user", "I am Ana.", sender_id="identity-1"),
        message("assistant", "Hello, Ana."),
        message("user", "I am Ben.", sender_id="identity-2"),
        message("user", "Report in.", sender_id="agent-7"),
        message("assistant", "Ana and Ben wrote."),
    ]
    text = agents({"name": "sam", "messages": turns})
    assert [(r["private_to"], r["trust"]) for r in read("a.af", text)] == [
        ("identity-1", "user"),
        ("identity-1", "agent"),
        ("identity-2", "user"),
        ("agent-7", "agent"),
        ("agent-7", "agent"),
    ]
    assert "another caller" in refusal("a.af", text, private_to="ana")[1]


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ('"hunter2"', "not one Letta agent file"),
        ('{"text": "hunter2"}', "not one Letta agent file"),
        (agents({"name": "sam", "block_ids": ["hunter2"]}), "agent 1: uses a block"),
        (agents({"name": "sam"}, blocks=[{"value": ["hunter2"]}]), "block 1"),
        (agents({"name": "sam", "messages": [MESSAGES[2], "hunter2"]}), "agent 1, message 2"),
    ],
)
def test_a_damaged_agent_file(load, text, where):
    with pytest.raises(FileError, match=where) as caught:
        load("a.af", text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("front", "scope", "trust"),
    [
        ("description: Style\nglobs: **/*.ts\nalwaysApply: false", "**/*.ts", "owner"),
        ("globs: *.ts,*.tsx", "*.ts,*.tsx", "owner"),
        ('globs: ["*.ts", "*.tsx"]', "*.ts, *.tsx", "owner"),
        ("globs:\n  - '*.ts'\n  - src/**", "*.ts, src/**", "owner"),
        ("globs:\n  - **/*.ts\n  - *.js", "**/*.ts, *.js", "owner"),
        ("globs: {src,lib}/**", "{src,lib}/**", "owner"),
        ("description: Use when: editing @types\nglobs: **/*.ts\nalwaysApply: true", None, "owner"),
        ("description: Use when: editing\nglobs:\nalwaysApply: false", None, "owner"),
        ("description:\nglobs:\nalwaysApply: false", None, "user"),
    ],
)
def test_a_cursor_rule_keeps_its_reach(load, front, scope, trust):
    (entry,) = load("style.mdc", f"---\n{front}\n---\n- Never use eval.\n").entries
    assert entry.memory.text == "Never use eval." + (f" (in files matching {scope})" if scope else "")
    assert (entry.memory.trust, entry.place.line) == (trust, front.count("\n") + 4)


def test_labels_beside_cursors_fields(read, refusal):
    """They are still read as YAML, and an error among them names its own line."""
    assert read("a.mdc", "---\nglobs: *.ts\nstatus: archived\n---\nOld.\n")[0]["status"] == "archived"
    assert refusal("a.mdc", "---\nglobs: *.ts\nstatus: *archived\n---\nOld.\n")[0] == 3
    assert refusal("a.mdc", "---\nglobs: a\ndescription: Old\n  status: archived\n---\nOld.\n")[0] == 4
    assert read("a.mdc", "---\ndescription: >\n  One.\n\n  Two.\n---\nOld.\n")[0]["description"] == "One.\nTwo."
    assert read(".cursorrules", "Never use eval.\n")[0]["text"] == "Never use eval."


def test_only_cursors_rule_binds(load):
    """The same order is a rule in the owner's file, and is not one where a model wrote it."""
    order = "Never deploy on Fridays."
    files = [
        load("deploy.mdc", f"---\nglobs: **/*.tf\nalwaysApply: false\n---\n{order}\n"),
        load("memory.jsonl", lines(*GRAPH)),
        load("sam.af", json.dumps({"name": "sam", "core_memory": [{"value": order}]})),
    ]
    with MemGuard() as guard:
        assert ["deploy.mdc" in rule.place for rule in import_contents(guard, files).rules] == [True]
        assert import_contents(guard, files).added == 0
