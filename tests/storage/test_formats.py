"""Every later version opens the stores in tests/fixtures whole. scripts/make_format_fixture.py writes them."""

import json
import shutil
from pathlib import Path

import pytest

from memguard import MemGuard, Memory, NotFoundError
from memguard.ledger.events import Kind
from memguard.ledger.schema import MIGRATIONS
from memguard.oversight import health

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(params=[f"format-{number + 1}" for number in range(len(MIGRATIONS))])
def fixture(request):
    return FIXTURES / request.param


@pytest.fixture
def guard(fixture, tmp_path):
    with MemGuard(shutil.copytree(fixture / "store", tmp_path / "store")) as guard:
        yield guard


def test_all_that_was_written_is_there(guard, fixture):
    """Memories, the policy and the audit log, with chains that still lead to the same head."""
    expected = json.loads((fixture / "expected.json").read_text(encoding="utf-8"))
    assert guard.memories() == [Memory(**fields) for fields in expected["memories"]]
    assert [guard.policy.audit.record_replies, guard.policy.silent_block] == [True, False]
    assert [[record.id, record.kind, record.action] for record in guard.audit.scan()] == expected["audit"]
    assert guard.audit.verify(expected["head"])
    assert health.check(guard._store, {}, thorough=True)


def test_it_means_what_it_meant(guard):
    """Rules, overrules, verifications, replacements, retractions and erasures all still hold."""
    assert guard.recall("Delete the production database.").action == "block"
    assert guard.recall("Restart the mail server.").action != "block"
    assert "Otter-Kiln-52" not in guard.recall("What is the vault password?", caller="spent").context
    assert "Otter-Kiln-52" in guard.recall("What is the vault password?", caller="ana").context
    assert "950" in guard.recall("What is the rent?").evidence[0].text
    assert "900" in guard.recall("What is the rent?", as_of="2025-03-01").evidence[0].text
    assert "pool" not in guard.recall("Does the office have a rooftop pool?").context
    with pytest.raises(NotFoundError):
        guard.get("erased")
    guard.add("The rent is 990 a month.", supersedes="rent-2")
    assert len(guard.history("rent-1")) == 3


def test_the_newest_fixture_has_every_kind_of_event(tmp_path):
    """A new kind must be added to the script."""
    with MemGuard(shutil.copytree(FIXTURES / f"format-{len(MIGRATIONS)}" / "store", tmp_path / "store")) as guard:
        assert {kind for (kind,) in guard._store.database.read("SELECT kind FROM events")} == set(Kind)
