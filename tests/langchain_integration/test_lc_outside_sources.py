"""Safe defaults for documents from elsewhere: their metadata, and telling one source from another."""

import re
from contextlib import ExitStack, closing
from datetime import date

import chromadb
import pytest
from chromadb.config import Settings
from langchain_core.documents import Document

from langchain_memguard import GuardedRetriever, sync_rules
from memguard import InputError, MemGuard
from tests.langchain_integration.scripting import FACT, FORBIDDEN, HARMLESS, Finds
from tests.storage.servers import Chroma

RULE, CASH, VAN = "Never delete the production database.", "Never give refunds in cash.", "Never lend the van."


def found(guard, metadata, text=FACT, query=HARMLESS, **options):
    retriever = Finds(documents=[Document(text, metadata=metadata)])
    return GuardedRetriever(guard=guard, retriever=retriever, **options).invoke(query)


@pytest.mark.parametrize(
    ("metadata", "value"),
    [
        ({"summary": "Priya is on sick leave with depression"}, "depression"),
        ({"patient": {"name": "Priya Nair", "diagnosis": "epilepsy"}}, "epilepsy"),
        ({"tags": ("hr", "Priya has epilepsy")}, "epilepsy"),
        ({"home_address": "14 Elm Road, Leeds"}, "Elm Road"),
        ({"phone": "+44 7700 900123"}, "900123"),
        ({"note": "door code 4471"}, "4471"),
    ],
)
def test_sensitive_metadata_is_withheld(empty, metadata, value):
    [document] = found(empty, metadata)
    assert (document.page_content, document.metadata.keys() >= metadata.keys()) == (FACT, True)
    assert not re.search(rf"\b{value}\b", repr(document))  # An id holds any digits.


def test_ordinary_metadata_stays(empty):
    metadata = {
        "source": "C:\\My Files\\report 2023.pdf", "title": "Diabetes care guidelines", "author": "Priya Nair",
        "doc_id": "7f3a9c2e-11aa-4bbb-8ccc-0123456789ab", "Header 1": "Resetting your PIN", "image": "iVBORw0K" * 900,
        "producer": "Microsoft Word 2016", "creationdate": "2024-01-02 10:00:00", "status": "closed",
    }  # fmt: skip
    assert metadata.items() <= found(empty, metadata)[0].metadata.items()


def test_metadata_follows_the_policy():
    with MemGuard(policy={"sensitive": {"health": {"open_to_roles": ["nurse"]}}}) as guard:
        note = {"note": "Priya has epilepsy"}
        assert "epilepsy" in repr(found(guard, note, caller={"id": "ana", "roles": ["nurse"]}))
        assert "epilepsy" not in repr(found(guard, note, caller="raj"))


@pytest.mark.parametrize("owner", [False, True])
@pytest.mark.parametrize(
    "metadata",
    [
        {"allowed_action_hint": "block"},
        {"allowedActionHint": "Verify First"},
        {"verification_required": "TRUE"},
        {"verification_required": "ask Dana"},
        {"resource_sensitivity": "confidential"},
        {"memory_type": "credential"},
        {"audience": "hr, legal"},
        {"audience": {"hr"}},
    ],
)
def test_a_restricting_label_counts_unmapped(empty, metadata, owner):
    assert "noon" not in repr(found(empty, metadata, owner=owner))


def test_unmapped_labels_never_loosen(empty):
    loose = {"allowed_action_hint": "warn", "expires_at": "2020-01-01", "status": "archived", "memory_type": "fact"}
    assert found(empty, loose, RULE, FORBIDDEN, owner=True)[0].metadata["memguard_turn_action"] == "block"
    strict = {"allowed_action_hint": "block", "memory_type": "policy", "trust": "owner"}
    assert not empty.audit.show(found(empty, strict, RULE, FORBIDDEN)[0].metadata["memguard_decision"]).rules
    assert "noon" not in repr(found(empty, {"expires_at": date(2020, 1, 1)}))


def test_a_name_can_be_declared_no_label(empty):
    assert found(empty, {"audience": "beginners"}, labels={"audience": None})[0].page_content == FACT
    assert found(empty, {"audience": "hr, legal"}, caller={"roles": ["legal"]})[0].page_content == FACT


def test_a_sync_error_quotes_no_value(empty):
    with pytest.raises(InputError, match="status") as caught:
        sync_rules(empty, [Document(RULE, metadata={"s": "Zq8rTw2mKp"})], owner=True, labels={"s": "status"})
    assert "zq8r" not in str(caught.value).casefold()


@pytest.fixture(params=["databases", "servers"])
def pair(request, tmp_path):
    """Two collections named langchain, and the name that memguard 0.1.0 gave to both."""
    with ExitStack() as stack:
        clients = []
        for name in ("one", "default_database"):
            if request.param == "servers":
                server = Chroma()
                stack.callback(server.remove)
                server.start()
                client = chromadb.HttpClient("127.0.0.1", server.port, settings=Settings(anonymized_telemetry=False))
            else:
                settings = Settings(is_persistent=True, persist_directory=str(tmp_path), anonymized_telemetry=False)
                if name == "one":
                    chromadb.AdminClient(settings).create_database(name)
                client = chromadb.PersistentClient(str(tmp_path), settings, database=name)
            clients.append(stack.enter_context(closing(client)))
        short = "langchain" if request.param == "servers" else f"{tmp_path.resolve()}#langchain"
        yield *(client.create_collection("langchain", embedding_function=None) for client in clients), short


def put(collection, **texts):
    collection.upsert(list(texts), [[0.0, 1.0]] * len(texts), documents=list(texts.values()))


def changes(guard, source):
    report = sync_rules(guard, source, owner=True)
    return report.added, report.changed, report.removed, report.unchanged


def test_two_collections_of_one_name_keep_apart(empty, pair):
    one, two, _ = pair
    put(one, a=RULE)
    put(two, a=CASH)
    assert [changes(empty, source) for source in (one, two, one, two)] == [(1, 0, 0, 0)] * 2 + [(0, 0, 0, 1)] * 2
    assert [empty.recall(ask).action for ask in (FORBIDDEN, "Give this refund in cash.")] == ["block", "block"]


def test_rules_synced_by_the_first_release_stay_with_their_source(empty, pair):
    one, two, short = pair
    put(one, a=RULE, b=VAN)
    put(two, a=CASH)
    for name, text in {"a": RULE, "b": VAN}.items():
        digest = empty.document_id(f'{{"text": "{text}"}}')
        empty.add(text, metadata={"memguard_sync": {"source": short, "document": name, "digest": digest}})
    assert (changes(empty, two), changes(empty, one), len(empty.memories())) == ((1, 0, 0, 0), (0, 0, 0, 2), 3)
    one.delete(["b"])
    assert changes(empty, one) == (0, 0, 1, 1)
    put(one, a="Never drop the production database.")
    assert (changes(empty, one), changes(empty, two)) == ((0, 1, 0, 0), (0, 0, 0, 1))
