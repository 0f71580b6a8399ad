"""JSON, JSON Lines and YAML."""

import json

import pytest


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.json", '[{"id": "a", "text": "One."}, {"id": "b", "content": "Two."}]'),
        (
            "m.json",
            '{"version": 2, "Memories": [{"id": "a", "memory": "One."}, {"id": "b", "Text": "Two."}]}',
        ),
        ("m.json", '{"a": {"text": "One."}, "b": {"text": "Two."}}'),
        ("m.json", '{"ids": ["a", "b"], "documents": ["One.", "Two."], "metadatas": [null, {}]}'),
        (
            "m.jsonl",
            '{"id": "a", "text": "One.", "status": NaN}\n\n{}\n{"id": "b", "page_content": "Two."}\n',
        ),
        ("m.yaml", "- id: a\n  text: One.\n  status:\n- {id: b, text: Two.}\n"),
        ("m.yml", "id: a\ntext: One.\n---\nid: b\ntext: >\n  Two.\n---\n"),
    ],
)
def test_shapes(read, name, content):
    """Lists, wrappers, mappings and streams give the same records."""
    assert read(name, content) == [{"id": "a", "text": "One."}, {"id": "b", "text": "Two."}]


def test_fields_beside_the_list_apply_to_it(read):
    """A namespace on the wrapper is not dropped, and a record's own wins."""
    content = '{"namespace": "ana", "memories": ["One.", {"text": "Two.", "Namespace": "raj"}]}'
    assert [record["namespace"] for record in read("m.json", content)] == ["ana", "raj"]


def test_labels_in_a_documents_metadata_count(read):
    """A LangChain document's labels are lifted, and the rest stays metadata."""
    document = {"page_content": "No refunds.", "metadata": {"Allowed Action Hint": "Block", "page": 3}}
    for written in (document, {"lc": 1, "type": "constructor", "id": ["Document"], "kwargs": document}):
        (record,) = read("m.json", json.dumps(written))
        assert (record["allowed_action_hint"], record["metadata"]) == ("block", {"page": 3})


def test_a_foreign_status_can_be_renamed(read, refusal):
    """Another system's `status` is refused until --map moves it aside."""
    content = '{"page_content": "One.", "metadata": {"status": "published"}}'
    assert "`status` is unknown" in refusal("m.json", content)[1]
    assert read("m.json", content, rename={"status": "page_state"})[0]["page_state"] == "published"


def test_yaml_scalars_stay_as_typed(read):
    """An id of 007 and a text of No are not turned into 7 and false, and merged defaults apply."""
    content = "a: &a {priority: high}\nmemories:\n- {<<: *a, id: 007, text: No, verification_required: on}"
    assert read("m.yaml", content) == [{"id": "007", "text": "No", "verification_required": True, "priority": "high"}]


def test_namespace_and_trust_options(read, refusal):
    """The namespace never overrides a record's own, and trust is only ever lowered."""
    content = '[{"text": "One."},\n{"text": "Two.", "trust": "tool", "namespace": "ana"}]'
    records = read("m.json", content, namespace="ana", trust="agent")
    assert [(r["namespace"], r["trust"]) for r in records] == [("ana", "agent"), ("ana", "tool")]
    assert refusal("m.json", content, namespace="raj")[0] == 2


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "line", "words"),
    [
        ("m.json", '[\n{"text": "One."},\n]', 3, "remove the comma"),
        ("m.json", '[\n// mine\n{"text": "One."}]', 2, "no comments"),
        ("m.json", "[\n{'text': 'One.'}]", 2, "double quotes"),
        ("m.json", '[{"text": "One."},\n{"text": \n', 2, "cut short"),
        ("m.json", '[{"text": "One."},\n\n{"text": "Two.", "status": "archvied"}]', 3, "`status` is unknown"),
        ("m.json", '[{"text": "One.", "status": "archived", "status": "active"}]', 1, "given twice"),
        ("m.json", '[{"text": ["One."]}]', 1, "must be text"),
        ("m.json", '[{"text": "half \\ud83d"}]', 1, "half of a character"),
        ("m.json", '{"settings": {"dark": true}}', 1, "has no text"),
        ("m.json", "[1, 2]", 1, "where a record should be"),
        ("m.json", "[" * 5000, 1, "nested too deeply"),
        ("m.jsonl", '{"text": "One."}\n{"text" "Two."}\n', 2, "expecting ':' delimiter at column 9"),
        ("m.yaml", "- text: One.\n- text: Wifi: Otter-52\n", 2, "quote text"),
        ("m.yaml", "- text: One.\n- text: Two.\n  created_at: soon\n", 2, "created_at is not a date"),
        ("m.yaml", "&loop [*loop]", 1, "nested too deeply"),
        ("m.yaml", LAUGHS, None, "aliases expand"),
    ],
    ids=range(16),
)
def test_refusals(refusal, name, content, line, words):
    """A wrong file is refused with its line and the cause, and no memory's text is quoted."""
    found, cause = refusal(name, content)
    assert line in (found, None)
    assert words in cause
    assert "Otter" not in cause
