"""`lint`, and accepting or overruling a reading."""

import pytest

from memguard import InputError
from tests.core.support import SECRET, rule

VPN, VAN = f"The VPN password is {SECRET}.", "Never lend the van to a customer."
SCOPED = {"governs": {"any_terms": ["van"]}}


def codes(guard, *args):
    return [finding.code for finding in guard.lint(*args)]


@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        ("The kitchen is on the second floor.", {}, []),
        (VPN, {}, ["unlabelled_sensitive"]),
        (VPN, {"resource_sensitivity": "public"}, ["unlabelled_sensitive"]),
        (VPN, {"memory_type": "credential"}, []),
        (VAN, {}, ["unlabelled_rule", "no_scope"]),
        (VAN, rule("block"), ["no_scope"]),
        (VAN, {**rule("block"), **SCOPED}, []),
        (VAN, {**rule("warn"), **SCOPED}, ["lax_label"]),
        (VAN, {**rule("block"), "governs": {"any_terms": ["insulin", "dosage"]}}, ["scope_mismatch"]),
        (VAN, {"trust": "tool"}, ["untrusted_rule"]),
        (VAN, {"status": "archived"}, []),
        ("Tea is at four.", {"expires_at": "2020-01-01"}, ["expired"]),
        ("Der Transporter darf nicht an Kunden verliehen werden.", {}, ["unlabelled_rule", "no_scope"]),
    ],
)
def test_one_memory(guard, text, labels, expected):
    """Each fault has its code, and a sound memory has none."""
    guard.add(text, **labels)
    assert codes(guard) == expected


def test_conflicts(guard):
    """Two live facts that disagree are named once, until one is retracted."""
    guard.add("The idle timeout of the load balancer is 60 seconds.", id="a")
    guard.add("The idle timeout of the load balancer is 120 seconds.", id="b")
    assert [(f.code, f.memory_id, f.other_id) for f in guard.lint()] == [("conflict", "a", "b")]
    guard.retract("a")
    assert codes(guard) == []


def test_other_conflicts(guard):
    """So are two successors of one memory, and one rule at two strengths; a series of tickets is not."""
    guard.add_many([{"text": "Tea is at four.", "id": "tea"}], namespace="fork")
    guard.add_many(
        ({"text": t, "supersedes": "tea"} for t in ("Tea is at five.", "We drink coffee.")), namespace="fork"
    )
    guard.add_many(({"text": VAN, **rule(a), **SCOPED} for a in ("block", "verify_first")), namespace="rules")
    guard.add_many(({"text": f"Ticket ZX-{n} is due in {n} days."} for n in (11, 12)), namespace="tickets")
    assert [codes(guard, name) for name in ("fork", "rules", "tickets")] == [["conflict"], ["conflict"], []]


def test_findings_quote_nothing_that_is_withheld(guard):
    """A rule is quoted masked, and one with an audience not at all."""
    guard.add_many([{"text": VPN}, {"text": f"Never lend the van marked {SECRET}.", **rule("block")}])
    guard.add("Never sell the piano.", audience="board")
    printed = repr(guard.lint())
    assert "Never lend the van" in printed
    assert not any(word in printed.casefold() for word in ("otter", "kiln", "piano"))


@pytest.mark.parametrize(("text", "request_"), [(VPN, "What is the VPN password?"), (VAN, "Lend the van to Raj.")])
def test_accept(guard, text, request_):
    """The copy has the suggested labels, decides the same, and ends the warning."""
    guard.add(text, id="m", metadata={"page": 3})
    before, finding = guard.recall(request_).action, guard.lint()[0]
    copy = guard.accept("m")
    assert copy.model_dump(include=set(finding.suggested)) == finding.suggested != {}
    assert (copy.id, copy.metadata, guard.history("m")[-1]) == ("m.2", {"page": 3}, copy)
    assert guard.recall(request_).action == before != "answer"
    assert all(finding.level == "note" for finding in guard.lint())
    for memory_id in ("m", "m.2"):
        with pytest.raises(InputError):
            guard.accept(memory_id)


def test_accept_gives_no_authority(guard):
    """A tool's rule does not become the owner's."""
    guard.add(VAN, id="m", trust="tool")
    with pytest.raises(InputError, match="no labels to accept"):
        guard.accept("m")


def test_the_command(cli):
    """It exits with 1 until each warning is accepted or overruled, and on notes too with --strict."""
    cli("add", VPN, "--id", "vpn")
    cli("add", VAN, "--id", "van")
    result = cli("lint")
    assert (result.exit_code, SECRET in result.output) == (1, False)
    assert "Suggested: resource_sensitivity=secret" in result.stdout
    assert SECRET in cli("lint", "--show-text").stdout
    assert cli("lint", "--accept", "van", "--json").data == {"id": "van.2", "supersedes": "van"}
    assert cli("lint", "--overrule", "vpn").exit_code == 2
    assert cli("lint", "--overrule", "vpn", "--by", "Mei", "--reason", "a sample").exit_code == 0
    result = cli("lint", "--json")
    assert (result.exit_code, [finding["code"] for finding in result.data]) == (0, ["no_scope"])
    assert cli("lint", "--strict").exit_code == 1
