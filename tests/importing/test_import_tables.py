"""CSV and TSV as spreadsheets and people write them."""

import pytest

CLEAN = [
    {"id": "a", "text": "Open late, on Fridays.", "verification_required": True, "memory_type": "fact"},
    {"id": "b", "text": "Parking is free."},
]


@pytest.mark.parametrize(
    "table",
    [
        'id,text,verification_required,memory_type\na,"Open late, on Fridays.",true,fact\nb,Parking is free.,,\n',
        "ID;Content;Verification Required;memoryType\r\na;Open late, on Fridays.;YES;Fact\r\nb;Parking is free.",
        "id\tmemory\tverification-required\tmemory_type\na\tOpen late, on Fridays.\t1\tfact\n"
        "b\tParking is free.\tN/A\t-",
        "Memory\n\nExported today;;;\nid;text;verification_required;memory_type;\n;;;\n"
        "a;Open late, on Fridays.;TRUE;fact;\n\nid;text;verification_required;memory_type;\n"
        "b;Parking is free.;;;\n",
        "sep=|\n|id|text|verification_required|memory_type\n0|a|Open late, on Fridays.|True|fact\n"
        "1|b|Parking is free.||",
        'id, text, verification_required, memory_type\na , "Open late, on Fridays." , y , fact\nb, Parking is free.',
    ],
    ids=["clean", "semicolons", "tabs", "title-and-gaps", "index-column", "padded"],
)
def test_same_memories(read, table):
    """Delimiters, titles, letter case and empty rows change nothing."""
    assert read("m.csv", table) == CLEAN


def test_one_column(texts):
    """With one column, an unquoted comma is part of the text."""
    assert texts("m.csv", 'text\nTea, then cake.\n"Two\nlines"\n') == ["Tea, then cake.", "Two\nlines"]


def test_quotes_in_a_tsv(texts):
    """A TSV cell may start with a quotation."""
    assert texts("m.tsv", 'id\ttext\na\t"Soon" means Friday.\n') == ['"Soon" means Friday.']


def test_lists_and_objects_in_cells(read):
    """Lists are split, and an object comes from JSON or from dotted columns."""
    table = (
        "text,retrieval_terms,governs.any_terms,Action Types,metadata,team\n"
        'No refunds.,refund; cash,"[\'refund\', \'money back\']",Execute,"{""page"": 3}",sales\n'
    )
    (record,) = read("m.csv", table)
    assert record["retrieval_terms"] == ["refund", "cash"]
    assert record["governs"] == {"any_terms": ["refund", "money back"], "action_types": ["execute"]}
    assert (record["metadata"], record["team"]) == ({"page": 3}, "sales")


def test_own_column_names(read, refusal):
    """--map names the text column, and the error without it says so."""
    table = "Note,User\nLikes tea.,ana\n"
    assert "--map YOUR_NAME=text" in refusal("m.csv", table)[1]
    (record,) = read("m.csv", table, rename={"note": "text", "user": "namespace"})
    assert (record["text"], record["namespace"]) == ("Likes tea.", "ana")


@pytest.mark.parametrize(
    ("table", "line", "words"),
    [
        ('id,text\na,"One\nline more"\nb,Tea, then cake\n', 4, "under no column"),
        ('id,text\na,Fine.\nb,"Never closed\nc,Lost.\n', 3, "not closed"),
        ("id,text,text\na,One,Two\n", 1, "'text' is given twice"),
        ("text,Status,status\nOne,active,archived\n", 2, "given twice"),
        ("id,text\na,One.\nb,\n", 3, "has no text"),
        ("id,text\na,One.\na,Two.\n", 3, "same id as"),
        ("text,status\nOne.,active\nOne.,archived\n", 3, "its status differs"),
        ("text,verification_required\nOne.,maybe\n", 2, "verification_required is neither true nor false"),
        ("text,contradiction_count\nOne.,1.5\n", 2, "not a count"),
        ("text,allowed_action_hint\nOne.,blok\n", 2, "`allowed_action_hint` is unknown"),
        ("text,statuss\nOne.,archived\n", 2, "statuss"),
        ("text,governs\nOne.,refunds\n", 2, "must be an object"),
        ("a,One.,active\nid,text,status\nb,Two.,active\n", 1, "above the header"),
    ],
)
def test_refusals(refusal, table, line, words):
    """A wrong or ambiguous table is refused with its line and the cause."""
    found, cause = refusal("m.csv", table)
    assert found == line
    assert words in cause
