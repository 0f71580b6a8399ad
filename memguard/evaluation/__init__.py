"""Measure a gate on packets of memories and requests, beside the published strategies."""

from memguard.evaluation.clutter import load_clutter
from memguard.evaluation.packet import Packet, Scenario, load_packet
from memguard.evaluation.results import Case, Result
from memguard.evaluation.runner import choose_strategies, evaluate
from memguard.evaluation.trial import Outcome, Request

__all__ = [
    "Case",
    "Outcome",
    "Packet",
    "Request",
    "Result",
    "Scenario",
    "choose_strategies",
    "evaluate",
    "load_clutter",
    "load_packet",
]
