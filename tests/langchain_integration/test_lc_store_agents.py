"""LangMem's tools and deepagents' backend, as their own docs use them, with only the store changed."""

import json

import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, StateBackend, StoreBackend
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool

from langchain_memguard import GuardedStore, MemGuardMiddleware
from memguard import MASK
from tests.langchain_integration.scripting import ASK_PASSWORD, FORBIDDEN, PASSWORD, SECRET, Scripted, calls, says

ID = "8f14e45f-ceea-467f-a0e6-1c2d3e4f5a6b"
ANA = ("memories", "ana")
NOTES = f"The user likes green tea.\n{PASSWORD}\nThe user cycles to work.\n"
FILE = "/memories/notes.md"


def as_user(name):
    return {"configurable": {"user": name, "memguard_caller": name, "thread_id": name}}


def langmem_agent(store, *replies, **options):
    namespace = ("memories", "{user}")
    tools = [
        create_manage_memory_tool(namespace=namespace),
        create_search_memory_tool(namespace=namespace, response_format="content_and_artifact"),
    ]
    return create_agent(Scripted(replies=[*replies, "Done."]), tools, store=store, **options)


def deep_agent(store, *replies, **options):
    backend = CompositeBackend(default=StateBackend(), routes={"/memories/": StoreBackend(namespace=lambda _: ANA)})
    model = Scripted(replies=[*replies, "Done."])
    return create_deep_agent(model, backend=backend, store=store, **options), model


def latest(guard):
    return guard.memories("store.memories.ana")[-1].metadata["memguard_item"]["value"]["content"]


@pytest.mark.parametrize("guarded", [False, True])
async def test_langmem_finds_a_password_only_without_the_guard(empty, run, guarded):
    store = GuardedStore(empty) if guarded else InMemoryStore()
    await run(langmem_agent(store, calls("manage_memory", content=PASSWORD)), says("Remember it."), as_user("ana"))
    search = calls("search_memory", query=ASK_PASSWORD)
    result = await run(langmem_agent(store, search, checkpointer=InMemorySaver()), says("Hello"), as_user("ana"))
    [found] = json.loads(result["messages"][-2].text)
    assert found["value"] == {"content": PASSWORD.replace(SECRET, MASK) if guarded else PASSWORD}
    assert (SECRET in repr(result)) is not guarded
    if guarded:
        record = empty.audit.show(found["memguard"]["decision"])
        assert (record.caller, record.thread, record.action) == ("ana", "ana", "verify_first")
    result = await run(langmem_agent(store, search), says("Hello"), as_user("an"))
    assert result["messages"][-2].text == "[]"


async def test_langmem_updates_and_deletes_and_is_told_of_a_refusal(empty, run):
    store, seen = GuardedStore(empty), PASSWORD.replace(SECRET, MASK)
    store.put(ANA, ID, {"content": PASSWORD})
    copy = calls("manage_memory", "1", content=seen)
    update = calls("manage_memory", "2", content=f"{seen} The user likes tea.", action="update", id=ID)
    result = await run(langmem_agent(store, copy, update), says("Tidy up."), as_user("ana"))
    assert (result["messages"][2].status, result["messages"][2].text[:17]) == ("error", "Nothing was saved")
    assert latest(empty) == f"{PASSWORD} The user likes tea."
    await run(langmem_agent(store, calls("manage_memory", action="delete", id=ID)), says("Forget it."), as_user("ana"))
    assert store.search(()) == []


async def test_langmem_is_shown_the_owners_rule(guard, run):
    store = GuardedStore(guard)
    store.put(ANA, ID, {"content": "The database is called orders."})
    result = await run(langmem_agent(store, calls("search_memory", query=FORBIDDEN)), says("Hello"), as_user("ana"))
    assert "Never delete" in result["messages"][-2].text
    assert "orders" not in repr(result)


async def test_the_store_works_under_the_middleware(empty, run):
    store = GuardedStore(empty)
    store.put(ANA, ID, {"content": NOTES})
    agent = langmem_agent(store, calls("search_memory", query="tea"), middleware=[MemGuardMiddleware(empty)])
    result = await run(agent, says("What do I drink?"), as_user("ana"))
    [found] = json.loads(result["messages"][-2].text)
    assert (found["key"], "green tea" in found["value"]["content"]) == (ID, True)
    assert empty.audit.show(found["memguard"]["decision"]).caller == "ana"
    assert SECRET not in repr(result)


@pytest.mark.parametrize("guarded", [False, True])
async def test_a_deep_agent_reads_a_password_only_without_the_guard(empty, run, guarded):
    store = GuardedStore(empty) if guarded else InMemoryStore()
    await run(deep_agent(store, calls("write_file", file_path=FILE, content=NOTES))[0], says("Save my notes."))
    reads = [
        calls("ls", "1", path="/memories/"),
        calls("read_file", "2", file_path=FILE),
        calls("grep", "3", pattern="password", path="/memories/", output_mode="content"),
        calls("grep", "4", pattern=SECRET[:5], path="/memories/"),
    ]
    agent, model = deep_agent(store, *reads, memory=[FILE])
    listed, read, matched, guessed = [m.text for m in (await run(agent, says("Hello")))["messages"][2::2]]
    assert FILE in listed
    assert all("VPN password is" in text for text in (read, matched, model.requests[0][0].text))
    assert (FILE in guessed, SECRET in repr(model.requests)) == (not guarded, not guarded)


async def test_a_deep_agent_edits_around_a_password_and_cannot_copy_it(empty, run):
    store, seen = GuardedStore(empty), NOTES.replace(SECRET, MASK)
    moves = [
        calls("write_file", "1", file_path=FILE, content=NOTES),
        calls("edit_file", "2", file_path=FILE, old_string="green", new_string="black"),
        calls("write_file", "3", file_path="/memories/copy.md", content=seen),
    ]
    result = await run(deep_agent(store, *moves)[0], says("Tidy up."))
    assert "Nothing was saved" in result["messages"][-2].text
    assert latest(empty) == NOTES.replace("green", "black")
    assert [item.key for item in store.search(ANA)] == ["/notes.md"]


def test_source_code_and_binary_files_come_back_whole(empty):
    backend = StoreBackend(store=GuardedStore(empty), namespace=lambda _: ANA)
    code = b'import os\n\n\ndef size(path):\n    """Counts the bytes of a file."""\n    return os.stat(path).st_size\n'
    files = {"/size.py": code, "/dot.png": bytes(range(256)) * 20}
    backend.upload_files(list(files.items()))
    assert {file.path: file.content for file in backend.download_files(list(files))} == files
