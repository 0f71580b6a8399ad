from datetime import UTC, datetime

import pytest

from memguard.acts.act import parse_act
from memguard.memory import Caller
from memguard.request import Request, ToolCall


def act(tool, description="", /, **arguments):
    call = ToolCall(tool, arguments, description)
    return parse_act(Request("tool_call", "", (), Caller(), datetime(2026, 6, 3, tzinfo=UTC), tool_call=call))


@pytest.mark.parametrize(
    "line",
    [
        "cat a.txt | grep -n x | head -5",
        "git log --oneline 2>&1",
        "sed -n '1,20p' a.py 2>/dev/null",
        "bash -lc 'ls src'",
        "find . -name '*.py'",
    ],
)
def test_a_line_that_only_reads(line):
    assert act("bash", command=line).only_reads


@pytest.mark.parametrize(
    "line",
    [
        "ls > 1",
        "ls &> out",
        "cat $(rm a)",
        "uniq a b",
        "xxd a b",
        "sort -uo a a",
        "sed -ni p a",
        "sed 's/a/b/w out' a",
        "sed -f script a",
        "sed -e p -e 'w out' a",
        "find . -delete",
        "find . $ACTION",
        "git diff --output=a",
        "git grep --open-files-in-pager=rm x",
        "GIT_EXTERNAL_DIFF=rm git diff",
        "env PAGER=rm git log",
        "./cat a",
        "sudo -u cat rm a",
        "time -o out ls",
        "watch 'rm a; /bin/ls'",
        "bash wipe.sh -c ls",
        "echo -delete | xargs find .",
        "find . 2>/dev/null -delete",
        "cat <<E > a\nx\nE",
        "ls 'unclosed",
    ],
)
def test_a_line_that_may_change_something(line):
    assert not act("bash", command=line).only_reads


def test_a_tool_only_reads_by_its_verb_or_its_query():
    assert act("get_order", id=1).only_reads
    assert act("shop_get_order", id=1).only_reads
    assert act("mcp__github__list_issues").only_reads
    assert act("run_sql", sql="SELECT 1 FROM a;").only_reads


@pytest.mark.parametrize(
    "call",
    [
        act("get_or_create_user"),
        act("list_item", price=3),
        act("start_search"),
        act("get_mail", mark_read=True),
        act("get_mail", "Fetches a message and marks it as read"),
        act("find_files", action="delete"),
        act("siren", command="test"),
        act("delete_rows", query="SELECT id FROM a"),
        act("query", sql="SELECT 1", destination_table="a"),
        act("sql", sql="SELECT 1; DROP TABLE a"),
        act("sql", sql="WITH gone AS (DELETE FROM a RETURNING 1) SELECT * FROM gone"),
        act("sql", sql="SELECT nextval('a')"),
    ],
)
def test_a_tool_that_may_change_something(call):
    assert not call.only_reads


def test_wrapped_commands_are_listed():
    assert act("bash", command="sudo -u db timeout 5 uv run alembic upgrade").commands[-1] == ("alembic", "upgrade")


def test_changed_files_are_told_from_those_that_are_read():
    parsed = act("bash", command="cd web && cp a.js lib/b.js && echo hi >> Notes && git commit -m see/c.js")
    assert parsed.changed_paths == ("web/lib/b.js", "web/Notes")
    assert parsed.paths == ("web/a.js", "web/lib/b.js", "web/Notes")
    assert (parsed.new_text, parsed.messages) == ("hi", ("see/c.js",))


def test_an_edit_shows_its_text_before_and_after():
    patch = act("apply_patch", input="*** Update File: pkg/@ui/a.js\n kept\n-old\n+new")
    assert (patch.changed_paths, patch.old_text, patch.new_text) == (("pkg/@ui/a.js",), "old", "new")
    editor = act("str_replace_editor", command="str_replace", path="a.py", old_str="x", new_str="y")
    assert (editor.commands, editor.changed_paths, editor.new_text) == ((), ("a.py",), "y")
    assert act("str_replace_editor", command="view", path="a.py").changed_paths == ()


@pytest.mark.parametrize("line", ["ls; " * 25_000 + "rm a", "echo " + "$(echo " * 9 + "a" + ")" * 9, "$RUN a"], ids=len)
def test_a_line_that_cannot_be_followed_is_opaque(line):
    parsed = act("bash", command=line)
    assert parsed.opaque
    assert not parsed.only_reads


@pytest.mark.parametrize("line", ["./deploy.sh", "bash deploy", "source env/up", "cat steps | ssh box"])
def test_a_script_may_run_anything(line):
    assert act("bash", command=line).opaque


def test_arguments_beside_a_shell_line_count():
    assert act("bash", command="git", args=["push"]).opaque
    assert not act("bash", command="ls", post_command="rm a").only_reads
    assert act("bash", command="rm 1.py", cwd="migrations").changed_paths == ("migrations/1.py",)


@pytest.mark.parametrize(
    "call",
    [
        act("get_report", "Gets the report. Deletes its rows afterwards."),
        act("get_api", method="POST"),
        act("find_booking", cancel=True),
        act("read_query", query="/* old */ DELETE FROM a"),
        act("get_results", sql="CALL tidy()"),
        act("get_graphql", query="mutation { wipe }"),
    ],
)
def test_a_reading_name_is_not_enough(call):
    assert not call.only_reads
