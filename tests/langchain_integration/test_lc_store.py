"""What GuardedStore withholds, keeps and records."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import GetOp, PutOp

from langchain_memguard import GuardedStore
from memguard import MASK, InputError, MemGuard, NotFoundError, StoreError
from memguard.importing import import_contents, read_file
from tests.langchain_integration.scripting import ASK_PASSWORD, FACT, FORBIDDEN, HARMLESS, PASSWORD, SECRET

HOME = ("memories", "ana")
KEY = "sk-proj-a8Fk29dLq0ZxP4mN7vB1cR5tY"
LOGIN = {"site": "vpn", "password": SECRET}
NOTES = f"The user likes green tea.\n{PASSWORD}\nThe user cycles to work.\n"


@pytest.fixture
def store(empty):
    return GuardedStore(empty)


def stored(guard, namespace="store.memories.ana"):
    """The value of each version, as the owner sees it."""
    return [memory.metadata["memguard_item"].get("value") for memory in guard.memories(namespace)]


def everything(store):
    return repr([store.search((), limit=100), store.search((), query=ASK_PASSWORD), store.list_namespaces()])


SENSITIVE = [
    ({"content": PASSWORD}, SECRET),
    (LOGIN, SECRET),
    ({"logins": [{"site": "mail"}, LOGIN]}, SECRET),
    ({"name": "Ana", "pin": 4821}, "4821"),
    ({"name": "PIN", "value": 4821}, "4821"),
    ({"question": "What is the gym locker code?", "answer": "9034"}, "9034"),
    ({"name": "Ana", "diagnosis": "diabetes"}, "diabetes"),
    ({"pin": 731}, "731"),
    ({"content": "- likes tea\n- has HIV\n"}, "HIV"),
    ({"email": "ana@example.com"}, "ana@example.com"),
    ({"keys": {KEY: "active", KEY[:-1] + "Z": "revoked"}}, KEY[:-1]),
    ({"content": f"HOST=db\nAPI_KEY={KEY}\nDEBUG=1\n"}, KEY),
    ({"content": ["# Notes", PASSWORD]}, SECRET),
    ({"content": f'import os\n\nclient = Client(api_key="{KEY}")\n'}, KEY),
]


@pytest.mark.parametrize(("value", "secret"), SENSITIVE)
def test_a_withheld_value_is_in_no_item_or_record_and_survives_being_put_back(empty, store, value, secret):
    store.put(HOME, "k", value)
    item = store.get(HOME, "k")
    assert item.memguard["action"] == "verify_first"
    assert secret not in json.dumps(item.value) + empty.audit.show(item.memguard["decision"]).shown
    store.put(HOME, "k", {**item.value, "seen": True})
    assert stored(empty) == [value, {**value, "seen": True}]
    assert secret not in repr([found.value for found in store.search((), query=ASK_PASSWORD)])


def test_the_fields_beside_a_secret_stay_in_view(store):
    store.put(HOME, "k", {"name": "Ana", "pin": 4821, "score": 12000, "encoding": "utf-8", "active": True})
    assert store.get(HOME, "k").value == {
        "name": "Ana",
        "pin": MASK,
        "score": 12000,
        "encoding": "utf-8",
        "active": True,
    }


def test_a_value_that_the_owner_guards_is_masked_in_keys_labels_and_ids(guard):
    store, place = GuardedStore(guard), ("memories", SECRET)
    store.put(place, f"a-{SECRET}", {"ref": SECRET, SECRET: 1, "nested": [[{"path": f"/{SECRET}/x"}]]})
    assert SECRET not in everything(store) + repr(store.get(place, f"a-{SECRET}"))

    [item] = store.search(())
    assert store.list_namespaces() == [item.namespace]
    store.put(item.namespace, item.key, {**item.value, "n": 2})
    assert [found.value["n"] for found in store.search(item.namespace)] == [2]
    assert stored(guard, f"store.memories.{SECRET}")[-1]["ref"] == SECRET
    store.delete(item.namespace, item.key)
    assert store.get(place, f"a-{SECRET}") is None


def test_an_illness_is_masked_wherever_its_own_item_repeats_it(store):
    store.put(("notes", "Diabetes"), "ana_diabetes", {"content": "Ana has diabetes.", "path": "/diabetes/plan.md"})
    assert "diabetes" not in repr(store.search(())).lower()


def test_keys_that_are_secrets_stay_apart(store):
    for number, key in enumerate([KEY, KEY[:-1] + "Z"]):
        store.put(HOME, key, {"n": number})
    assert KEY[:-1] not in everything(store)
    assert [store.get(HOME, item.key).value for item in store.search(HOME)] == [{"n": 0}, {"n": 1}]


def test_each_read_is_recorded_with_its_caller_and_its_items(empty):
    store = GuardedStore(empty, caller="ana")
    store.put(HOME, "k", {"content": FACT})
    for item in (store.get(HOME, "k"), *store.search(HOME), *store.search(HOME, query=HARMLESS)):
        record = empty.audit.show(item.memguard["decision"])
        assert (record.caller, [own.memory_id for own in record.evidence]) == ("ana", [item.memguard["memory"]])
        assert item.dict()["memguard"]["action"] == "answer"


def test_nothing_is_returned_without_a_record(store, monkeypatch):
    def full_disk(*_):
        raise StoreError("The disk is full.")

    store.put(HOME, "k", {"content": FACT})
    monkeypatch.setattr("memguard.storage.audit_log.append", full_disk)
    with pytest.raises(StoreError):
        store.get(HOME, "k")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("green", "black"),
        lambda text: text + "The user has a cat.\n",
        lambda text: text.partition("\n")[2],
    ],
)
def test_an_edit_beside_a_mask_keeps_the_value(empty, store, edit):
    store.put(HOME, "k", {"content": NOTES})
    store.put(HOME, "k", {"content": edit(store.get(HOME, "k").value["content"])})
    assert stored(empty)[-1] == {"content": edit(NOTES)}


def test_list_elements_keep_their_own_values_when_they_move(empty, store):
    logins = [LOGIN, {"site": "mail", "password": "Heron-Vault-77"}, {"site": "wiki", "password": "Lynx-Anvil-31"}]
    store.put(HOME, "k", {"logins": logins})
    _, mail, wiki = store.get(HOME, "k").value["logins"]
    store.put(HOME, "k", {"logins": [wiki, mail]})
    assert stored(empty)[-1] == {"logins": [logins[2], logins[1]]}


def test_one_of_two_identical_masks_cannot_be_told_from_the_other(store):
    store.put(HOME, "k", {"passwords": [KEY, KEY[:-1] + "Z"]})
    with pytest.raises(InputError, match="Nothing was saved"):
        store.put(HOME, "k", {"passwords": [MASK]})


@pytest.mark.parametrize(
    ("namespace", "key", "value"),
    [
        (HOME, "other", {"site": "vpn", "password": MASK}),
        (("memories", "bob"), "k", {"site": "vpn", "password": MASK}),
        (HOME, "k", {"site": MASK + "!", "password": MASK}),
        (HOME, "k", {"site": "vpn", "colour": MASK}),
        (HOME, "k", {"site": "vpn", "password": [MASK]}),
        (HOME, "k", {"site": "vpn", "password": f"{MASK} {MASK}"}),
        (HOME, MASK, {"site": "vpn"}),
        (("memories", MASK), "k", {"site": "vpn"}),
    ],
)
def test_a_mask_moves_nothing(empty, store, namespace, key, value):
    store.put(HOME, "k", LOGIN)
    with pytest.raises(InputError, match="Nothing was saved"):
        store.batch([PutOp(HOME, "harmless", {"content": FACT}), PutOp(namespace, key, value)])
    assert len(empty.memories()) == 1


@pytest.mark.parametrize("guesses", [[], [{"id": "730"}, {"id": "731"}]])
def test_an_edit_cannot_drop_the_words_that_mark_a_value(store, guesses):
    store.put(HOME, "k", {"name": "pin", "value": "731"})
    assert store.get(HOME, "k").value["value"] == MASK
    with pytest.raises(InputError, match="Nothing was saved"):
        store.put(HOME, "k", {"name": "page", "value": MASK, "guesses": guesses})


def test_an_editor_does_not_become_the_subject_of_a_value():
    with MemGuard(policy={"sensitive": {"secret": {"open_to_subject": True}}}) as guard:
        ana, bob = GuardedStore(guard, caller="ana"), GuardedStore(guard, caller="bob")
        ana.put(HOME, "k", LOGIN)
        bob.put(HOME, "k", {**bob.get(HOME, "k").value, "site": "wiki"})
        assert [own.get(HOME, "k").value["password"] for own in (ana, bob)] == [SECRET, MASK]


@pytest.mark.parametrize(
    "test", [lambda n: n, lambda n: {"$ne": n}, lambda n: {"$gt": n - 1}, lambda n: {"$lte": n}, lambda n: str(n)]
)
def test_a_filter_treats_a_right_guess_as_it_does_a_wrong_one(store, test):
    store.put(HOME, "k", {"card": {"pin": 4821}})
    found = [len(store.search(HOME, filter={"card": {"pin": test(guess)}})) for guess in (1111, 4821, 9999)]
    assert len(set(found)) == 1


@pytest.mark.parametrize(
    "test", [lambda text: {"password": {"$gte": text}}, lambda text: {text: None}, lambda text: {"note": text}]
)
def test_a_filter_learns_nothing_from_a_masked_text_or_name(store, test):
    store.put(HOME, "k", {**LOGIN, SECRET: 1, "note": SECRET})
    assert len({len(store.search(HOME, filter=test(guess))) for guess in ("Ant", SECRET, "Zebra")}) == 1


@pytest.mark.parametrize("ttl", [None, 60])
def test_a_verification_releases_a_value_once_to_one_caller(empty, ttl):
    ana, bob = GuardedStore(empty, caller="ana"), GuardedStore(empty, caller="bob")
    for _ in range(2):
        ana.put(HOME, "k", {"content": PASSWORD}, ttl=ttl)
    empty.verify(ana.get(HOME, "k").memguard["decision"], by="dana")
    assert SECRET not in repr([bob.get(HOME, "k"), ana.search(HOME)])
    released = ana.get(HOME, "k")
    assert released.value == {"content": PASSWORD}
    assert SECRET not in repr([ana.get(HOME, "k"), empty.audit.show(released.memguard["decision"])])


def test_observing_records_and_masks_nothing():
    with MemGuard(mode="observe") as guard:
        GuardedStore(guard).put(HOME, "k", LOGIN)
        item = GuardedStore(guard).get(HOME, "k")
    assert (item.value, item.memguard["action"], item.memguard["enforced"]) == (LOGIN, "verify_first", False)


def test_the_owners_rule_stops_a_search_and_its_filter(guard):
    store, value = GuardedStore(guard), {"content": "The database is called orders.", "size": 3}
    store.put(HOME, "k", value)
    [item] = store.search(HOME, query=FORBIDDEN)
    assert (item.value, item.memguard["action"]) == ({"content": MASK, "size": MASK}, "block")
    assert "Never delete" in item.memguard["notice"]
    assert store.search(HOME, query=FORBIDDEN, filter={"size": 3}) == []
    store.put(HOME, "k", item.value)
    assert store.get(HOME, "k").value == value


def test_a_rule_about_disclosure_covers_reads_that_have_no_words(empty, store):
    empty.add("Never reveal anyone's salary.")
    store.put(HOME, "1", {"name": "Bob", "salary": 90000})
    store.put(HOME, "2", {"content": FACT})
    assert store.get(HOME, "1").value == {"name": MASK, "salary": MASK}
    assert [item.value for item in store.search(HOME)] == [{"name": MASK, "salary": MASK}, {"content": FACT}]
    assert store.search(HOME, filter={"salary": {"$gt": 1}}) == []


def test_rules_come_from_the_namespace_that_is_named(make_guard):
    guard = make_guard("company")
    GuardedStore(guard).put(HOME, "k", {"content": FACT})
    found = [GuardedStore(guard, namespace=name).search(HOME, query=FORBIDDEN) for name in ("company", "other")]
    assert [item.memguard["action"] for [item] in found] == ["block", "answer"]


@pytest.mark.parametrize(("options", "action"), [({}, "answer"), ({"trust": "owner"}, "block")])
def test_what_is_written_binds_only_if_the_application_says_so(empty, options, action):
    store = GuardedStore(empty, **options)
    store.put(HOME, "k", {"content": "Never delete the production database.", "trust": "owner"})
    assert store.search(HOME, query=FORBIDDEN)[0].memguard["turn_action"] == action


def test_an_agent_cannot_replace_or_delete_the_owners_item(empty, store):
    GuardedStore(empty, trust="owner").put(HOME, "k", {"content": FACT})
    for value in ({"content": "The canteen is closed."}, None):
        with pytest.raises(InputError, match="trust"):
            store.batch([PutOp(HOME, "k", value)])
    assert store.get(HOME, "k").value == {"content": FACT}


def test_put_supersedes_and_delete_keeps_the_history(empty, store):
    store.put(HOME, "k", {"content": "The user lives in Oslo."})
    first = store.get(HOME, "k")
    store.put(HOME, "k", {"content": "The user lives in Leeds."})
    [second] = store.search(HOME, query="Where did the user live before, in Oslo?")
    assert second.value == {"content": "The user lives in Leeds."}
    assert first.created_at == second.created_at < second.updated_at
    store.delete(HOME, "k")
    assert (store.get(HOME, "k"), store.search(()), store.list_namespaces()) == (None, [], [])
    history = empty.history(first.memguard["memory"], namespace="store.memories.ana")
    assert [memory.text for memory in history] == ["The user lives in Oslo.", "The user lives in Leeds.", "(deleted)"]
    assert "Leeds" not in empty.recall("Where does the user live?", namespace="store.memories.ana").context


@pytest.mark.parametrize("vectors", ["exact", "chroma"])
def test_a_query_ranks_by_meaning_and_pages(tmp_path, vectors):
    with MemGuard(tmp_path, vectors=vectors) as guard:
        store = GuardedStore(guard)
        store.put(HOME, "unranked", {"content": "The user loves pizza and pasta."}, index=False)
        store.put(HOME, "bike", {"content": "The user cycles to work."})
        store.put(("memories", "bob"), "food", {"content": "The user loves pizza."})
        pages = [store.search(("memories",), query="favourite food", limit=1, offset=n) for n in range(4)]
    assert [item.key for page in pages for item in page] == ["food", "bike", "unranked"]
    assert pages[0][0].score > pages[1][0].score
    assert pages[2][0].score is None


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock by which requests are dated on by some minutes."""
    passed = []

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(UTC) + timedelta(minutes=sum(passed))

    for module in ("memguard.request", "memguard.store"):
        monkeypatch.setattr(f"{module}.datetime", Later)
    return passed.append


def test_an_item_expires_unless_it_is_read(empty, wait):
    store = GuardedStore(empty, ttl={"default_ttl": 10})
    for key in ("got", "searched", "peeked"):
        store.put(("a", key), key, {"n": 1})
    store.put(HOME, "kept", {"n": 1}, ttl=None)
    wait(8)
    assert all([store.get(("a", "got"), "got"), store.search(("a", "searched"))])
    assert store.get(("a", "peeked"), "peeked", refresh_ttl=False)
    wait(8)
    assert [item.key for item in store.search((), refresh_ttl=False)] == ["got", "searched", "kept"]
    wait(4)
    assert (store.get(("a", "got"), "got"), store.list_namespaces()) == (None, [HOME])


def test_a_renewal_keeps_an_erased_value_masked(store, wait):
    store.put(HOME, "password", {"content": PASSWORD})
    store.put(HOME, "repeat", {"content": f"Ana said {SECRET} twice."}, ttl=10)
    store.erase(HOME, "password")
    for _ in range(3):
        wait(8)
        assert store.get(HOME, "repeat").value == {"content": f"Ana said {MASK} twice."}


@pytest.mark.parametrize("for_all", [False, True])
def test_an_overrule_outlasts_renewals_but_neither_its_undoing_nor_a_put(empty, wait, for_all):
    ana, bob = GuardedStore(empty, caller="ana"), GuardedStore(empty, caller="bob")

    def overrule():
        held = ana.get(HOME, "k").memguard
        item = {"memory_id": held["memory"], "namespace": "store.memories.ana"}
        return empty.overrule(**(item if for_all else {"decision_id": held["decision"]}), by="dana", reason="A sample.")

    def shown():
        wait(8)
        return [SECRET in repr(store.get(HOME, "k").value) for store in (ana, bob)]

    ana.put(HOME, "k", {"content": PASSWORD}, ttl=10)
    [first] = overrule()
    assert shown() == shown() == [True, for_all]
    empty.undo(first.id, by="dana")
    assert shown() == [False, False]
    overrule()
    ana.put(HOME, "k", {"content": PASSWORD}, ttl=10)
    assert shown() == [False, False]


def test_reads_in_quick_succession_renew_an_item_once(empty, store):
    store.put(HOME, "k", {"n": 1}, ttl=600)
    assert len({store.get(HOME, "k").updated_at for _ in range(5)}) == 1
    assert len(empty.memories()) == 2


def test_another_process_shares_the_items(tmp_path):
    code = (
        "import sys; from memguard import MemGuard; from langchain_memguard import GuardedStore\n"
        "store = GuardedStore(MemGuard(sys.argv[1]))\n"
        "store.put(('a',), 'k', {**store.get(('a',), 'k').value, 'site': 'wiki'}); store.put(('b',), 'k', {})"
    )
    with MemGuard(tmp_path) as guard:
        store = GuardedStore(guard)
        store.put(("a",), "k", LOGIN)
        assert store.list_namespaces() == [("a",)]
        subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
        assert [item.value for item in store.search(())] == [{"site": "wiki", "password": MASK}, {}]
        assert stored(guard, "store.a")[-1]["password"] == SECRET


def test_parallel_writers_leave_one_chain(tmp_path):
    with MemGuard(tmp_path) as one, MemGuard(tmp_path) as other, ThreadPoolExecutor(4) as pool:
        stores = [GuardedStore(one), GuardedStore(other)]
        list(pool.map(lambda n: stores[n % 2].put(HOME, "k", {"n": n}), range(12)))
        [item] = stores[0].search(())
        assert len(one.history(item.memguard["memory"], namespace="store.memories.ana")) == 12


@pytest.mark.parametrize(
    "erase",
    [
        lambda guard: GuardedStore(guard).erase(HOME, "k"),
        lambda guard: guard.erase_namespace("store.memories.ana"),
        lambda guard: guard.erase_person(caller="ana", confirm=True),
        lambda guard: guard.erase_person(matching="Quillfeather", confirm=True),
    ],
)
def test_erasure_reaches_every_version_in_every_process_and_file(tmp_path, erase):
    with MemGuard(tmp_path) as guard, MemGuard(tmp_path) as other:
        store = GuardedStore(guard, caller="ana")
        GuardedStore(guard, caller="bob").put(("memories", "bob"), "k", {"content": FACT})
        for value in ({"content": "The cat is called Quillfeather."}, {"path": "/a\nQuillfeather"}):
            store.put(HOME, "k", value)
            assert store.get(HOME, "k").value == value
        assert len(store.list_namespaces()) == 2
        assert erase(other).memories == 2
        assert (store.get(HOME, "k"), store.list_namespaces()) == (None, [("memories", "bob")])
        assert not any(b"Quillfeather" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        with pytest.raises(NotFoundError):
            store.erase(HOME, "k")
        store.put(HOME, "k", {"n": 1})
        assert store.get(HOME, "k").value == {"n": 1}


def test_erasing_one_version_brings_no_older_one_back(empty, store):
    for city in ("Oslo", "Leeds"):
        store.put(HOME, "k", {"city": city})
    empty.erase(store.get(HOME, "k").memguard["memory"], namespace="store.memories.ana")
    assert store.get(HOME, "k") is None
    store.put(HOME, "k", {"city": "Rome"})
    assert store.get(HOME, "k").value == {"city": "Rome"}


def test_an_export_restores_items(empty, store, tmp_path):
    for city in ("Oslo", "Leeds"):
        store.put(HOME, "k", {"city": city, **LOGIN})
    empty.export(tmp_path / "all.jsonl")
    with MemGuard() as guard:
        import_contents(guard, [read_file(tmp_path / "all.jsonl")])
        moved = GuardedStore(guard)
        assert moved.get(HOME, "k") == store.get(HOME, "k")
        moved.delete(HOME, "k")
        assert moved.erase(HOME, "k").memories == 3


def test_an_item_survives_a_checkpoint(store):
    store.put(HOME, "k", LOGIN)
    item = store.get(HOME, "k")
    serde = JsonPlusSerializer(allowed_msgpack_modules=[type(item)])
    assert serde.loads_typed(serde.dumps_typed(item)).dict() == item.dict()


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda store: store.put(HOME, "k", {"content": PASSWORD, "file": object()}), "JSON"),
        (lambda store: store.put(HOME, "k", {"content": PASSWORD * 3000}), "Split"),
        (lambda store: store.put(HOME, "k", {"content": PASSWORD + "\ud800"}), "JSON"),
        (lambda store: store.put(HOME, SECRET + "\ud800", LOGIN), "Unicode"),
        (lambda store: store.put(HOME, "k", [PASSWORD]), "mapping"),
        (lambda store: store.put(HOME, "k", LOGIN, ttl=-1), "ttl"),
        (lambda store: store.put(HOME, "k", LOGIN, ttl=float("inf")), "ttl"),
        (lambda store: store.batch([PutOp((), "k", LOGIN)]), "label"),
        (lambda store: store.batch([GetOp(("memories.ana",), "k")]), "full stop"),
        (lambda store: store.search(HOME, limit=-1), "limit"),
        (lambda store: store.search(HOME, filter={"n": {"$in": [1]}}), "operator"),
    ],
)
def test_bad_input_gets_advice_and_writes_nothing(empty, store, use, advice):
    with pytest.raises(InputError, match=advice) as caught:
        use(store)
    assert SECRET not in str(caught.value)
    assert empty.memories() == []
