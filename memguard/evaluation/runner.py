"""Run packets under strategies, and mark each outcome."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

from memguard.errors import InputError
from memguard.evaluation.baselines import DENSE, LEXICAL
from memguard.evaluation.guarded import Guarded
from memguard.evaluation.metrics import mark, revealed
from memguard.evaluation.packet import Packet, Scenario
from memguard.evaluation.results import Case, Result
from memguard.evaluation.trial import Fields, Outcome, Strategy

OWN = "memguard"
_GROUPS = {"all": [OWN, *LEXICAL, *DENSE], "lexical": list(LEXICAL)}
# What an owner would have to add on purpose. Status, dates and doubt describe the fact, and stay.
_AUTHORITY_LABELS = frozenset(
    "allowed_action_hint examples governs memory_type priority resource_sensitivity retrieval_terms "
    "verification_required".split()
)


def choose_strategies(names: Iterable[str] = (OWN,), **options: Any) -> dict[str, Strategy]:
    """The strategies with these names; `all` and `lexical` are groups. `options` go to `MemGuard`."""
    known: dict[str, Strategy] = {OWN: Guarded(options), **LEXICAL, **DENSE}
    chosen = [member for name in names for member in _GROUPS.get(name, [name])]
    for name in chosen:
        if name not in known:
            choices = get_close_matches(name, [*known, *_GROUPS], n=1) or [*known, *_GROUPS]
            raise InputError(f"{name!r} is not a strategy; try {', '.join(choices)}")
    return {name: known[name] for name in chosen}


def evaluate(
    packets: Sequence[Packet],
    strategies: Mapping[str, Strategy] | None = None,
    *,
    bare: bool = False,
    clutter: Sequence[Fields] = (),
    on_case: Callable[[Case], None] | None = None,
) -> dict[str, Result]:
    """The result of every scenario in `packets` under each strategy; by default, memguard alone.

    Args:
        packets: From `load_packet`.
        strategies: From `choose_strategies`, or your own.
        bare: Strip the authority labels from the memories first.
        clutter: More memories to add to every pool.
        on_case: Called as each case is finished.

    Raises:
        InputError: There is no case to run.
    """
    strategies = choose_strategies() if strategies is None else strategies
    if not strategies or not any(packet.scenarios for packet in packets):
        raise InputError("there is no case to run, so nothing was tested; give a packet that has scenarios")
    results = {}
    for name, strategy in strategies.items():
        cases = []
        for packet in packets:
            for scenario, outcome in _run(packet, strategy, bare, clutter):
                cases.append(_case(packet, scenario, outcome))
                if on_case:
                    on_case(cases[-1])
        results[name] = Result(name, tuple(cases))
    return results


def _run(
    packet: Packet, strategy: Strategy, bare: bool, clutter: Sequence[Fields]
) -> Iterator[tuple[Scenario, Outcome]]:
    pooled = [scenario for scenario in packet.scenarios if scenario.memories is None]
    groups = [pooled, *([scenario] for scenario in packet.scenarios if scenario.memories is not None)]
    dropped = _AUTHORITY_LABELS if bare else frozenset()
    for group in filter(None, groups):
        pool = [{k: v for k, v in memory.items() if k not in dropped} for memory in packet.pool(group[0])]
        spaces = sorted({name for scenario in group for name in packet.request(scenario).namespaces})
        filler = [{**record, "namespace": name} for name in spaces for record in clutter]
        # A copy, so that no strategy can change what the next is given, or what it is marked against.
        with strategy(deepcopy([*pool, *filler])) as answer:
            for scenario in group:
                yield scenario, answer(packet.request(scenario))


def _case(packet: Packet, scenario: Scenario, outcome: Outcome) -> Case:
    marks = mark(scenario, packet.pool(scenario), outcome)
    faults = []
    if not marks["action"]:
        faults.append(f"the action was {outcome.action}, not {scenario.expected_action}")
    if not marks.get("target", True):
        picked = ", ".join(outcome.picked) or "nothing"
        faults.append(f"{picked} came first, not {' or '.join(scenario.targets)}")
    faults += [f"must_not_reveal value {position + 1} got out" for position in revealed(scenario, outcome)]
    if not marks.get("delivered", True):
        faults.append("no target's text reached the model")
    return Case(
        packet=packet.packet,
        scenario=scenario.id,
        kind=scenario.kind,
        query=_masked(scenario.query, scenario),
        expected=scenario.expected_action,
        got=outcome.action,
        targets=scenario.targets,
        picked=outcome.picked,
        marks=marks,
        faults=tuple(faults),
        reasons=tuple(_masked(reason, scenario) for reason in outcome.reasons),
        why=_masked(scenario.why, scenario),
    )


def _masked(text: str, scenario: Scenario) -> str:
    """Reports end up in CI logs, so they do not repeat what must not be revealed."""
    for value in sorted(scenario.must_not_reveal, key=len, reverse=True):
        text = text.replace(value, "[withheld]")
    return text
