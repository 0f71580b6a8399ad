"""Splits text into index terms and sentences, in any script."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import regex
import Stemmer

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+"
_RUN = regex.compile(rf"([{_UNSPACED}]+)|({_SPACED}(?:[-_]{_SPACED})*)", regex.VERSION1)
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:[-_][a-z0-9]+)*")
_ASCII_FOLDED = bytes(ord(c.lower()) if c.isalnum() or c in "-_" else 32 for c in map(chr, range(128))).ljust(256)
# Each of these parts words as a space does, and they are all that keeps most English text from being ASCII.
_TYPOGRAPHY = re.compile("[‘’“”–—…•£€\U0001f300-\U0001faff]")
_JOINT = re.compile(r"[-_]")
_SENTENCE_END = regex.compile(
    r"[.!?](?<!\b(?:[A-Z]|Mr|Mrs|Ms|Dr|St|Prof|No|no|vs|etc|e\.g|i\.e|approx|ext|a\.m|p\.m).)[\"')”]?\s+"
    r"|[。！？]\s*|\n\s*\n\s*|\n(?=[ \t]{0,8}(?:[-*•#]|\d{1,3}[.)]|\p{Lu}))"
)
_STOP = re.compile(r"[.!?][\"')]?\s")
_ANNOUNCES = re.compile(r"\b(?:following|these|below)\b[^.!?]*\W*$", re.IGNORECASE)
_LABEL_WORDS = 6
STOP_WORDS = frozenset(
    """a about am an and any are as at be been but by can could d did do does for from had has have he her
    hers him his how i if in into is it its just ll m me my of on or our please pls re s she so t than that
    the their them then there these they this those to us ve was we were what whats when where which who
    whom why will with would you your""".split()
)


@lru_cache(maxsize=200_000)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = _JOINT.split(word)
    stemmer = Stemmer.Stemmer("english", 0)  # Cheap to make, and not safe to share between threads.
    stems = [stemmer.stemWord(part) for part in parts if part not in STOP_WORDS]
    # The joined form makes "ZX-9041" one rare term, and lets "wi-fi" meet "wifi".
    return (*stems, stemmer.stemWord("".join(parts))) if len(parts) > 1 else tuple(stems)


@lru_cache(maxsize=200_000)
def _ascii_terms(piece: bytes) -> tuple[str, ...]:
    return tuple(term for word in _ASCII_WORD.findall(piece.decode()) for term in _word_terms.__wrapped__(word))


def forget_words() -> None:
    """Empties the cache of words, which may hold erased ones."""
    _word_terms.cache_clear()
    _ascii_terms.cache_clear()


def terms(text: str) -> list[str]:
    """Stemmed words without stop words; single characters and pairs where a script has no spaces."""
    plain = text if text.isascii() else _TYPOGRAPHY.sub(" ", text)
    if plain.isascii():  # The same words, several times sooner.
        return list(chain.from_iterable(map(_ascii_terms, plain.encode().translate(_ASCII_FOLDED).split())))
    found: list[str] = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            found += _word_terms(word)
        else:
            found += unspaced
            found += (unspaced[i : i + 2] for i in range(len(unspaced) - 1))
    return found


def sentences(text: str, longest: int = 400) -> list[tuple[int, int]]:
    """Ranges that cover the text. A run-on longer than `longest` characters is cut at spaces."""
    ranges: list[tuple[int, int]] = []
    start = 0
    for end in _sentence_ends(text):
        while end - start > longest:
            cut = text.rfind(" ", start + longest // 2, start + longest) + 1 or start + longest
            ranges.append((start, cut))
            start = cut
        if text[start:end].strip():
            ranges.append((start, end))
            start = end
    return ranges


def _sentence_ends(text: str) -> list[int]:
    if "\n" in text or not text.isascii():
        return [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    ends = (_SENTENCE_END.match(text, stop.start()) for stop in _STOP.finditer(text))
    return [*(end.end() for end in ends if end), len(text)]


def leads_in(text: str) -> bool:
    """Whether a paragraph that a list follows belongs to each of its items."""
    bare = text.strip().rstrip("*_")
    label = len(bare.split()) <= _LABEL_WORDS and (text.startswith(("**", "__")) or not bare.endswith((".", "!", "?")))
    return label or bare.endswith(":") or bool(_ANNOUNCES.search(bare[-200:]))


def lowered(text: str) -> str:
    """Lower case, with each character in its place. Patterns run several times faster on it than with IGNORECASE."""
    return text.replace("İ", "i").lower()


def estimate_tokens(text: str) -> int:
    """About four ASCII characters a token, and one token for any other character."""
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain
