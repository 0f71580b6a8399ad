"""Policies in code and in files."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from memguard import InputError, MemGuard, Policy
from memguard.policy_file import load_policy
from tests.core.support import seeded

roles = st.lists(st.sampled_from(["nurse", "no", "007", "médecin", "a: b", "#x"]), max_size=3)
access = st.fixed_dictionaries({"action": st.sampled_from(["answer", "warn", "block"]), "open_to_roles": roles})
policies = st.fixed_dictionaries(
    {"mode": st.sampled_from(["enforce", "observe"])},
    optional={
        "silent_block": st.booleans(),
        "max_context_tokens": st.integers(1, 10**6),
        "thresholds": st.fixed_dictionaries({"rule_applies": st.floats(0.2, 1)}),
        "sensitive": st.fixed_dictionaries({"health": access}, optional={"secret": access}),
    },
)


def as_toml(settings, prefix=""):
    return "".join(
        as_toml(value, f"{prefix}{name}.")
        if isinstance(value, dict)
        else f"{prefix}{name} = {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in settings.items()
    )


WRITERS = {"toml": as_toml, "TOML": as_toml, "yaml": yaml.safe_dump, "yml": yaml.safe_dump, "json": json.dumps}


@seeded(200)
@given(
    policies,
    st.sampled_from(list(WRITERS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_file_gives_the_policy_that_was_written(tmp_path_factory, settings, suffix, encoding, line_end):
    """The format, the encoding and the line ends play no part."""
    path = tmp_path_factory.getbasetemp() / f"policy.{suffix}"
    path.write_bytes(WRITERS[suffix](settings).replace("\n", line_end).encode(encoding))
    assert load_policy(path) == Policy(**settings)
    assert load_policy(str(path)).version == Policy(**settings).version


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("p.toml", "silent_blok = true", "`silent_blok` is not a known field"),
        ("p.toml", '[sensitive.helth]\naction = "block"', "`sensitive.helth`"),
        ("p.toml", 'mode = "watch"', "`mode` is 'watch'"),
        ("p.toml", "[thresholds]\nrule_applies = 0.1", "at most rule_applies"),
        ("p.toml", "[thresholds]\nrule_applies = nan", "`thresholds.rule_applies`"),
        ("p.toml", "max_context_tokens = true", "`max_context_tokens`"),
        ("p.toml", '[wording]\nblock = "{rule.__class__}"', "may use only"),
        ("p.toml", "\nmode = ", "Cannot parse"),
        ("p.yaml", "mode: enforce\nmode: observe", "repeated"),
        ("p.json", '{"mode": "enforce", "mode": "observe"}', "repeated"),
        ("p.yaml", "mode: !!python/name:str", "Cannot parse"),
        ("p.yaml", "false", "Cannot use"),
        ("p.json", "[" * 5_000, "Cannot parse"),
        ("p.toml", "", "no settings"),
        ("p.yaml", "# Nothing yet.", "no settings"),
        ("p.ini", "", "must end in"),
        ("p.toml", "#" * 1_000_001, "right file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file(tmp_path, name, text, words):
    """The error names the file and the fault."""
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError) as caught:
        load_policy(tmp_path / name)
    assert words in str(caught.value)
    assert name in str(caught.value)


@pytest.mark.parametrize("source", ["missing.toml", "~nobody-here/p.toml", "a\0.toml", ".", 7])
def test_a_bad_source(source):
    """It is an InputError, never the default policy."""
    with pytest.raises(InputError):
        load_policy(source)


def test_named_policies():
    """Each has its own version."""
    assert load_policy(None) == load_policy("default") == load_policy({}) == Policy()
    assert load_policy("personal").version == Policy.personal().version != Policy().version


def test_a_published_policy_reaches_other_guards_and_can_be_undone(tmp_path):
    """No restart is needed."""
    with MemGuard(tmp_path) as ours, MemGuard(tmp_path) as theirs:
        change = ours.set_policy({"require_namespace": True}, by="Mei")
        for call in (theirs.recall, theirs.add):
            with pytest.raises(InputError, match="requires a namespace"):
                call("Tea.")
        ours.undo(change, by="Mei")
        assert theirs.recall("Tea.").action == "answer"
