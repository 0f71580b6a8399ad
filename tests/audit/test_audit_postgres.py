"""The audit log's queries, on a real PostgreSQL server."""

from datetime import timedelta

import pytest

from memguard import MemGuard
from tests.audit.conftest import MEMORIES
from tests.storage.servers import Postgres, running

pytestmark = pytest.mark.servers


@pytest.fixture
def guard():
    with running(Postgres()) as server, MemGuard(server.new_database()) as guard:
        guard.add_many(MEMORIES)
        yield guard


def test_every_query(guard, turns):
    """Filters, counts, changes, replay, retention and verification give what they give on SQLite."""
    audit, head = guard.audit, guard.audit.head()
    for namespace in (None, "default"):
        [found] = audit.list(memory="wifi", caller="raj", namespace=namespace, since=timedelta(hours=1))
        assert found.id == turns["verify_first"].id
    assert [record.id for record in audit.list(before=found.id)] == [turns["answer"].id]
    assert audit.stats(caller="ana").actions["block"] == 1
    assert [record.id for record in audit.list(**audit.typed_filters({"search": "NEVER cash", "caller": "Ana"}))] == [
        turns["block"].id
    ]
    assert audit.list(search="%") == []
    guard.refuse(found.id, by="olga", reason="A guest.")
    assert [record.outcome.by for record in audit.list(outcome="refused")] == ["olga"]
    guard.overrule(turns["block"].id, by="olga", reason="Agreed.")
    guard.set_policy("personal", by="olga")
    assert ([o.memory_id for o in audit.overrules()], audit.policy_versions()[-1].in_force) == (["no-cash"], True)
    assert len(audit.replay({"mode": "observe"}).changed) == 2
    guard.erase("wifi")
    assert (audit.prune(1), audit.stats().without_content) == (0, 1)
    result = audit.verify(head)
    assert (result.ok, result.records, result.records_erased) == (True, 3, 1)


def test_an_older_store_gains_its_search(guard, turns):
    database = guard._store.database
    with database.write() as transaction:
        transaction.run("DROP TABLE audit_words, packs")
        transaction.run("UPDATE store_format SET version = 1")
    database._migrate()
    assert [record.id for record in guard.audit.list(search="wifi")] == [turns["verify_first"].id]
