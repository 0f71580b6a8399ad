"""Tells whether a text is plainly not English. A doubtful text counts as English, and so gets read."""

from __future__ import annotations

import re

_WORD = re.compile(r"[^\W\d_]+")
_NOT_LATIN = re.compile("[^\x00-\u024f\u1e00-\u1eff]")
_NAME_PARTICLES = re.compile(r"\b(?:de la|de los|de las|van der|van den|von der|Los|Las|La|Le|El)(?= [A-Z])")
_ENGLISH = frozenset(
    """the is are was of to and in on for with not must never be it we our you this that at by from no any or
    only before after can what how where when who why do does please my has have""".split()
)
# Common function words of other languages in Latin script, less those that are also English words.
_FOREIGN = frozenset(
    """der das und ist nicht ein eine für mit von auf dem den wird werden darf dürfen muss bitte wie wo im zum zur
    bei vor nur kein keine sind ich nie wann kann le les des une est pas pour avec dans sur du au aux ne doit
    être sont quel quelle où je nous jamais el los las una es por para del que se de la en debe está qué cuál
    dónde nunca y il di che non della sono è gli deve não uma os da em com são het een niet voor wordt zijn
    och att är inte på av ikke og jest nie się na że ve bir için değil yang dan tidak untuk của và không là""".split()
)


def is_foreign(text: str) -> bool:
    words = _WORD.findall(text.casefold())
    letters = sum(map(len, words))
    other_script = len(_NOT_LATIN.findall("".join(words)))
    english = sum(word in _ENGLISH for word in words)
    if other_script > 0.3 * letters and english < 2:
        return True
    if _FOREIGN.isdisjoint(words):
        return False
    foreign = len(_FOREIGN.intersection(_WORD.findall(_NAME_PARTICLES.sub(" ", text).casefold())))
    return foreign >= 2 and foreign > 2 * english
