"""Seeded properties of the readers."""

import contextlib
import csv
import io
import json
import unicodedata

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memguard.importing import FileError

# Each example overwrites its file, so sharing a folder between them is safe.
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
sentences = st.text("abcXY019 ,;|\t\n\"'#:-{[é€中", min_size=1, max_size=30).map(lambda s: f"A{s}.")
records = st.lists(
    st.fixed_dictionaries(
        {
            "text": sentences,
            "status": st.sampled_from(["active", "archived"]),
            "verification_required": st.booleans(),
        }
    ),
    min_size=1,
    max_size=5,
    unique_by=lambda record: tuple(record["text"].split()),
)


def as_table(rows, delimiter, newline):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().replace("\n", newline)


@seeded
@given(
    records,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_every_format_gives_the_same_memories(read, rows, delimiter, newline, encoding):
    """Text, labels and ids do not depend on the format, the encoding or the order."""
    expected = read("m.json", json.dumps(rows))
    assert [{k: v for k, v in record.items() if k != "id"} for record in expected] == rows
    assert read("m.csv", as_table(rows, delimiter, newline).encode(encoding)) == expected
    assert read("m.yaml", yaml.safe_dump(rows, allow_unicode=True).encode(encoding)) == expected
    assert read("m.jsonl", newline.join(map(json.dumps, rows[::-1] * 2))) == expected[::-1]


SAMPLES = {
    "m.json": '{"memories": [{"text": "One.", "governs": {"any_terms": ["a"]}, "created_at": "2024-02-13"}]}',
    "m.jsonl": '{"role": "user", "content": [{"text": "Hi."}]}\n{"ids": ["a"], "documents": ["One."]}',
    "m.csv": 'id,text,expires_at,retrieval_terms\na,"One, two.",13/02/2024,"[\'a\']"\n',
    "m.yaml": "- &a {text: One., priority: high}\n- <<: *a\n  text: Two.\n",
    "m.md": '---\nstatus: active\n---\n# T\nDo:\n- a\n\n|text|\n|-|\n|b|\n\n```json\n{"text": "c"}\n```\n',
    "c.json": '[{"mapping":{"a":{"message":{"author":{"role":"user"},'
    '"content":{"content_type":"text","parts":["Hi"]}}}}}]',
    "g.jsonl": '{"type": "entity", "name": "Ana", "entityType": "person", "observations": ["Is vegan"]}',
    "m.af": '{"name":"s","core_memory":[{"value":"One."}],"messages":[{"role":"user","content":"Hi."}]}',
    "m.mdc": "---\ndescription: Use: it\nglobs: **/*.ts\nalwaysApply: false\n---\n- One.\n",
    "m.txt": "One,\ntwo.\n\n* three\n---\n",
}


@settings(seeded, max_examples=600)
@given(st.sampled_from(sorted(SAMPLES)), st.integers(0, 90), st.integers(0, 6), st.binary(max_size=3) | sentences)
def test_damage_is_read_or_refused(read, name, start, length, patch):
    """A damaged file gives records with text, or a FileError; never another exception."""
    sample = SAMPLES[name].encode()
    patch = patch if isinstance(patch, bytes) else unicodedata.normalize("NFD", patch[1:-1]).encode()
    with contextlib.suppress(FileError):
        assert all(record["text"] for record in read(name, sample[:start] + patch + sample[start + length :]))
