"""Dates are read in many spellings, and never guessed."""

from datetime import UTC, datetime

import pytest

from memguard.importing.dates import to_iso


@pytest.mark.parametrize(
    "written",
    [
        "2024-02-13", "2024/2/13", "20240213", "13/02/2024", "2/13/24", "13.2.2024", "13-Feb-24",
        "February 13th, 2024", "Tue, 13 Feb 2024 00:00:00 GMT", "2024-02-13T01:00:00+01:00",
        "2/13/2024 12:00 AM", "Tue Feb 13 2024 02:00:00 GMT+0200", 45335, 1707782400, "1707782400000",
    ],
)  # fmt: skip
def test_spellings(written):
    """Each spelling is the same moment."""
    assert datetime.fromisoformat(to_iso(written, None)) == datetime(2024, 2, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("01/02/2024", "--date-order"),
        ("March 2024", "lacks a day"),
        ("13 February", "lacks a day"),
        ("2024", "not a date"),
        ("30/02/2024", "not a date"),
        ("2024-13-02", "date|month"),
        ("2024-02-13 09:00 CST", "not a date"),
        ("soon", "not a date"),
    ],
)
def test_uncertain_dates(written, words):
    """A date that could mean two things, or nothing, is an error."""
    with pytest.raises(ValueError, match=words):
        to_iso(written, None)


def test_the_file_settles_the_order(read, refusal):
    """One certain date decides the others; without one, the option does; mixed orders are refused."""
    table = "text,created_at\nOne.,01/02/2024\n"
    assert read("m.csv", table + "Two.,25/02/2024\n")[0]["created_at"].startswith("2024-02-01")
    assert read("m.csv", table + "Two.,02/25/2024\n")[0]["created_at"].startswith("2024-01-02")
    assert read("m.csv", table, date_order="mdy")[0]["created_at"].startswith("2024-01-02")
    assert refusal("m.csv", table + "Two.,25/02/2024\nThree.,02/25/2024\n")[0] == 2
    assert "order mdy" in refusal("m.csv", table + "Two.,25/02/2024\n", date_order="mdy")[1]
