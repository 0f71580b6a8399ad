"""Real stores on the real models."""

import pytest

from memguard import MemGuard


@pytest.fixture
def guard():
    with MemGuard() as guard:
        yield guard


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def stored(folder):
    with MemGuard(folder) as guard:
        yield guard
