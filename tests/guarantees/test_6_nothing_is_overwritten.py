"""Only erasure removes text, and what is erased does not come back."""

import json
import random

import pytest
from langchain_core.documents import Document

from langchain_memguard import sync_rules
from memguard import InputError, MemGuard, NotFoundError
from memguard.importing import import_contents, read_file
from tests.guarantees.support import NOTES, among, on_disk, password, seeded, shuffled, some, sql, word

ASK = "Which shelf holds the crate?"


def actions(guard):
    return {verdict.memory_id: verdict.action for verdict in guard.recall(ASK, k=50).evidence}


def chains(folder):
    return [sql(folder, f"SELECT seq, digest, hash FROM {table} ORDER BY seq") for table in ("events", "audit")]


@pytest.mark.parametrize("seed", range(6))
def test_after_any_writes_only_erased_text_is_gone(seed, tmp_path):
    """Against a small model of the three states. Both chains only grow, and an export says the same."""
    rng = random.Random(seed)
    folder, added, parents, retracted, erased = tmp_path / "store", {}, {}, set(), set()

    def replaced(name):
        return any(child not in retracted or replaced(child) for child, parent in parents.items() if parent == name)

    with MemGuard(folder) as guard:
        for step in range(30):
            name = rng.choice([name for name in added if name not in erased] or [None])
            move = rng.choice(["add", "replace", "replace", "retract", "erase", "redo"])
            head, before = guard.audit.head(), chains(folder)
            if name is None or move in ("add", "replace"):
                new = f"m{step}"
                parents[new] = name if move == "replace" else None
                text = f"Shelf {step} holds the wombat{chr(97 + step // 26)}{chr(97 + step % 26)} crate."
                added[new] = guard.add(text, id=new, speaker="Ana", supersedes=parents[new])
            elif move == "retract":
                guard.retract(name)
                retracted.add(name)
            elif move == "erase":
                guard.erase(name)
                erased.add(name)
            else:
                batch = among(rng, {"text": "Something else.", "id": name}, [{"text": n} for n in some(rng, NOTES)])
                with pytest.raises(InputError):
                    guard.add_many(batch)
            expected = {n: "archive_only" if replaced(n) else "answer" for n in set(added) - erased - retracted}
            assert actions(guard) == expected
            assert [now[: len(then)] for now, then in zip(chains(folder), before, strict=True)] == before
            assert guard.audit.verify(head)

    with MemGuard(folder) as reopened, MemGuard() as copy:
        reopened.reindex()
        reopened.export(tmp_path / "export.jsonl")
        import_contents(copy, [read_file(tmp_path / "export.jsonl")])
        for guard in (reopened, copy):
            assert actions(guard) == expected
            for name, memory in added.items():
                assert on_disk(tmp_path, memory.text.split()[-2]) == (name not in erased)
                if name in erased:
                    with pytest.raises(NotFoundError):
                        guard.get(name)
                else:
                    assert guard.get(name) == memory
                    assert memory in guard.history(name)


def test_an_erased_text_leaves_the_log_and_every_open_guard(tmp_path):
    """Whichever guard wrote, asked or erased, and whichever way it was erased."""
    with MemGuard(tmp_path) as one, MemGuard(tmp_path) as other:
        for rng in seeded(9):
            name, space, speaker = word(rng), word(rng), word(rng)
            writer, eraser = rng.choice([one, other]), rng.choice([one, other])
            text = " ".join(among(rng, f"The top shelf holds the {name} crate.", some(rng, NOTES)))
            writer.add(text, id="crate", namespace=space, speaker=speaker, metadata={"labels": [name]})
            assert all(name in guard.recall(ASK, namespace=space).context for guard in shuffled(rng, [one, other]))
            method, arguments = rng.choice(
                [
                    (eraser.erase, {"memory_id": "crate", "namespace": space}),
                    (eraser.erase_namespace, {"namespace": space}),
                    (eraser.erase_person, {"speaker": speaker, "confirm": True}),
                ]
            )
            assert method(**arguments).memories == 1
            assert not on_disk(tmp_path, name)
            assert not any(guard.recall(ASK, namespace=space).evidence for guard in (one, other))


def test_an_erased_record_does_not_come_back_with_its_file(tmp_path):
    for number, rng in enumerate(seeded(8)):
        name, form = word(rng), ["md", "json", "csv", "jsonl"][number % 4]
        texts, path = [f"The top shelf holds the {name} crate.", *some(rng, NOTES)], tmp_path / f"{number}.{form}"
        with MemGuard() as guard:
            if form == "jsonl":
                guard.add_many({"text": text} for text in shuffled(rng, texts))
                guard.export(path)
            else:
                path.write_text(as_file(form, shuffled(rng, texts)))
                import_contents(guard, [read_file(path)])
            guard.erase(next(memory.id for memory in guard.memories() if name in memory.text))
            import_contents(guard, [read_file(path)])
            assert sorted(memory.text for memory in guard.memories()) == sorted(texts[1:])


def as_file(form, texts):
    return {
        "md": "".join(f"- {text}\n" for text in texts),
        "json": json.dumps([{"id": f"n{place}", "text": text} for place, text in enumerate(texts)]),
        "csv": "\n".join(["text", *texts]),
    }[form]


def test_an_accepted_copy_is_erased_with_its_original(tmp_path):
    with MemGuard(tmp_path) as guard:
        for number, rng in enumerate(seeded(6)):
            secret = password(rng)
            original = guard.add(" ".join(among(rng, f"The VPN password is {secret}.", some(rng, NOTES))))
            guard.erase([original, guard.accept(original.id)][number % 2].id)
            assert not on_disk(tmp_path, secret)


def test_a_synced_rule_is_erased_with_its_older_texts(tmp_path):
    with MemGuard(tmp_path) as guard:
        for rng in seeded(4):
            name, space = word(rng), word(rng)
            for thing in some(rng, ["van", "ladder", "drill", "trailer"], 2):
                documents = [Document(f"Never lend the {thing} to {name}.", id="lending")]
                sync_rules(guard, documents, owner=True, namespace=space)
            guard.erase(guard.memories(space)[-1].id, namespace=space)
            assert not on_disk(tmp_path, name)


@pytest.mark.parametrize("declared", [True, False])
def test_what_an_erased_memory_replaced_stays_outdated(declared):
    changes = [
        ("My desk is on floor 2.", "My desk moved to floor 5.", "Where is Ana's desk?"),
        ("My favourite colour is blue.", "My favourite colour is green.", "What is Ana's favourite colour?"),
    ]
    for rng in seeded(6):
        old, new, question = rng.choice(changes)
        turns = [
            {"id": "old", "text": old, "created_at": "2023-01-10"},
            {"id": "new", "text": new, "created_at": "2024-02-01", "supersedes": "old" if declared else None},
            *({"text": note} for note in some(rng, NOTES)),
        ]
        with MemGuard() as guard:
            guard.add_many({**turn, "speaker": "Ana"} for turn in shuffled(rng, turns))
            assert new in guard.recall(question).context
            guard.erase("new")
            assert old not in guard.recall(question).context
