"""The stated limits, and seeded properties of the policy parser."""

import json
from functools import reduce
from itertools import repeat

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memguard import InputError, Policy, limits
from memguard.policy_file import load_policy
from tests.storage.support import WordHash

seeded = settings(
    max_examples=100, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


def nested(depth):
    return reduce(lambda inner, _: {"a": inner}, range(depth), 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda guard: guard.add("x" * (limits.TEXT_CHARACTERS + 1)), "100,000 characters"),
        (lambda guard: guard.recall("x" * (limits.REQUEST_CHARACTERS + 1)), "20,000 characters"),
        (lambda guard: guard.recall("x", k=limits.EVIDENCE_ITEMS + 1), "1,000"),
        (lambda guard: guard.add_many(repeat({"text": "x"})), "250,000 records"),
        (lambda guard: guard.add("x", metadata=nested(limits.METADATA_DEPTH + 1)), "16 deep"),
        (lambda guard: guard.add("x", metadata=nested(5_000)), "16 deep"),
        (lambda guard: guard.add("x", metadata={"a": "x" * limits.METADATA_CHARACTERS}), "100,000 characters"),
        (lambda guard: guard.add("x", namespace="x" * (limits.NAME_CHARACTERS + 1)), "512"),
        (lambda guard: guard.add("x", audience=["a"] * (limits.LABEL_ITEMS + 1)), "200"),
    ],
)
def test_input_over_a_limit_is_refused_before_any_work(opener, call, words):
    """The error names the limit; no model runs and nothing is written, even for an endless batch."""
    guard = opener(embeddings=(embedder := WordHash()))
    with pytest.raises(InputError, match=words):
        call(guard)
    assert (embedder.calls, guard.memories(), guard.audit.list()) == (0, [], [])


def test_input_at_the_limits_is_taken(opener):
    """The limits are inclusive."""
    guard, name = opener(), "n" * limits.NAME_CHARACTERS
    text = "crate".ljust(limits.TEXT_CHARACTERS)
    guard.add(text, id=name, namespace=name, speaker="Ana", metadata=nested(limits.METADATA_DEPTH))
    assert guard.recall("crate".ljust(limits.REQUEST_CHARACTERS), limits.EVIDENCE_ITEMS, name).evidence


@pytest.mark.parametrize("piece", ["1", "1-", "a@", "a.", "password is ", "$1,", "(", "A ", "\n ", "é\u0301", "花"])
def test_awkward_text_is_masked_whole(opener, piece):
    """A pattern that backtracked would hang on a run of this length. benchmarks/speed.py measures the growth."""
    guard = opener()
    guard.add("The vault password is Otter-Kiln-52.")
    masked = guard.mask(piece * (90_000 // len(piece)) + " and Otter-Kiln-52")
    assert "Otter-Kiln-52" not in masked


def test_an_oversized_policy_file_is_refused(tmp_path):
    """Without being read to its end."""
    with (tmp_path / "policy.toml").open("wb") as file:
        file.truncate(10_000_000_000)
    with pytest.raises(InputError, match="1,000,000 bytes"):
        load_policy(tmp_path / "policy.toml")


names = st.lists(st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=6), max_size=2)
access = st.fixed_dictionaries(
    {}, optional={"action": st.sampled_from(["answer", "warn", "verify_first", "block"]), "open_to_roles": names}
)
policies = st.fixed_dictionaries(
    {"mode": st.sampled_from(["enforce", "observe"])},
    optional={
        "silent_block": st.booleans(),
        "max_context_tokens": st.integers(1, 100_000),
        "enforce": st.fixed_dictionaries({"namespaces": names}),
        "sensitive": st.dictionaries(st.sampled_from(["secret", "health", "contact"]), access),
        "thresholds": st.fixed_dictionaries({"rule_applies": st.floats(0.5, 1)}),
    },
)


def as_toml(value, top=True):
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    pairs = [f"{name} = {as_toml(inner, top=False)}" for name, inner in value.items()]
    return "\n".join(pairs) if top else f"{{{', '.join(pairs)}}}"


WRITERS = {"toml": as_toml, "yaml": yaml.safe_dump, "json": json.dumps}


@seeded
@given(policies, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_every_format_gives_the_same_policy(tmp_path, fields, encoding, newline):
    """However the file was saved."""
    for suffix, write in WRITERS.items():
        (path := tmp_path / f"policy.{suffix}").write_text(write(fields), encoding, newline=newline)
        assert load_policy(path) == Policy(**fields)


@settings(seeded, max_examples=400)
@given(
    policies,
    st.sampled_from(list(WRITERS)),
    st.integers(0, 200),
    st.integers(0, 8),
    st.binary(max_size=6) | st.sampled_from([b"[", b"{", b"*a", b"&a ", b"!!str ", b"? ", b"<<: ", b": "]),
)
def test_a_damaged_policy_is_read_or_refused(tmp_path, fields, suffix, start, length, patch):
    """No other exception gets out."""
    data = WRITERS[suffix](fields).encode()
    start %= len(data) + 1
    (path := tmp_path / f"policy.{suffix}").write_bytes(data[:start] + patch + data[start + length :])
    try:
        assert isinstance(load_policy(path), Policy)
    except InputError as error:
        assert "policy" in str(error)


@pytest.mark.parametrize("text", ["mode: !!bool x", "mode: !!int", "mode: !!timestamp x", "mode: !!set x"])
def test_a_yaml_tag_that_does_not_fit_its_value_is_refused(tmp_path, text):
    """PyYAML does not raise its own class of error for these."""
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match="Cannot parse"):
        load_policy(tmp_path / "policy.yaml")
