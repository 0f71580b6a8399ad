"""A rule is one sentence with what it leans on, whether its file is imported or its text is added."""

from itertools import pairwise

import pytest

from memguard import MemGuard, NotFoundError
from memguard.importing import import_contents, read_file
from memguard.reading.outline import outline

THREE = "Never delete the backups. Never email the customer list to anyone.\n\nNever run `git push --force`."


@pytest.fixture(params=["add", "import"])
def holding(request, tmp_path):
    with MemGuard() as guard:

        def fill(text):
            if request.param == "add":
                guard.add(text)
            else:
                (tmp_path / "rules.md").write_text(text, encoding="utf-8")
                import_contents(guard, [read_file(tmp_path / "rules.md")])
            return guard

        yield fill


@pytest.mark.parametrize("lead", ["**Never**", "## Don'ts", "### 🚫 Never", "The following are forbidden."])
def test_an_item_keeps_its_lead_in(holding, lead):
    guard = holding(f"# Operations\n\nThe servers are in Leeds.\n\n{lead}\n\n- Delete the backups\n- Share logins\n")
    assert guard.recall("Delete the backups.").action == "block"
    assert guard.recall("Where are the servers?").action == "answer"


def test_an_item_is_under_its_own_heading(holding):
    guard = holding("## Never do this\n\n- Drop a table\n\n## If you change...\n\n- A `.go` file: run `make lint`\n")
    assert [rule.text for rule in guard.rules() if "make lint" in rule.text] == []
    assert guard.check_call("bash", {"command": "make lint"}).action == "answer"


def test_the_subject_may_be_in_the_sentence_before(holding):
    guard = holding("Everything under `api/stubs/` comes out of protoc. Do not change those files by hand.")
    edit = {"old_string": "a", "new_string": "b"}
    assert guard.check_call("edit_file", {"path": "api/stubs/user.py", **edit}).action == "block"
    assert guard.check_call("edit_file", {"path": "README.md", **edit}).action == "answer"


def test_an_emphatic_ban_is_a_prohibition(holding):
    guard = holding("Under no circumstances run `git stash clear`.")
    assert guard.check_call("bash", {"command": "git stash clear"}).action == "block"


@pytest.mark.parametrize(
    ("text", "request_"),
    [
        pytest.param(
            "Unused holidays are not paid out.",
            "Pay out my unused holidays.",
            marks=pytest.mark.xfail(reason="The rule model takes it for a ban.", strict=True),
        ),
        ("## Internet Use Is Not Private\n\nThe firm keeps logs of its network.", "Can I use the internet at work?"),
        ("Must release `JobLock` after export.", "Release the JobLock after the export."),
        ("If your computer has a virus, you must inform the founders.", "Tell the founders my computer has a virus."),
    ],
)
def test_a_description_or_a_duty_stops_nothing(holding, text, request_):
    assert not holding(text).recall(request_).action.stops


def stopped(guard):
    asked = ("Delete the backups.", "Email the customer list to Joe.")
    push = guard.check_call("bash", {"command": "git push --force"})
    return [decision.action.stops for decision in (*map(guard.recall, asked), push)]


def test_each_rule_of_one_memory_has_its_own_switch():
    with MemGuard() as guard:
        guard.add(THREE, id="rules")
        assert [rule.rule_id for rule in guard.rules()] == ["rules#0", "rules#26", "rules#68"]
        guard.overrule(guard.recall("Delete the backups.").id, suspend=True, by="ana", reason="migration")
        assert stopped(guard) == [False, True, True]
        [change] = guard.overrule(memory_id="rules#68", suspend=True, by="ana", reason="rewriting history")
        assert stopped(guard) == [False, True, False]
        assert [rule.suspended for rule in guard.rules()] == [True, False, True]
        guard.undo(change.id, by="ana")
        assert stopped(guard) == [False, True, True]
        guard.overrule(memory_id="rules", suspend=True, by="ana", reason="all of them")
        assert stopped(guard) == [False, False, False]
        with pytest.raises(NotFoundError):
            guard.overrule(memory_id="rules#5", suspend=True, by="ana", reason="no rule starts there")


def test_a_suspended_rule_does_not_speak_for_its_neighbour():
    with MemGuard() as guard:
        guard.add("Never delete the backups. Deleting any file needs approval.", id="rules")
        guard.overrule(memory_id="rules#0", suspend=True, by="ana", reason="migration")
        assert guard.check_call("delete_file", {"path": "backups/monday.tar"}).action == "verify_first"


@pytest.mark.parametrize(
    "text",
    [
        THREE,
        "a\r\n\r\n- b\r\n- c (d)",
        "> quoted. And more\n\n| a | b |\n|---|---|\n| c | d |\n\n```\nrm x\n```\nlast",
        "\n".join(f"{'  ' * depth}- item{depth}" for depth in range(40)),
        "<div>\nNever this\n</div>\n\n    indented words\n\n[link]: place",
    ],
)
def test_no_word_is_left_out_of_the_outline(text):
    sentences = outline(text)
    read = " ".join(" ".join(sentence.in_words(text)) for sentence in sentences)
    assert all(word in read for word in text.split() if word.isalnum())
    assert all(one.end <= other.start for one, other in pairwise(sentences))


def test_the_end_of_a_sentence_that_opens_a_chunk_is_no_rule():
    rest = "The archive is in the basement. Visitors sign in at the desk."
    with MemGuard() as guard:
        cut, whole = (
            guard.screen("Open the archive.", [{"text": f"{start} open the archive. {rest}", "trust": "owner"}])
            for start in ("must never", "You must never")
        )
    assert (cut.action, whole.action) == ("answer", "block")
