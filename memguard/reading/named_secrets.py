"""Finds the secret that follows its name, in prose, data, markup, code or a command line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memguard.reading.spelling import GAP, SPOKEN_NUMBER
from memguard.reading.value_shapes import TRAILING, is_placeholder, looks_like_value
from memguard.words import STOP_WORDS

_Range = tuple[int, int]

_JUDGED = 200  # A word is judged by this many characters. Only a secret is followed to its end.
_NAME = re.compile(
    r"(?=[abcdeghiklmoprstuwş])(?:(?P<phrase>pass[ _-]?phrase|(?:seed|recovery|secret)[ _-]?(?:phrase|words)|mnemonic)"
    r"|(?P<password>passw(?:or)?d(?:\d(?==))?)|(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))(?:"
    r"(?P<key>(?:api|access|secret|private|licen[cs]e|signing|encryption|recovery|account|master|wi-?fi|wpa2?)[ _-]?key"
    r"|(?:access|auth|api|bearer|refresh|deploy|admin|bot)[ _-]?token|(?:client[ _-])?secret|identified by)"
    r"|(?P<code>(?:door|gate|alarm|safe|lock|locker|padlock|lockbox|access|entry|keypad|security|unlock|override)"
    r"[ _-]?code|passcode)|(?P<field>token|pass|psk|credentials?)"
    r"|pwd?|pin(?: code| number)?|otp|combination|combo"
    r"|kennwort|passwort|contraseña|clave|senha|mot de passe|wachtwoord|hasło|şifre|lösenord))(?![a-z])"
    r"|пароль|비밀번호|비번|암호|パスワード|暗証番号|密码|密碼|口令|पासवर्ड|كلمة المرور",
    re.IGNORECASE,
)
_CLOSE = r"(?:\\{0,3}[\"'])?"
_ASSIGN = r"[ \t]{0,40}(?::=|=>|[:=：])(?: ?[|>][-+]?(?=\n))?\s{0,40}"
_OF = r"(?: (?:for|of|to|on|für|vom|para|pour|de|del|du|do|da|per|voor)(?: [\w'’-]{1,24}){1,6}?)"
_LINKS = {
    # As in <add key="password" value="…"/>, and in a list of names and values.
    "pair": rf"{_CLOSE}(?:</\w{{1,20}}>|,)?\s{{0,40}}{_CLOSE}(?:value{_CLOSE}{_ASSIGN}|<(?:value|string)>)",
    "element": r"(?:\"|(?: [\w:]{1,30}=\"[^\"<>]{0,200}\"){0,4})>\s{0,40}(?:<!\[CDATA\[)?",
    "assignment": rf"{_CLOSE}\]?(?:: ?\w{{1,20}}(?= = ))?{_ASSIGN}",
    "prose": rf"{_CLOSE}{_OF}?(?:\s(?:is|was|ist|lautet|es|est|é|è)(?: now| still)?:?\s"
    r"|\s?(?:[:=：]|は|是|为|는|은)\s?|\s(?:changed|set|reset) to\s)",
    "argument": r"(?:\(|[\"'], ?)(?=[\"'])",
    "bare": r"[\"']? ",
}
_LINK = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _LINKS.items()}
_QUOTED = re.compile(
    r"\\{1,3}\"((?:(?!\\{1,3}\")[^\"\n])++)\\|[bfr]?(?:\"\"\"([^\"]++)\"|\"((?:\\.|[^\"\\\n])++)\""
    r"|'((?:\\.|''|[^'\\\n])++)'(?!\w))|`([^`\n]++)`|“([^“”\n]++)”|„([^„“\n]++)“|«([^«»\n]++)»|‘([^‘’\n]++)’|「([^「」\n]++)」"
)
_CONTENT = re.compile(r"((?:(?!\]\]>)[^<>])++)(?:\]\]>)?</")
# A word ends where the next field of a query, a connection string or a document begins.
_IN_WORD = r"(?:(?![;&,][A-Za-z_]{2,20}(?: \w{2,20})?=|\\{0,3}[\"'](?:[,:]|[}\])/>]{1,9}(?!\w))|</\w)[!-~])"
_WORD = re.compile(rf"[\"'`“「]?(\d{{1,6}}(?:[ -]\d{{2,6}}){{1,5}}(?![!-~]\w|\w)|{_IN_WORD}{{3,{_JUDGED}}})")
_REST_OF_WORD = re.compile(f"{_IN_WORD}*+")
_MORE_WORDS = re.compile(r"(?: [A-Za-z\d][!-~]{0,40}?(?=[.,;!?]?(?:\s|$))){1,30}")
_REST_OF_SENTENCE = re.compile(rf"(?:(?![.!?](?:\s|$)| #)[^\n{GAP}]){{0,400}}")
_EXPRESSION = re.compile(r"[a-z_][\w.]*[(\[](?:[\"'A-Za-z_]|$)|(?:self|this|args|config|settings|process\.env)\.\w")
_YEAR_OR_VERSION = re.compile(r"(?:19|20)\d\d|v?\d{1,3}(?:\.\d{1,3})+")
_LENGTH = re.compile(r" (?:char|digit|letter|word)")
_CURSOR = re.compile(r"(?:page|next|continuation|sync|cursor)[_-]?$", re.IGNORECASE)
_LINE_START = re.compile(rf"(?:^|[\n{GAP}])[ \t-]*(?:export )?[\w.-]*$")
_LINE_END = re.compile(rf"[ \t\r]*(?:[\n{GAP}]|$|#)")
_RESUMES = STOP_WORDS | set("now until since after before unless because again today still only not".split())
_REMARK = re.compile(r"the|an?|your|see|ask|not?|\w{3,}(?:ed|ly)", re.IGNORECASE)
_LONG_ENOUGH = 12


def named_secrets(text: str) -> Iterator[_Range]:
    cursor = 0
    while name := _NAME.search(text, cursor):
        cursor = name.end()
        for link, pattern in _LINK.items():
            if (joined := pattern.match(text, name.end())) and (value := _value(text, name, link, joined.end())):
                yield value
                cursor = value[1]  # No value is scanned twice, however many names it holds.
                break


def _value(text: str, name: re.Match[str], link: str, at: int) -> _Range | None:
    before = text[max(0, name.start() - 60) : name.start()]
    if link == "bare" and before.endswith("--"):
        link = "assignment"
    if link == "bare" and name["password"] and before[-1:].isalpha():
        return None
    if name["field"] and (link in ("prose", "bare") or _CURSOR.search(before)):
        return None  # In a sentence these words mean other things, and a pager's token opens nothing.
    in_markup = link == "element" or text.endswith(("<value>", "<string>"), 0, at)
    if literal := _CONTENT.match(text, at) if in_markup else _QUOTED.match(text, at):
        start, end = literal.span(literal.lastindex or 0)
        value = text[start:end].rstrip()
        return (start, start + len(value)) if _is_secret_literal(value, name, link) else None
    if in_markup:
        return None
    if not name["field"] and (spoken := SPOKEN_NUMBER.match(text, at)):
        return spoken.span()
    if name["phrase"] and link != "bare" and _starts_phrase(text, at):
        return at, _end_of(_REST_OF_SENTENCE, text, at)
    return _unquoted(text, name, link, at, before)


def _is_secret_literal(value: str, name: re.Match[str], link: str) -> bool:
    if len(value) < 4 or is_placeholder(value):
        return False
    if name["field"]:
        return " " not in value and len(value) >= _LONG_ENOUGH and looks_like_value(value)
    # Quotation marks make even a plain word certain, after a name that has no other meaning.
    certain = (name["phrase"] or name["password"] or name["key"]) and link not in ("argument", "bare")
    return bool(certain) or any(looks_like_value(word) for word in (value, *value.split()[:6]))


def _unquoted(text: str, name: re.Match[str], link: str, at: int, before: str) -> _Range | None:
    if not (word := _WORD.match(text, at)):
        return None
    start, first = word.start(1), word[1].rstrip(TRAILING)
    end = start + len(first)
    dated = link == "bare" and not name["code"] and _YEAR_OR_VERSION.fullmatch(first)
    if dated or _LENGTH.match(text, end) or _EXPRESSION.match(first) or "](" in first:
        return None
    if name["field"] and len(first) < _LONG_ENOUGH:
        return None
    # Base64 may start with a slash, as a path does.
    if looks_like_value(first if is_placeholder(first) else first.lstrip("/")):
        if len(word[1]) == _JUDGED:
            return start, start + len(text[start : _end_of(_REST_OF_WORD, text, word.end())].rstrip(TRAILING))
        # In a shell or a call, a space ends the value.
        one_word = before.endswith("-") or (
            text[at - 1] == "=" and (name[0].isupper() or not _LINE_START.search(before))
        )
        return start, end if one_word else _end_of_phrase(text, name, end)
    setting = link in ("assignment", "pair") and _LINE_START.search(before) and _LINE_END.match(text, end)
    plain = name["password"] and re.fullmatch(r"[A-Za-z][a-z-]{5,}", first) and not is_placeholder(first)
    return (start, end) if setting and plain else None


def _starts_phrase(text: str, at: int) -> bool:
    """Whether plain words are a passphrase, and not a remark on one such as "stored in the vault"."""
    words = text[at : _end_of(_REST_OF_SENTENCE, text, at)].split()
    if len(words) < 3 or not words[0].isalpha() or _REMARK.fullmatch(words[0]) or _NAME.search(" ".join(words)):
        return False
    announced = text[max(0, at - 40) : at].rstrip().endswith((":", "="))
    return announced or (STOP_WORDS.isdisjoint(words[:3]) and not is_placeholder(" ".join(words)))


def _end_of_phrase(text: str, name: re.Match[str], end: int) -> int:
    """A passphrase runs to the end of its sentence. A password runs on unless the sentence plainly resumes."""
    if name["phrase"]:
        return _end_of(_REST_OF_SENTENCE, text, end)
    more = text[end : _end_of(_MORE_WORDS, text, end)]
    words = more.split()
    runs_on = (name["password"] or name["key"]) and words and words[0].lower() not in _RESUMES and "=" not in more
    return end + len(more) if runs_on else end


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at
