"""Markdown and plain-text notes."""

import pytest

AGENTS = """\
# Project notes

The build takes
ten minutes. <!-- check this -->

## Deploying

**Never:**

- push to `main`
- skip the tests
  - even for docs

Release with:

```sh
make release
```

## People

| Name | Desk |
|---|---|
| Ana | 4 |
"""


def test_markdown(texts):
    """Each note keeps the heading and the lead-in that give it its meaning."""
    assert texts("AGENTS.md", AGENTS) == [
        "The build takes ten minutes.",
        "**Never:** push to `main` (Deploying)",
        "**Never:** skip the tests\n- even for docs\n(Deploying)",
        "Release with:\nmake release\n(Deploying)",
        "Name: Ana; Desk: 4 (People)",
    ]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("## Ana\n- Vegan\n## Raj\n- Vegan\n", ["Vegan (Ana)", "Vegan (Raj)"]),
        ("# Do not\n• deploy on Fridays\n", ["Do not: deploy on Fridays"]),
        (
            "The key is a*b*c_1 &amp; more.\n\n[wifi]: guest\n",
            ["The key is a*b*c_1 &amp; more.", "[wifi]: guest"],
        ),
        ("Tea is at four.\n---\nCake is at five.\n", ["Tea is at four.", "Cake is at five."]),
        ("## Never deploy on a Friday\n## Empty\n", ["Never deploy on a Friday"]),
        ('Our config:\n```json\n{"dark": true}\n```\n', ['Our config:\n{"dark": true}']),
    ],
)
def test_nothing_is_lost(texts, note, expected):
    """Text that Markdown would treat as markup still arrives."""
    assert texts("MEMORY.md", note) == expected


def test_records_in_markdown(read):
    """Fenced JSON and tables with a text column are records; front matter fills what they leave open."""
    note = (
        "---\npriority: high\n---\nA note.\n\n"
        '```json\n[{"id": "a", "text": "One.", "priority": "low"}]\n```\n\n'
        "| id | text |\n|---|---|\n| b | Two. |\n"
    )
    found = [(record["text"], record["priority"]) for record in read("m.md", note)]
    assert found == [("A note.", "high"), ("One.", "low"), ("Two.", "high")]


def test_a_broken_fence_names_its_line(refusal):
    """Broken records are refused, not stored as a lump of code."""
    note = '---\npriority: high\n---\n\n```json\n[\n{"text": "One."},\n]\n```\n'
    assert refusal("m.md", note) == (8, "is not valid JSON: remove the comma before ']'")


def test_deep_nesting_is_refused(refusal):
    """Text that the parser would drop is an error."""
    assert refusal("m.md", "Fine.\n\n" + ">" * 500 + " Lost.") == (3, "is nested too deeply; flatten it")


def test_plain_text(texts):
    """A line is a note, unless its sentence was wrapped."""
    note = (
        "parking is on level 2\nbins go out on Monday\n\n"
        "Refunds over 200 euros must be approved by the shift manager or by\nAna before they are paid.\n"
        "Tea is at four.\n"
    )
    assert texts("notes.txt", note) == [
        "parking is on level 2",
        "bins go out on Monday",
        "Refunds over 200 euros must be approved by the shift manager or by Ana before they are paid.",
        "Tea is at four.",
    ]
