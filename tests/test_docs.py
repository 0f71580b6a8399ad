"""Runs every Python example in the README and the docs, and checks their links."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from pydantic import BaseModel

from memguard import MemGuard, Memory, Policy, ReasonCode
from memguard.admin.lint import Code
from scripts import cli_docs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(markdown):
    """Each `python` block: its line, its code, the `text` block right after it if any, and whether to skip it."""
    tokens = MarkdownIt().parse(markdown)
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type == "fence" and token.info.strip() in ("python", "python skip"):
            shows_output = following is not None and following.type == "fence" and following.info.strip() == "text"
            yield token.map[0] + 2, token.content, following.content if shows_output else None, "skip" in token.info


def run_page(page, capsys, monkeypatch):
    # A real module, since dataclasses and pydantic look a class's annotations up in one.
    module = ModuleType("docs_example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for line, code, expected, skipped in examples(page.read_text(encoding="utf-8")):
        compiled = compile(
            "\n" * (line - 1) + code, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if skipped else 0
        )
        if skipped:
            continue  # Its syntax has been checked, with `await` allowed at the top level.
        capsys.readouterr()
        exec(compiled, vars(module))
        if expected is not None:
            assert tidy(capsys.readouterr().out) == tidy(expected), f"{page.name}, line {line}"


def tidy(output):
    return [line.rstrip() for line in output.strip().splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    """A page's examples run in order, in an empty folder, and print what the page says."""
    monkeypatch.chdir(tmp_path)
    run_page(page, capsys, monkeypatch)


def test_a_wrong_example_is_caught(tmp_path, monkeypatch, capsys):
    """The runner shares names between blocks, skips what is marked, and compares output."""
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 2\n```\n```python skip\nx = 3\n```\n```python\nprint(x)\n```\n\n```text\n3\n```\n")
    with pytest.raises(AssertionError, match="line 8"):
        run_page(page, capsys, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    """Every relative link and image leads to a file."""
    inline = (child for token in MarkdownIt().parse(page.read_text(encoding="utf-8")) for child in token.children or ())
    targets = [str(token.attrs.get("href") or token.attrs.get("src") or "").partition("#")[0] for token in inline]
    assert [t for t in targets if t and not re.match(r"\w+:", t) and not (page.parent / t).exists()] == []


def test_the_command_line_reference_is_fresh():
    """It is generated, and must match the commands."""
    assert cli_docs.PAGE.read_text(encoding="utf-8") == cli_docs.page(), "Run: python scripts/cli_docs.py"


def setting_names(model):
    for name, value in model:
        yield from setting_names(value) if isinstance(value, BaseModel) else [name]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("memories.md", list(Memory.model_fields)),
        ("policy.md", list(setting_names(Policy()))),
        ("gate.md", [*ReasonCode, *get_args(Code)]),
        ("api.md", [name for name in vars(MemGuard) if not name.startswith("_")]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_reference_is_complete(page, names):
    """Every field, setting, code and method is on its page."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", text)] == []
