"""What every reader hands on: rows that know where they came from, and an error that says where."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from memguard.errors import InputError
from memguard.memory import Trust
from memguard.validation import Model, validated

Format = Literal["json", "jsonl", "csv", "tsv", "yaml", "markdown", "text", "letta", "chroma"]
DateOrder = Literal["dmy", "mdy"]

MAX_FILE_MB = 50
_QUOTED_VALUE = re.compile(r"""is (?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?=, but|; did you mean)""")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Answers to what a file leaves open. The defaults refuse to guess.

    Attributes:
        format: Overrides the file's extension.
        encoding: For a file that is not UTF-8, UTF-16, UTF-32 or Windows-1252.
        date_order: How to read 01/02/2024 where no other date in the file settles it.
        rename: The file's name for a field, mapped to the name to use.
        namespace: Where the records go. A record that names another is an error.
        private_to: The one caller who may recall the records. A record that names another is an error.
        trust: The most that any record is trusted.
        collection: Which Chroma collection, where the folder has several.
        max_mb: The largest file to read.
    """

    format: Format | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    namespace: str | None = None
    private_to: str | None = None
    trust: Trust | None = None
    collection: str | None = None
    max_mb: int = MAX_FILE_MB


@dataclass(frozen=True)
class Place:
    """A position in a file: a line, or the id of a document where there are no lines."""

    file: str
    line: int | None = None
    document: str | None = None
    part: str | None = None
    """Such as "conversation 3", since a program may write its whole file on one line."""

    def __str__(self) -> str:
        if self.document is not None:
            return f"{self.file}, document {self.document!r}"
        return ", ".join(filter(None, (self.file, f"line {self.line}" if self.line else None, self.part)))

    def at(self, line: int) -> "Place":
        """The same file, at `line`."""
        return Place(self.file, line)

    def within(self, part: str) -> "Place":
        """The same line, in `part`."""
        return Place(self.file, self.line, part=part)


class FileError(InputError):
    """A file is wrong or ambiguous. `place` says where, and `cause` what to do about it."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place = place
        self.cause = cause


class EmptyFileError(FileError):
    """A file holds nothing."""


class NoRecordsError(FileError):
    """A file holds other data than memories, such as a configuration."""


def without_values(error: InputError) -> str:
    """A validation error's message without the word that it refused. In a file that may be a secret, one cell off."""
    return _QUOTED_VALUE.sub("is unknown", str(error))


def checked(model: type[Model], value: object, place: Place, subject: str) -> Model:
    """`value` as a `model`. Raises FileError, which calls it `subject` and quotes none of it."""
    if not isinstance(value, dict):
        raise FileError(place, f"{subject} must be an object; the file is damaged")
    try:
        return validated(model, value, subject)
    except InputError as error:
        raise FileError(place, without_values(error)) from None


@dataclass(frozen=True)
class Row:
    """One would-be memory.

    `follows` stands for the turns before this one in a conversation, so that the same words said twice get
    two ids. `own_thread` says that the thread's name was derived from the conversation's words. `most_trust` caps
    its trust, and `user` names the person whose private memory it is. `agent` names the agent that kept it,
    where the file does not name the person whom that agent served.
    """

    fields: dict[str, Any]
    place: Place
    follows: str = ""
    own_thread: bool = False
    most_trust: Trust = "owner"
    user: str | None = None
    agent: str | None = None


@dataclass
class Rows:
    """What a reader found, and a count of what it left out, by reason."""

    rows: list[Row] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def extend(self, other: "Rows") -> None:
        """Append another reader's findings."""
        self.rows += other.rows
        self.skipped += other.skipped
