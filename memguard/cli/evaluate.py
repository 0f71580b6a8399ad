"""`memguard eval`."""

from __future__ import annotations

from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import typer

from memguard.cli.evaluate_report import report, verdict
from memguard.cli.options import JsonOption, PolicyOption
from memguard.cli.output import console, print_json, safe
from memguard.cli.progress import progress_bar
from memguard.errors import InputError


def eval_command(
    packets: Annotated[list[Path] | None, typer.Argument(help="Packets, in JSON or YAML.")] = None,
    init: Annotated[bool, typer.Option("--init", help="Write a starter packet, and stop.")] = False,
    strategy: Annotated[
        list[str] | None,
        typer.Option(help="memguard (the default), a published strategy, lexical or all. Repeatable."),
    ] = None,
    need: Annotated[
        list[str] | None, typer.Option(help="A threshold in percent, such as 'action>=85'. Repeatable.")
    ] = None,
    bare: Annotated[bool, typer.Option("--bare", help="Strip the authority labels first.")] = False,
    clutter: Annotated[Path | None, typer.Option(help="Unrelated memories to add to every pool.")] = None,
    clutter_size: Annotated[int, typer.Option(min=1, help="How many of them.")] = 1000,
    policy: PolicyOption = None,
    preset: Annotated[Literal["default", "multilingual"] | None, typer.Option(help="Which models.")] = None,
    misses: Annotated[bool, typer.Option(help="List each miss, with its reasons.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Test the gate on packets of memories and requests, beside the published strategies.

    Exits with 1 if a threshold is not met.
    """
    if init:
        _write_starter(packets or [Path("packet.json")])
        return
    if not packets:
        raise InputError("Give a packet to run. `memguard eval --init` writes one to start from.")

    from memguard.evaluation import choose_strategies, evaluate, load_clutter, load_packet
    from memguard.evaluation.thresholds import Threshold

    strategies = choose_strategies(_split(strategy) or ["memguard"], policy=policy, preset=preset)
    thresholds = [Threshold.parse(text, list(strategies)) for text in _split(need)]
    loaded = [load_packet(path) for path in packets]
    filler = load_clutter(clutter, clutter_size) if clutter else []
    done, total = count(1), len(strategies) * sum(len(packet.scenarios) for packet in loaded)
    with progress_bar("Evaluating") as progress:
        results = evaluate(loaded, strategies, bare=bare, clutter=filler, on_case=lambda _: progress(next(done), total))
    checks = [threshold.check(results) for threshold in thresholds]
    passed = all(check.met for check in checks)
    if as_json:
        settings = {"bare": bare, "clutter": len(filler), "policy": policy, "preset": preset}
        print_json(
            {
                "settings": {"packets": packets, **settings},
                "strategies": {name: result.to_json() for name, result in results.items()},
                "thresholds": [asdict(check) for check in checks],
                "passed": passed,
            }
        )
    else:
        for part in report(results, misses=misses):
            console.print(part)
        for check in checks:
            console.print(verdict(check))
    if not passed:
        raise typer.Exit(1)


def _split(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",")]


def _write_starter(paths: list[Path]) -> None:
    from memguard.evaluation.packet import write_starter

    if len(paths) > 1:
        raise InputError("--init writes one packet. Give one name, or none for packet.json.")
    write_starter(paths[0])
    console.print(safe(f"Wrote {paths[0]}. Edit it, then run: memguard eval {paths[0]}"), soft_wrap=True)
