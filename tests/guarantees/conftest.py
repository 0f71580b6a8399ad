import pytest

from memguard import MemGuard


@pytest.fixture
def guard():
    with MemGuard() as guard:
        yield guard
