"""Read memories from the files that people already have. docs/importing.md describes each format."""

from memguard.importing.files import Contents, read_file
from memguard.importing.folders import read_folder
from memguard.importing.loading import Summary, import_contents
from memguard.importing.rows import FileError, ReadOptions

__all__ = ["Contents", "FileError", "ReadOptions", "Summary", "import_contents", "read_file", "read_folder"]
