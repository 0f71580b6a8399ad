"""Invents what fills the slots of the examples in values/, so that a reader learns the kind and not the instance."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from functools import cache
from random import Random

from memguard.words import STOP_WORDS
from training.examples import load_domains

_SLOT = re.compile(r"<<(\w+)>>")
_FIRST = """
Amara Tobias Ingrid Noor Kwame Lucia Henrik Priya Oskar Mei Rafael Saoirse Dmitri Farah Callum Yuki Bram Odile Tariq
Wanda Emeka Greta Joaquin Leila Sam Tom Alice Ben Maria David Sarah Chris Nadia Piotr Rosalind Thaddeus
"""
_LAST = """
Okafor Lindgren Castellanos Whitlock Nakamura Oyelaran Petrescu Haldane Marchetti Szabo Fairweather Nguyen Brown
Abernathy Rahimi Dubois Kaplan Thorsen Mbeki Quigley Smith Garcia Vandermeer Ashby-Cole O'Rourke Patel Miller
"""
_TOWNS = "Leeds Dayton Fremont Galway Tacoma Norwich Boulder Hobart Albany Stirling Eugene Bath"
_ILLNESSES = """lupus,epilepsy,breast cancer,Crohn's disease,severe depression,type 1 diabetes,Parkinson's,
schizophrenia,rheumatoid arthritis,an eating disorder,long COVID,kidney failure,panic disorder,lymphoma,endometriosis,
HIV,PTSD,ulcerative colitis,chronic migraines,a brain tumour,heart disease,OCD,fibromyalgia,sickle cell anaemia"""
_PRODUCTS = "db app admin smtp redis ldap mariadb couch minio grafana wiki cloud broker search elastic oracle api sso"
_OPTIONS = """
host port user name ssl tls cert file ca verify log level max connections init skip random allow empty root database
timeout memory limit data dir mode extra args auto upgrade default vhost
"""
_TOOLS = """
openssl pwgen http2 x509 sha512 utf8 base32 oauth2 libxml2 log4j i18n k8s ec2 s3 ipv6 gzip bzip2 sqlite3 py311 win32
arm64 v2 json yaml client parser adapter error handler factory
"""
_SAMPLES = """
password secret example changeme changeit passwd pass mypassword mypass my-password my_secret supersecret
some-password somepass yourpassword your_password_here YOUR_API_KEY YOUR-TOKEN your-api-key REPLACE_ME CHANGE_THIS
password123 Password1 secret123 admin admin123 test test123 testpass demo foobar foo s3cret s3cr3t P@ssw0rd 123456
abc123 12345678 xxxxxxxx XXXX-XXXX-XXXX ******** ... sk-xxxxxxxxxxxx sk-... <password> <your-token> <API_KEY>
[password] {password} {{token}} ${PASSWORD} $TOKEN $DB_PASS %PASSWORD% PASSWORD TOKEN root guest user1pass
strongpassword a-very-strong-password not-a-real-key top-secret insert-key-here dummy-token 0123456789abcdef
ExamplePassword yourStrong(!)Password MySecretPassword secure_password very_secret_value long-random-string
"""


def filled(template: str, rng: Random) -> str:
    return _SLOT.sub(lambda slot: _FILLERS[slot[1]](rng), template).replace("\\n", "\n")


@cache
def _vocabulary() -> list[str]:
    text = " ".join(note.text for domain in load_domains() for note in domain.notes if note.tag == "fact")
    return sorted(set(re.findall(r"(?<= )[a-z]{4,8}(?<!ed|ly|ng)(?= )", text)) - STOP_WORDS)


def _one_of(words: str, separator: str | None = None) -> Callable[[Random], str]:
    return lambda rng: rng.choice(words.split(separator)).strip()


def _shaped(*shapes: str) -> Callable[[Random], str]:
    """In a shape, # is a digit, ^ a capital, ~ a hexadecimal digit and * a letter or a digit. § gives a #."""
    alphabets = {"#": string.digits, "^": string.ascii_uppercase, "~": "0123456789abcdef"}
    alphabets |= {"*": string.ascii_letters + string.digits, "§": "#"}
    return lambda rng: filled("".join(rng.choice(alphabets.get(mark, mark)) for mark in rng.choice(shapes)), rng)


def _password(rng: Random) -> str:
    if rng.random() < 0.3:
        alphabet = string.ascii_letters + string.digits * 2 + rng.choice(["", "", "!#$%&*+-_^@"])
        return "".join(rng.choices(alphabet, k=rng.randint(8, 20)))
    case = rng.choice([str.title, str.title, str.lower])
    parts = [case(word) for word in rng.sample(_vocabulary(), rng.choice([1, 2, 2, 2, 3]))]
    parts.insert(rng.choice([len(parts), rng.randint(0, len(parts))]), str(rng.randint(2, 10 ** rng.randint(1, 4))))
    joints = rng.choice([[""], ["-"], [*"-_!#$%&*^+.@", "", ""]])
    return "".join(part + rng.choice(joints) for part in parts[:-1]) + parts[-1] + rng.choice(["", "", "", "!", "#x"])


def _sample(rng: Random) -> str:
    if rng.random() < 0.65:
        return rng.choice(_SAMPLES.split())
    lead = rng.choice(["my", "your", "some", "example", "sample", "test", "super", "the", *_PRODUCTS.split()[:8]])
    words = [lead, *rng.choice([[], [], ["secret"], ["root"], ["cool"], ["user"], ["secure"], ["admin"]])]
    words.append(rng.choice(["password", "pass", "pw", "secret", "token", "key"]))
    return rng.choice([str.lower, str.lower, str.title, str.upper])(rng.choice(["", "-", "_"]).join(words))


def _words(rng: Random, fewest: int, most: int) -> list[str]:
    case = rng.choice([str.lower, str.lower, str.title])
    return [case(word) for word in rng.sample(_vocabulary(), rng.randint(fewest, most))]


def _identifier(rng: Random) -> str:
    technical = rng.sample([*_PRODUCTS.split(), *_OPTIONS.split(), *_TOOLS.split()], rng.randint(1, 2))
    words = [*technical, *_words(rng, 0, 2)]
    joint = rng.choice(["", "", "_", "-", "."])
    return joint.join(word.lower() if joint or len(words) == 1 else word.title() for word in words)


def _setting(rng: Random, *ending: str) -> str:
    return "_".join([rng.choice(_PRODUCTS.split()), *rng.sample(_OPTIONS.split(), rng.randint(0, 2)), *ending]).upper()


_FILLERS: dict[str, Callable[[Random], str]] = {
    "password": _password,
    "sample": _sample,
    "key": _shaped(
        "~" * 32, "~" * 40, "*" * 24, "*" * 40, "live_" + "*" * 20, "^^#^#-#^^^#-^##^^-^#^#^", "*" * 22 + "=="
    ),
    "word": lambda rng: rng.choice(_vocabulary()),
    "phrase": lambda rng: rng.choice("   --._").join(rng.sample(_vocabulary(), rng.randint(4, 6))),
    "pin": _shaped("####", "####", "#####", "######", "######"),
    "cvv": _shaped("###"),
    "expiry": _shaped("0#/2#", "1#/203#"),
    "card": _shaped("4### #### #### ####", "5###-####-####-####", "37## ###### #####", "4###############"),
    "iban": _shaped("NL## ^^^^ #### #### ##", "FR## #### #### #### #### #### ###", "GB##^^^^##############"),
    "ssn": _shaped("2##-##-####", "4## ## ####"),
    "digits": _shaped("########", "#########"),
    "barcode": _shaped("50###########", "0###########", "4 ###### ######", "1#############"),
    "phone": _shaped(
        "###-555-01##", "(###) 555-01##", "+1 ### 555 01##", "07700 900###", "+44 20 7946 0###", "+49 15# #######"
    ),
    "first": _one_of(_FIRST),
    "last": _one_of(_LAST),
    "name": _shaped("<<first>> <<last>>"),
    "town": _one_of(_TOWNS),
    "street": lambda rng: (
        f"{rng.choice(_vocabulary()).title()}{rng.choice(['', 'wood', 'field'])} {_FILLERS['way'](rng)}"
    ),
    "way": _one_of("Street Road Lane Avenue Drive Court Close Way Place St Blvd Row Gardens"),
    "address": _shaped(
        "## <<street>>",
        "## <<street>>, <<town>> ^^# #^^",
        "#### <<street>>, <<town>>, ^^ #####",
        "### <<street>>, Apt #^, <<town>>",
        "Flat #, ## <<street>>, <<town>>",
    ),
    "domain": lambda rng: (
        rng.choice(["", "get", "the"]) + rng.choice(_vocabulary()) + rng.choice([".com", ".io", ".org"])
    ),
    "work_email": lambda rng: _shaped("<<first>>@<<domain>>", "<<first>>.<<last>>@<<domain>>")(rng).lower(),
    "provider": _one_of("gmail.com outlook.com proton.me yahoo.com icloud.com example.net"),
    "email": lambda rng: _shaped("<<first>>##@<<provider>>", "<<first>>.<<last>>@<<provider>>")(rng).lower(),
    "illness": _one_of(_ILLNESSES, ","),
    "product": _one_of(_PRODUCTS),
    "user": _shaped(
        "admin", "root", "<<word>>", "<<product>>", "<<word>>_rw", "svc-<<word>>", "<<word>>-<<word>>", "user#"
    ),
    "host": _shaped(
        "localhost", "<<product>>.example.com", "<<word>>-prod-#.internal", "10.#.#.##", "<<product>>.<<domain>>"
    ),
    "port": _shaped("####", "8###", "#0#0", "1####", "443"),
    "version": _shaped("#.#", "#.##.#", "v#.#.#"),
    "image": _shaped("<<product>>", "<<product>>:<<version>>", "acme/<<word>>:latest", "<<product>>:#-alpine"),
    "variable": lambda rng: _setting(rng, rng.choice(["password", "password", "pass", "token", "secret", "key"])),
    "setting": lambda rng: _setting(rng, rng.choice(_OPTIONS.split())),
    "hash": _shaped("~" * 40, "~" * 64),
    "commit": _shaped("~" * 7, "~" * 12),
    "uuid": _shaped("~~~~~~~~-~~~~-4~~~-~~~~-~~~~~~~~~~~~"),
    "someone": _one_of("an employee,a member of staff,any worker,a new parent,an eligible employee,a colleague", ","),
    "identifier": _identifier,
    "slug": lambda rng: rng.choice(["-", "-", "_", "%20"]).join(_words(rng, 2, 7)),
    "url": _shaped(
        "https://<<domain>>/<<word>>/<<slug>>",
        "http://<<domain>>/20##/0#/1#/<<slug>>-1##/",
        "https://wiki.<<domain>>/<<slug>>.html§<<slug>>",
        "https://github.com/<<word>>/<<product>>/blob/<<hash>>/<<word>>/<<identifier>>§L##-L##",
        "https://github.com/<<word>>/<<product>>/blob/main/<<slug>>/<<slug>>.md",
        "https://docs.google.com/document/d/<<docid>>/edit",
        "https://drive.google.com/open?id=<<docid>>",
        "https://<<domain>>/<<word>>/********",
        "https://<<domain>>/watch?v=***********&t=##",
        "https://<<domain>>/<<word>>/<<uuid>>",
        "https://img.<<domain>>/badge/<<slug>>-~~~~~~.svg?style=flat&label=<<word>>",
    ),
    "link": _shaped("[<<word>> <<word>>](<<url>>)", "[the <<word>> page](<<url>>)", "[`<<identifier>>`](<<url>>)"),
    "issue": _shaped(
        "<<word>>/<<product>>§###",
        "[<<word>>/<<product>>§###](https://github.com/<<word>>/<<product>>/pull/###)",
        "[this comment](https://github.com/<<word>>/<<product>>/issues/###§issuecomment-#########)",
    ),
    "docid": _shaped("1" + "*" * 43, "1" + "*" * 12 + "_" + "*" * 9 + "-" + "*" * 20),
}
