"""Fixtures for the file readers."""

import pytest

from memguard.importing import FileError, ReadOptions, read_file


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read it back as records."""

    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, ReadOptions(**options)).records

    return read


@pytest.fixture
def texts(read):
    """As `read`, but only each record's text."""
    return lambda *args, **options: [record["text"] for record in read(*args, **options)]


@pytest.fixture
def refusal(read):
    """The line and the cause with which a file is refused."""

    def refusal(*args, **options):
        with pytest.raises(FileError) as caught:
            read(*args, **options)
        return caught.value.place.line, caught.value.cause

    return refusal
