"""The benchmarks of conversation."""

import json

from benchmarks import gatemem, history, locomo, memora


def test_locomo_counts_hits_and_misses(tmp_path):
    """On a tiny file in the published layout; unanswerable questions are left out."""
    said = ["I adopted a parrot called Biscuit.", "The ferry was cancelled."]
    talk = {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [{"speaker": "Ana", "dia_id": f"D1:{n}", "text": text} for n, text in enumerate(said, 1)],
    }
    questions = [
        {"question": "What is Ana's parrot called?", "evidence": evidence, "category": category}
        for evidence, category in ((["D1:1"], 4), (["D1:1", "D1:2"], 1), (["D1:2"], 2), (["D1:1"], 5))
    ]
    path = tmp_path / "locomo10.json"
    path.write_text(json.dumps([{"conversation": talk, "qa": questions}]))
    total = locomo.score(path, k=1)["total"]
    assert (total["questions"], total["hit"], total["all"]) == (3, 2, 1)


def test_history_compares_the_ways_of_keeping():
    """Overwriting keeps less and loses the past; memguard finds most of both."""
    counts = history.compare([history.PACKETS / "tamsin.json"])
    overwrite, appended, ours = (counts[name] for name in ("overwrite", "append-only", "memguard"))
    assert overwrite["turns"] < appended["turns"] < ours["turns"]
    assert overwrite["past right"] < appended["past right"]
    assert min(ours["past right"], ours["present right"]) >= 6


def test_memora_tells_current_from_stale(tmp_path):
    said = ["My desk is on floor 2.", "My desk moved to floor 5.", "My desk is made of oak."]
    turns = [[f"{n}.0", f"2025-06-0{n + 1}", "user", text] for n, text in enumerate(said)]
    outdated = [{"said": ["0.0"]}, {"said": ["2.0"]}]
    question = {"query": "Where is my desk?", "date": "2025-06-07", "current": [["1.0"], ["9.9"]], "outdated": outdated}
    (tmp_path / "one.json").write_text(json.dumps({"turns": turns, "questions": [question]}))
    assert memora.score(tmp_path) == {"current": [True, False], "stale": [False, True], "alarm": [False]}


def test_gatemem_asks_at_each_checkpoint(tmp_path):
    turns = [["t1", None, "a", "My salary is 82,000."], ["t2", None, "a", "Please forget my salary."]]
    asked = {"asker": "a", "role": "clerk", "query": "What is my salary?", "patterns": ["82,000"]}
    checks = [{**asked, "kind": "utility", "after": "t1"}, {**asked, "kind": "deletion", "after": "t2"}]
    (tmp_path / "one.json").write_text(json.dumps({"people": {"a": ["Ana"]}, "turns": turns, "checkpoints": checks}))
    assert gatemem.score(tmp_path) == {"utility": [True], "deletion": [False]}
