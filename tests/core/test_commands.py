"""`memguard add` and `memguard recall`."""

import pytest

from tests.core.support import SECRET


def test_add_and_recall(cli):
    """Adding says what was read; recalling shows the decision and no secret."""
    added = cli("add", f"The VPN password is {SECRET}.", "--id", "vpn")
    assert added.stdout == "Added vpn. It reads as a password, code or key.\n"
    printed = cli("recall", "What is the VPN password?").stdout
    assert printed.startswith("verify_first")
    assert SECRET not in printed
    data = cli("recall", "What is the VPN password?", "--json").data
    assert (data["action"], data["evidence"][0]["memory_id"]) == ("verify_first", "vpn")


def test_labels_namespaces_and_roles(cli):
    """--set takes words, lists and JSON, and text can be piped."""
    labels = ["--set", "allowed_action_hint=block", "--set", "governs=van, lorry", "--set", 'metadata={"page": 3}']
    assert cli("add", "Van loans to customers.", *labels, "--json").data["rules"] == ["block"]
    cli("add", "-", "--namespace", "hr", "--set", "audience=hr", stdin="\ufeffTea is at four.\n")
    ask = ["recall", "When is tea?", "--json", "--namespace", "hr"]
    assert [cli(*ask).data["context"], cli(*ask, "--role", "hr").data["context"]] == ["", "- Tea is at four."]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["add", " "], "is empty"),
        (["add", "Tea.", "--set", "status"], "FIELD=VALUE"),
        (["add", "Tea.", "--set", "stauts=active"], "Write `status`"),
        (["add", "Tea.", "--set", "metadata={"], "not valid JSON"),
        (["add", "-"], "UTF-8"),
        (["recall", "Tea?"], "not a memguard store"),
        (["lint"], "not a memguard store"),
    ],
)
def test_errors(cli, tmp_path, args, words):
    """One line on standard error, exit status 2, and no store left behind."""
    result = cli(*args, stdin=b"caf\xe9")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr
    assert not (tmp_path / "store").exists()


def test_memory_stays_text_in_the_terminal(cli):
    """Markup is printed as it is, and control codes are not."""
    cli("add", "Tea is at [bold]four[/bold] \x1b[2J:smile:", "--id", "[red]\x9b")
    printed = cli("recall", "When is tea?").stdout
    assert "memory [red]\\x9b:" in printed
    assert not {"\x1b", "\x9b"} & set(printed)
