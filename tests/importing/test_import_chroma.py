"""An existing Chroma collection."""

from contextlib import closing

import chromadb
import pytest

from memguard.importing import FileError, ReadOptions, read_file


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A Chroma folder with a good collection and a mislabelled one."""
    path = tmp_path_factory.mktemp("chroma")
    with closing(chromadb.PersistentClient(path, chromadb.Settings(anonymized_telemetry=False))) as client:
        notes = client.create_collection("notes")
        metadatas = [{"allowed_action_hint": "block", "page": 3}, None]
        notes.add(["a", "b"], [[1.0, 0.0], [0.0, 1.0]], metadatas, ["No refunds.", "Tea is at four."])
        notes.add(["vector-only"], [[1.0, 1.0]])
        client.create_collection("typos").add(["c"], [[1.0]], [{"status": "archvied"}], ["Old."])
    return path


def test_documents_and_labels(folder):
    """Ids, text and labels arrive, and the folder is left exactly as it was."""
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    contents = read_file(folder, ReadOptions(collection="notes"))
    assert contents.records == [
        {"id": "a", "text": "No refunds.", "allowed_action_hint": "block", "metadata": {"page": 3}},
        {"id": "b", "text": "Tea is at four."},
    ]
    assert contents.skipped == {"vector without a document": 1}
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("collection", "words"),
    [
        (None, "several collections.*notes, typos"),
        ("nots", "no collection 'nots'"),
        ("typos", "document 'c'"),
    ],
)
def test_refusals(folder, collection, words):
    """The error lists the collections, or names the document at fault."""
    with pytest.raises(FileError, match=words):
        read_file(folder, ReadOptions(collection=collection))


def test_not_a_chroma_folder(tmp_path):
    """An ordinary folder gets no database, and a damaged database is an input error."""
    with pytest.raises(FileError, match=r"has no chroma\.sqlite3"):
        read_file(tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "chroma.sqlite3").write_text("not a database, though it has the name of one")
    with pytest.raises(FileError, match="not a Chroma database"):
        read_file(tmp_path)


def test_other_databases_and_tenants(tmp_path):
    """A collection is found wherever it is, and two of one name are never mixed."""

    def fill(tenant, database):
        with closing(chromadb.PersistentClient(tmp_path, chromadb.Settings(anonymized_telemetry=False))) as client:
            if tenant != client.tenant:
                client._admin_client.create_tenant(tenant)
            client._admin_client.create_database(database, tenant)
            client.set_tenant(tenant, database)
            client.create_collection("notes").add(["a"], [[1.0]], documents=[f"Kept in {database}."])

    fill("default_tenant", "work")
    assert [record["text"] for record in read_file(tmp_path).records] == ["Kept in work."]
    fill("acme", "home")
    with pytest.raises(FileError, match="acme/home/notes, default_tenant/work/notes"):
        read_file(tmp_path)
    assert read_file(tmp_path, ReadOptions(collection="acme/home/notes")).records[0]["text"] == "Kept in home."
