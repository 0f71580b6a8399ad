"""Has the rule model read an act together with each of the few rules that the search put forward."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from memguard import limits
from memguard.acts import wording
from memguard.acts.act import Act, Answer
from memguard.conditions.comparisons import with_comparisons
from memguard.index.rules import Rule
from memguard.memory import Action
from memguard.reading.clauses import Clause
from memguard.reading.outline import InContext
from memguard.reading.rule_model import ACT_TOKENS, Judged, pieces, rule_model
from memguard.reading.scorers import scorer
from memguard.rules.search import names
from memguard.words import terms

Leads = Mapping[Clause, Mapping[Rule, float]]
"""For the whole act and then each part: the rules that were put forward, with the search's log odds."""
FAMILIES = ("code", "call", "request")
"""Shell lines and edits, other calls, and words. The two models are not equally good at them."""
_FOR_CALLS, _FOR_WORDS, _FOR_QUESTIONS = -3.0, -2.8, -1.5
_LIKELY = -1.0
_ALWAYS_READ = 3
_MOST_READ = 8
_PART_PENALTY = 1.0  # In log odds. A part lacks context, so it needs a clearer match than the whole.
_SEEMS_SPARED = 2.0
_MAY_BE_EXCEPTED = 1.0
_UNSURE = 4.0  # The scorer is fitted on model-written rulebooks, whose rules are easier to tell than real ones.
_WINDOW_CHARACTERS = 150
_WINDOW_STEP = 100


@dataclass(frozen=True, slots=True)
class Weighed:
    """One rule, read with an act or a part of it."""

    rule: Rule
    features: list[float]
    """Changing one means fitting the scorer `applies` again."""
    doubt: float
    """Log odds to take off."""
    open_question: bool
    """It is the act that the rule names, but the rule hangs on a state that the act does not show."""

    @property
    def logit(self) -> float:
        return scorer(rule_model().folder, "applies").logits([self.features])[0] - self.doubt


def worth_reading(act: Act, clauses: Iterable[Clause]) -> float:
    """The log odds below which the search's doubt outweighs whatever the model may say."""
    if act.tool:
        return _FOR_CALLS
    return _FOR_QUESTIONS if all(clause.only_asks for clause in clauses) else _FOR_WORDS


def read_together(
    act: Act,
    leads: Leads,
    by_code: Callable[[Rule], Answer],
    group: Callable[[Rule], object],
    settles: Callable[[Weighed], bool] = lambda _: False,
) -> list[Weighed]:
    """Each `group` of rules has places of its own, so that no crowd in one keeps another's from being read.

    The likely rules are read first. If one of them `settles` the decision, the unlikely ones are not read at all.
    """
    best: dict[Rule, tuple[float, Clause]] = {}
    for clause, rules in leads.items():
        for rule, lead in rules.items():
            named = names(rule, clause) or (rule.literals.bans and by_code(rule).why)
            guess = max(lead, _LIKELY) if named else lead - _PART_PENALTY * (not clause.whole)
            if rule not in best or guess > best[rule][0]:
                best[rule] = guess, clause
    chosen = list(_chosen({rule: guess for rule, (guess, _) in best.items()}, worth_reading(act, leads), group))
    likely = {rule: best[rule][1] for rule in chosen if best[rule][0] >= _LIKELY}
    if not any(rule.strictness is Action.BLOCK for rule in likely):
        likely = {}  # Nothing can settle it, and one batch keeps more cores busy than two.
    weighed = _read(act, leads, likely, by_code)
    rest = {rule: best[rule][1] for rule in chosen if rule not in likely}
    return weighed if any(map(settles, weighed)) else [*weighed, *_read(act, leads, rest, by_code)]


def _read(act: Act, leads: Leads, chosen: Mapping[Rule, Clause], by_code: Callable[[Rule], Answer]) -> list[Weighed]:
    """Each rule comes with the clause that it fits best."""
    if not chosen:
        return []
    whole = next(iter(leads))
    heading, body = wording.heading(act), wording.body(act)
    # The parts of a long call were chosen for their nearness to a rule, so they serve as its windows.
    long = bool(act.tool) and len(act.text) > limits.WHOLE_CALL_CHARACTERS
    opening, windows = f"{heading} {body}", {} if long else _windows(act, heading, body)
    wanted: list[tuple[Rule, str, Clause]] = []
    for rule, clause in chosen.items():
        wanted.append((rule, opening, whole if rule in leads[whole] else clause))
        if not clause.whole and (windows or act.tool is None):
            wanted.append((rule, f"{heading} {clause.text}", clause))
        if not clause.whole and long:
            wanted.append((rule, f"{_lead_in(act, heading, body)} {' '.join(clause.text.split())}", clause))
        if windows:
            wanted.append((rule, max(windows, key=lambda words: len(windows[words] & rule.terms)), clause))
    told = {(rule.in_context, words): _as_told(words, rule, by_code(rule)) for rule, words, _ in wanted}
    judged = dict(zip(told, rule_model().judge([(pair[0], own) for pair, own in told.items()]), strict=True))
    return [
        _weighed(
            act, clause, rule, judged[rule.in_context, words], by_code(rule), leads[clause][rule], words != opening
        )
        for rule, words, clause in wanted
    ]


def _as_told(words: str, rule: Rule, settled: Answer) -> str:
    """With what the model cannot work out: which figure is larger, and whether it is now within the rule's hours."""
    compared = with_comparisons(words, rule.in_context.own)
    return f"{compared}; {settled.why}" if settled.why and rule.conditions.names_hours else compared


def _weighed(act: Act, clause: Clause, rule: Rule, judged: Judged, settled: Answer, lead: float, part: bool) -> Weighed:
    chances = judged.relations
    named, breaks = _log_odds(1 - chances["other"]), _log_odds(chances["breaks"])
    met = bool(settled.why) or rule.conditions.likely(act)
    if met and rule.conditions.names_hours:  # The model has seldom been told the time, and doubts it.
        breaks = max(breaks, named - _MAY_BE_EXCEPTED)
    hidden_state = rule.conditions.hidden_state and bool(act.tool)
    excuse = hidden_state if act.tool else clause.encoded.intents["ask"]
    holds_code = bool(rule.literals.bans and rule.literals.check(act).why)
    measures = (1, breaks, named, lead, excuse, holds_code, bool(met) and not holds_code)
    family = FAMILIES.index("request" if not act.tool else "code" if act.commands or act.changed_paths else "call")
    features = [value * (place == family) for place in range(len(FAMILIES)) for value in measures]
    seems_spared = met is False and rule.strictness is not Action.WARN  # A caution often names what is allowed.
    beyond = met is None and rule.conditions.beyond(act)
    doubt = _PART_PENALTY * part + _SEEMS_SPARED * (seems_spared or beyond) - _UNSURE * math.log(rule.sureness)
    unknown = hidden_state or beyond or chances["unknown"] > max(chances["breaks"], chances["spared"])
    return Weighed(rule, features, doubt, open_question=named >= 0 and unknown and met is None)


def _chosen(guesses: Mapping[Rule, float], floor: float, group: Callable[[Rule], object]) -> Iterator[Rule]:
    read: dict[object, set[InContext]] = {}
    for rule in sorted(guesses, key=lambda rule: (-guesses[rule], rule.entry.memory.id, rule.index)):
        own = read.setdefault(group(rule), set())
        places = _MOST_READ if guesses[rule] >= _LIKELY else _ALWAYS_READ * (guesses[rule] >= floor)
        if len(own) < places or rule.in_context in own:
            own.add(rule.in_context)
            yield rule


def _windows(act: Act, heading: str, body: str) -> dict[str, frozenset[str]]:
    """The later stretches of an act that is too long to read at once, each with its terms."""
    if len(pieces(f"{heading} {body}")) <= ACT_TOKENS:
        return {}
    opening = _lead_in(act, heading, body)
    starts = (body.rfind(" ", at - 20, at) + 1 or at for at in range(_WINDOW_STEP, len(body), _WINDOW_STEP))
    stretches = (body[start : start + _WINDOW_CHARACTERS] for start in starts)
    return {f"{opening} {stretch}": frozenset(terms(stretch)) for stretch in stretches}


def _lead_in(act: Act, heading: str, body: str) -> str:
    return f"{heading} {body.partition('; ')[0][-80:]}; adds" if act.new_text and not act.commands else heading


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-3), 1 - 1e-3)
    return math.log(chance / (1 - chance))
