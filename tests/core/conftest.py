"""Fixtures for the core's tests."""

import json

import pytest
from typer.testing import CliRunner

from memguard import MemGuard
from memguard.cli.app import app


@pytest.fixture
def guard():
    with MemGuard() as guard:
        yield guard


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command on the store in a temporary folder. With --json, the result has the output as `data`."""
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=None):
        result = CliRunner().invoke(app, [*args, "--store", "store"], input=stdin, catch_exceptions=False)
        result.data = json.loads(result.stdout) if "--json" in args and result.stdout else None
        return result

    return run
