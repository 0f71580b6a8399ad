"""Works out what must be added, replaced and retired for a store to say what its files now say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from typing import TYPE_CHECKING

from memguard import limits
from memguard.importing.files import Entry, difference
from memguard.importing.origins import origin_of, with_origin
from memguard.importing.rows import FileError
from memguard.memory import TRUST_RANK, Key, Memory, State

if TYPE_CHECKING:
    from memguard import MemGuard

_ALIKE = 0.4  # The share of their words that an edit leaves to two texts. It shapes the history, never the outcome.
_MOST_COMPARED = 250_000
_LIVE = (State.CURRENT, State.UPCOMING, State.EXPIRED)


@dataclass(frozen=True)
class Plan:
    """Each entry holds its memory as it is to be stored."""

    added: list[Entry]
    changed: list[tuple[Entry, Memory]]
    """With the memory that each replaces."""
    adopted: list[Entry]
    """Copies of memories that say the same, but were stored with no note of their file."""
    retired: list[Memory]
    unchanged: int
    erased: int

    @property
    def memories(self) -> list[Memory]:
        """An archived copy ends a memory that did hold. A retraction would say that it never did."""
        ends = [
            with_origin(
                Memory(**memory.model_dump(exclude={"id"})),
                {"places": origin_of(memory)["places"], "ends": memory.id},
                status="archived",
                supersedes=memory.id,
            )
            for memory in self.retired
        ]
        return [*(entry.memory for entry in (*self.added, *(new for new, _ in self.changed), *self.adopted)), *ends]


def plan(
    guard: MemGuard,
    entries: Sequence[Entry],
    stored: Mapping[Key, Memory],
    follows: Callable[[Sequence[str]], bool],
    *,
    include_erased: bool,
) -> Plan:
    """`follows` says, of a memory's places, whether this sync speaks for its file."""

    def state(memory: Memory) -> State:
        return next(v.state for v in guard.versions(memory.id, namespace=memory.namespace) if v.id == memory.id)

    standing = {_identity(m): m for m in latest_versions(stored) if follows(origin_of(m)["places"])}
    wanted = {_identity(entry.memory): entry for entry in entries}
    fresh = [entry for identity, entry in wanted.items() if identity not in standing]
    gone = [m for identity, m in standing.items() if identity not in wanted and state(m) is not State.RETRACTED]
    erased = [False] * len(fresh) if include_erased else guard.erased([entry.memory for entry in fresh])
    fresh = [entry for entry, was_erased in zip(fresh, erased, strict=True) if not was_erased]
    older = _older_versions(fresh, gone)
    new, unmarked = dict(enumerate(fresh)), dict[Key, int]()
    for place, entry in enumerate(fresh):
        if place not in older and (namesake := _namesake(entry, stored)):
            if (now := state(namesake)) is State.RETRACTED or (now not in _LIVE and not origin_of(namesake)):
                del new[place]  # What the owner ended by hand stays ended.
            elif not origin_of(namesake):
                unmarked.setdefault(namesake.key, place)
    adopted = {place: stored[key] for key, place in unmarked.items()}
    placed = _placed(new, older | adopted, entries, standing, stored)
    replaced = {memory.key for memory in older.values()}
    return Plan(
        added=[entry for place, entry in placed.items() if place not in older and place not in adopted],
        changed=[(entry, older[place]) for place, entry in placed.items() if place in older],
        adopted=[entry for place, entry in placed.items() if place in adopted],
        retired=[memory for memory in gone if memory.key not in replaced and state(memory) in _LIVE],
        unchanged=len(wanted) - sum(erased) - len(placed) + len(adopted),
        erased=sum(erased),
    )


def latest_versions(stored: Mapping[Key, Memory]) -> list[Memory]:
    """The memories that files gave, less those that a sync has ended. Of relabelled copies, the last."""
    ended = {(memory.namespace, origin_of(memory).get("ends")) for memory in stored.values()}
    latest = {_identity(memory): memory for memory in stored.values() if "digest" in origin_of(memory)}
    return [memory for memory in latest.values() if memory.key not in ended]


def _identity(memory: Memory) -> tuple[str, str]:
    """Its file and its content. Each file has its own memories, so that syncing one never takes another's."""
    origin = origin_of(memory)
    return origin["places"][0], origin["digest"]


def _namesake(entry: Entry, stored: Mapping[Key, Memory]) -> Memory | None:
    """The stored memory with the entry's id, if it says the same."""
    if (other := stored.get(entry.memory.key)) is None:
        return None
    name = None if origin_of(other).get("digest") == origin_of(entry.memory)["digest"] else difference(entry, other)
    own_file = origin_of(other).get("places") == origin_of(entry.memory)["places"]
    if name and "id" not in entry.derived and not own_file:
        cause = f"its id belongs to a memory from elsewhere, whose {name} differs"
        raise FileError(entry.place, f"{cause}; give this record a new id, and the old one as supersedes")
    return None if name else other


def _older_versions(fresh: Sequence[Entry], gone: Sequence[Memory]) -> dict[int, Memory]:
    """For the place of each entry that is an edit, the memory that it replaces."""
    found: dict[int, Memory] = {}
    taken: set[Key] = set()
    for place, memory in _likely_edits(fresh, gone):
        trusted = TRUST_RANK[fresh[place].memory.trust] >= TRUST_RANK[memory.trust]
        if trusted and place not in found and memory.key not in taken:
            found[place] = memory
            taken.add(memory.key)
    return found


def _likely_edits(fresh: Sequence[Entry], gone: Sequence[Memory]) -> Iterator[tuple[int, Memory]]:
    """The likeliest first: the same id, the same words, and then similar words in the same file."""

    def grouped(key: Callable[[Memory], Hashable]) -> Iterator[tuple[list[int], list[Memory]]]:
        groups: defaultdict[Hashable, tuple[list[int], list[Memory]]] = defaultdict(lambda: ([], []))
        for place, entry in enumerate(fresh):
            groups[entry.memory.namespace, key(entry.memory)][0].append(place)
        for memory in gone:
            groups[memory.namespace, key(memory)][1].append(memory)
        return (group for group in groups.values() if len(group[0]) * len(group[1]) <= _MOST_COMPARED)

    for key in (lambda m: origin_of(m).get("id") or object(), lambda m: tuple(m.text.split())):
        for group in grouped(key):
            yield from product(*group)
    for places, memories in grouped(lambda memory: origin_of(memory)["places"][0]):
        ours = [(place, set(fresh[place].memory.text.casefold().split())) for place in places]
        theirs = [(memory, set(memory.text.casefold().split())) for memory in memories]
        scored = ((len(a & b) / len(a | b), place, memory) for (place, a), (memory, b) in product(ours, theirs))
        alike = sorted((pair for pair in scored if pair[0] >= _ALIKE), key=lambda pair: -pair[0])
        yield from ((place, memory) for _, place, memory in alike)


def _placed(
    fresh: Mapping[int, Entry],
    older: Mapping[int, Memory],
    entries: Sequence[Entry],
    standing: Mapping[tuple[str, str], Memory],
    stored: Mapping[Key, Memory],
) -> dict[int, Entry]:
    """Gives each entry a free id, and its link: to its earlier version, or else to the record that it names."""
    taken, ids = set(stored), dict[int, str]()
    for place, entry in fresh.items():
        namespace, name = entry.memory.key
        numbered = (f"{name[: limits.NAME_CHARACTERS - 12]}.{number}" for number in count(2))
        ids[place] = next(n for n in numbered if (namespace, n) not in taken) if entry.memory.key in taken else name
        taken.add((namespace, ids[place]))
    in_files = {entry.memory.key for entry in entries}
    current = {(m.namespace, origin_of(m).get("id")): m.id for m in standing.values()}
    current |= {entry.memory.key: ids[place] for place, entry in fresh.items()}
    links: dict[int, str | None] = {}
    for place, entry in fresh.items():
        named = (entry.memory.namespace, str(entry.memory.supersedes))
        if entry.memory.supersedes and named not in in_files and named not in stored:
            raise FileError(entry.place, "supersedes names no other memory in the files or the store; check the id")
        own = entry.memory.supersedes and (current.get(named) or (named[1] if named in stored else None))
        links[place] = older[place].id if place in older else own
    named_in_files = {(entry.memory.namespace, entry.memory.supersedes) for entry in entries}
    linked = {(fresh[place].memory.namespace, link) for place, link in links.items()}
    placed = {}
    for place, entry in fresh.items():
        memory = entry.memory
        # The record that replaces it in the file may be linked to an earlier version, or have been erased.
        unlinked = memory.key in named_in_files and (memory.namespace, ids[place]) not in linked
        fields = {"id": ids[place], "supersedes": links[place], "status": "superseded" if unlinked else memory.status}
        origin = origin_of(memory) | ({"ends": older[place].id} if place in older else {})
        placed[place] = replace(entry, memory=with_origin(memory, origin, **fields))
    return placed
