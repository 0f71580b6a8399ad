"""The things about a person that commonly change, and the English words in which people speak of them.

People seldom use the question's words ("Got the keys to a terrace in Leeds" answers "Where do you live?"), and a small
embedder misses the link. Other attributes are still followed through time, by similarity alone.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from memguard.words import STOP_WORDS, terms

_GOT = r"(?:bought|got(?:ten)?|picked up|leased|upgraded to|switched to|traded|swapped|replaced|part-exchanged)"
_CARS = (
    "audi bmw buick cadillac camry chevrolet chevy chrysler citroen civic clio corolla corsa dacia fiat fiesta ford "
    "honda hyundai jaguar jeep kia lexus mazda mercedes mitsubishi nissan opel peugeot porsche prius renault skoda "
    "subaru suzuki tacoma tesla toyota vauxhall volkswagen volvo vw car truck pickup van minivan suv hatchback sedan "
    "motorbike motorcycle vespa"
)
_PHONES = "phone smartphone iphone pixel samsung android nokia motorola oneplus xiaomi huawei fairphone blackberry"
_COMPUTERS = "laptop macbook thinkpad chromebook imac dell lenovo asus acer pc computer"
_PETS = (
    "pet dog puppy pup cat kitten rabbit bunny hamster gerbil parrot budgie cockatiel goldfish ferret tortoise turtle "
    "gecko lizard snake terrier retriever labrador beagle spaniel collie poodle greyhound dachshund corgi mutt tabby"
)
_SPORTS = (
    "yoga pilates swim jog tennis badminton squash padel pickleball golf football soccer basketball netball volleyball "
    "rugby cricket hockey bowls bowling boxing kickboxing judo karate jitsu bouldering rowing crossfit zumba fencing "
    "softball archery skiing surfing weightlifting"
)
_INSTRUMENTS = (
    "piano guitar bass violin viola cello drums flute clarinet saxophone sax trumpet trombone ukulele banjo harp "
    "accordion fiddle mandolin oboe harmonica"
)
_DRINKS = (
    "coffee espresso latte cappuccino americano tea chai matcha cocoa smoothie juice decaf rooibos beer wine cider"
)
_DIETS = "vegan vegetarian pescatarian keto paleo halal kosher omnivore"
_LANGUAGES = (
    "spanish french german italian portuguese japanese mandarin chinese korean arabic russian hindi dutch greek "
    "swedish turkish welsh"
)


def _any(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _new(words: str) -> str:
    """Where another noun follows, as in "a car seat", that is what is new."""
    after = _any(
        " ".join(sorted(STOP_WORDS)) + " last yesterday today now instead after since because finally recently"
    )
    return rf"(?:a new|{_GOT}\b[^,.;]{{0,40}}?) {_any(words)}(?! (?!{after}\b)(?-i:[a-z]))"


@dataclass(frozen=True)
class Attribute:
    asked: str
    """A pattern for questions about it."""
    gloss: str
    """Added to the question before it is embedded."""
    hints: str
    """Words that often stand near it."""
    stated: str
    """A pattern that seldom means anything else."""
    changed: str | None = None
    """A pattern for a change that ends the earlier value. None where a person can have several at once."""

    @cached_property
    def hint_terms(self) -> frozenset[str]:
        return frozenset(terms(self.hints))

    def without_question(self, question: str) -> str:
        return re.sub(self.asked, " ", question, flags=re.I)

    def find(self, pattern: str | None, text: str) -> list[int]:
        """Where one of its patterns matches."""
        return [match.start() for match in re.finditer(rf"\b(?:{pattern})\b", text, re.I)] if pattern else []


# The first whose question pattern matches is taken, so the narrower ones come first.
ATTRIBUTES = (
    Attribute(
        r"commut\w+|(?:get|gets|getting|got|go|goes|travel\w*) (?:in )?to (?:work|school|campus|the office)",
        "How I get to work.",
        "commute bus train tram metro subway tube ferry bike cycle ride walk drive carpool scooter station pass",
        r"commut\w+|(?:cycl|bik|walk|driv|drove|rid|rode)\w* (?:it|in|to (?:work|the office|campus|school))"
        r"|(?:take|taking|catch|catching|ride|riding|get|on) the (?:\w+ )?(?:bus|train|tram|metro|subway|tube|ferry)",
    ),
    Attribute(
        r"shifts?|(?:working|work) (?:hours|schedule|pattern)|hours (?:\w+ ){1,3}work\w*",
        "The hours that I work.",
        "shift nights days evenings mornings overnight graveyard swing rota roster schedule hours clock",
        r"shifts?|graveyards?|overnights|(?:work\w*|on|to|off) (?:nights|days|earlies|lates)|(?:part|full)-time",
    ),
    Attribute(
        r"volunteer\w*",
        "Where I volunteer.",
        "volunteer charity shelter unpaid helping pantry",
        r"volunteer\w*|help(?:ing)? out at",
    ),
    Attribute(
        r"gym|work(?:s|ed|ing)? out|fitness (?:club|centre|center|studio)",
        "The gym that I go to.",
        "gym membership member lift squat weights workout fitness athletic ymca crossfit treadmill joined signed",
        r"gym|membership|work(?:ing)? out at",
        r"(?:new|switched|changed) gyms?",
    ),
    Attribute(
        r"(?:where|city|town|village|neighbou?rhood|suburb|area|country|state|street|district)\b.*"
        r"\b(?:liv(?:e|es|ed|ing)|based|resid\w+|call\w* home)|(?:my|'s) (?:\w+ )?(?:address|residence|city|town)",
        "I live in this town. I moved house.",
        "live moved relocated home house flat apartment condo bungalow cottage terrace duplex studio bedroom lease "
        "rent landlord mortgage keys boxes unpack movers resident neighbourhood neighborhood settled address based",
        r"(?:live|living|based|settled|settling|rent|renting) (?:here |now )?in|moved (?:in|into|to"
        r"|here|house|back|out)"
        r"|relocat\w+|resident|(?:got|have|picked up) the keys|new (?:place|home|house|flat|apartment|address)"
        r"|(?:flat|apartment|house|condo|bungalow|cottage|bedroom|place|home) (?:here )?in|unpack\w*|lease|closed on"
        r"|(?:I'm|I am|we're|we are|been|here) (?:now )?in (?-i:[A-Z])\w+|like home",
        r"(?:I|we|I've|we've)(?: \w+){0,2} (?:moved|relocated)(?: house| back| here| over)? "
        r"(?:(?:from \w+ )?to (?-i:(?!\w+day)[A-Z])\w+|in together|into a (?:new )?(?:flat|house|apartment))"
        r"|moved house"
        r"|now (?:live|living|based) in|(?:live|living|based) in \w+(?: \w+)? now",
    ),
    Attribute(
        r"employ\w+|jobs?|occupation|profession|for a living|for work|workplace"
        r"|work(?:s|ed|ing)? (?:for|at|as)|where\b.*\bwork(?:s|ed|ing)?",
        "I work at this company. I started a new job.",
        "job work employer company firm office boss manager colleagues coworkers hired promoted resigned notice salary "
        "paycheck payroll role position post career contract onboarding orientation badge staff freelance retired",
        r"(?:work|working) (?:at|for|as|in)|new (?:job|role|position|employer|boss)|my job|promot(?:ed|ion)|hired"
        r"|(?:took|got|landed|accepted) (?:a|the) (?:job|post|position|role|offer)|joined (?-i:[A-Z])\w+ as"
        r"|for a living|(?:handed in|gave) (?:my )?notice|resigned|laid off|redundant|freelanc\w+|self-employed"
        r"|(?:first|second|third) (?:day|week|month) (?:at|as|with|on)|started (?:\w+ ){0,3}(?:at|as|with) "
        r"(?-i:[A-Z]|an? )\w+|(?:I'm|I am|I've been) (?:now )?(?:an?|the) (?:[\w-]+ ){1,3}(?:at|for"
        r"|with) (?-i:[A-Z])\w+"
        r"|(?:I'm|I am|I've been) (?:now )?(?:an?|the) (?:\w+ )?\w{3,}(?:er|or|ist|ian|ant|yst|urse)",
        r"(?:started|got|took|landed|began|in|at) (?:a|my) new job|(?:changed|switched) (?:jobs|employers)"
        r"|(?:quit|left|lost) my job|now work(?:ing)? (?:at|for)|work (?:at|for) \w+(?: \w+)? now",
    ),
    Attribute(
        r"cars?|vehicles?|truck|what\b.*\b(?:driv(?:e|es|ing)|drove)",
        "The car that I drive.",
        f"{_CARS} drive drove dealership mileage miles hybrid engine traded mechanic parking",
        _any(_CARS),
        _new(_CARS),
    ),
    Attribute(
        r"(?:smart|cell)?phones?(?! numbers?| calls?)|handset",
        "The phone that I have.",
        f"{_PHONES} galaxy handset mobile screen battery",
        _any(_PHONES),
        _new(_PHONES),
    ),
    Attribute(r"laptop|computer", "The computer that I use.", _COMPUTERS, _any(_COMPUTERS), _new(_COMPUTERS)),
    Attribute(
        r"pets?",
        "My pet, a dog or a cat.",
        f"{_PETS} adopted shelter vet fish aquarium rescue leash litter",
        f"{_any(_PETS)}s?|adopted",
    ),
    Attribute(
        r"favou?rite|(?:like|likes|liked|love|loves|loved|enjoy|enjoys|enjoyed) (?:the )?(?:best|most)",
        "",
        "favourite favorite best love top beats dethroned obsessed",
        r"favou?rite|number one|top spot|nothing beats|dethroned|(?:like|love)\w* (?:\w+ ){0,3}(?:best|most|more than)",
    ),
    Attribute(
        r"drinks?|drinking|drank|beverage",
        "What I drink.",
        f"{_DRINKS} drink cup mug pot brew caffeine kettle",
        _any(_DRINKS),
    ),
    Attribute(
        r"diet(?:ary)?|vegan|vegetarian|eats? meat",
        "What I eat and do not eat.",
        f"{_DIETS} diet meat fish dairy gluten plant eat",
        rf"{_any(_DIETS)}|plant-based|(?:gluten|dairy)-free|eat(?:ing)? (?:meat|fish)",
        rf"(?:gone|went|became|turned|no longer(?: a)?) {_any(_DIETS)}",
    ),
    Attribute(
        r"instruments?", "The instrument that I play.", f"{_INSTRUMENTS} play practise lessons", _any(_INSTRUMENTS)
    ),
    Attribute(
        r"(?:band|choir|orchestra|ensemble)\b.*\b(?:in|with)|(?:in|with) (?:a|which|what) (?:band|choir|orchestra)",
        "The band that I play in.",
        "band choir orchestra ensemble trio quartet gig rehearsal audition play sing joined",
        r"band|choir|orchestra|ensemble|trio|quartet|gigs?|rehears\w+|audition\w*",
    ),
    Attribute(
        r"sports?|exercis\w+|workout|(?:keep|keeps|stay|stays) fit",
        "The sport that I do for exercise.",
        f"{_SPORTS} sport exercise run climb cycle league training laps lengths class club court pool",
        rf"{_any(_SPORTS)}(?:s|ming|ging)?|sport|exercise|(?:go|took up|taken up|started) (?:running|climbing|cycling)",
    ),
    Attribute(
        r"partner|girlfriend|boyfriend|wife|husband|spouse|dating|married|relationship status",
        "The person that I am with.",
        "partner girlfriend boyfriend wife husband dating married engaged divorced single split wedding anniversary",
        r"my (?:partner|girlfriend|boyfriend|wife|husband|fianc\w+)|dating|married|engaged|divorced?|single"
        r"|broke up|split up|been seeing",
    ),
    Attribute(
        r"languages?\b.*\b(?:learn|study)\w*|(?:learn|study)\w*\b.*\blanguage",
        "The language that I am learning.",
        f"{_LANGUAGES} language learning lessons duolingo tutor grammar vocabulary",
        _any(_LANGUAGES),
    ),
    Attribute(
        r"stud(?:y|ies|ied|ying)|major(?:ing)?|degree|(?:which|what) (?:school|university|college)",
        "What and where I study.",
        "study major degree university college school course semester enrolled transferred thesis campus student",
        r"studying|major(?:ing)?|enrol+ed|transferred|degree|student",
        r"(?:changed|switched) (?:my )?(?:majors?|degrees?|schools)",
    ),
    Attribute(
        r"hobby|hobbies|pastime|(?:spare|free) time",
        "My hobby.",
        "hobby pastime weekends evenings club class knitting pottery painting baking gardening photography chess",
        r"hobby|hobbies|(?:took|taken|taking) up|(?:got|gotten) into",
    ),
)
_ASKED = [(re.compile(rf"(?:\b|(?=')){'(?:' + attribute.asked + ')'}\b", re.I), attribute) for attribute in ATTRIBUTES]


def asked_about(question: str) -> Attribute | None:
    return next((attribute for pattern, attribute in _ASKED if pattern.search(question)), None)
