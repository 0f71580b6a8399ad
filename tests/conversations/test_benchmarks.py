"""The LoCoMo and history benchmarks."""

import json

from benchmarks import history, locomo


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
