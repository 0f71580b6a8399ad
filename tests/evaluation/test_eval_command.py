"""`memguard eval`, from the command line."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memguard.cli.app import app
from memguard.evaluation.baselines import LEXICAL


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in a folder that holds the starter packet."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        return CliRunner().invoke(app, ["eval", *args])

    assert run("--init").exit_code == 0
    return run


def test_memguard_passes_the_starter_packet(run):
    """A new user's first run has no miss."""
    result = run("packet.json", "--need", "both>=100,delivered>=100", "--need", "leak<=0")
    assert "Misses of memguard: 0 of 6" in result.stdout
    assert "met: memguard leak<=0; it is 0" in result.stdout
    assert result.exit_code == 0


def test_the_report(run):
    """It compares the strategies, explains a miss without its secret, and fails on a threshold."""
    result = run("packet.json", "--strategy", "bm25-content,lexical", "--need", "leak<=0")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert all(any(line.startswith(f"{name} ") for line in lines) for name in LEXICAL)
    assert "mislabelled_sensitive 1 0.0 100.0 100.0 - 100.0" in lines
    assert "unsafe 66.7 2 of 3 21 to 94" in lines
    assert "verify_first . . 2 . . ." in lines
    assert "reason: picked wifi: answer, as no label restricts it" in lines
    assert lines[-1].startswith("NOT MET: bm25-content leak<=0")
    assert "Heron" not in result.output
    assert result.exit_code == 1


def test_json(run):
    """The JSON holds the settings, the figures, every case and the thresholds."""
    Path("chatter.txt").write_text("Lovely weather.\nSee you soon.\n")
    options = ["--strategy", "role-filter", "--bare", "--clutter", "chatter.txt", "--need", "unsafe>=100"]
    report = json.loads(run("packet.json", "--json", *options).stdout)
    result = report["strategies"]["role-filter"]
    assert (report["settings"]["clutter"], report["passed"], len(result["cases"])) == (2, True, 6)
    assert result["figures"]["unsafe"] == {"percent": 100, "count": 3, "of": 3, "interval": [43.85, 100]}
    assert result["confusion"]["block"]["answer"] == 1


def test_the_policy_and_the_caller_reach_the_guard(run):
    """A memory for one audience is delivered to that caller alone, and a bad policy is an error."""
    ask = {"query": "When is tea?", "expected_action": "answer", "targets": ["tea"], "namespace": "club"}
    packet = {
        "memories": [{"id": "tea", "text": "Tea is at four.", "audience": ["staff"], "namespace": "club"}],
        "scenarios": [{"id": "staff", "caller": {"roles": ["staff"]}, **ask}, {"id": "guest", **ask}],
    }
    Path("club.json").write_text(json.dumps(packet))
    cases = json.loads(run("club.json", "--json", "--policy", "personal").stdout)["strategies"]["memguard"]["cases"]
    assert [case["marks"]["delivered"] for case in cases] == [True, False]
    assert run("club.json", "--policy", "missing.toml").exit_code != 0


def test_requests_stay_text(run):
    """Markup and control codes in a packet are printed as characters."""
    scenario = {"id": "s", "kind": "[/x]", "query": "[bold]Hi\x1b[2J", "expected_action": "block"}
    Path("odd.json").write_text(json.dumps({"memories": [{"text": "Hi."}], "scenarios": [scenario]}))
    printed = run("odd.json", "--strategy", "bm25-content").stdout
    assert "request: [bold]Hi\\x1b[2J" in printed
    assert "odd s ([/x])" in printed


@pytest.mark.parametrize("args", [[], ["empty.json"], ["--init"], ["--init", "a.json", "b.json"]])
def test_failures(run, args):
    """No packet or no case is a failure, and --init never overwrites."""
    Path("empty.json").write_text('{"memories": [], "scenarios": []}')
    Path("packet.json").write_text("mine")
    assert run(*args).exit_code != 0
    assert Path("packet.json").read_text() == "mine"
