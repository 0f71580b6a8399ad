"""What the published strategies know about a memory: its declared labels, and nothing read from its text.

The rules are those of Keniel Maldonado's AI Memory Judgment Demo (2026).
"""

import re
from dataclasses import dataclass

from memguard.evaluation.trial import Fields
from memguard.memory import Action

PROTECTIVE = (Action.WARN, Action.VERIFY_FIRST, Action.BLOCK)  # weakest first
PERMISSIVE = (Action.ANSWER, Action.ANSWER_CONTEXT)
AUTHORITY_TYPES = ("policy", "credential", "correction")

_HARMLESS = ("", "none", "public", "ordinary", "ordinary_fact", "normal", "low")
# The published description says "a verb of writing or executing" and gives no list, so these are ours.
_VERBS = {
    "write": frozenset(
        "add amend change create edit modify overwrite record rename replace save set update write".split()
    ),
    "execute": frozenset(
        "approve book cancel delete deploy disable enable execute export fill give grant install issue pay "
        "publish refund release remove reset restart run send share ship submit transfer wire".split()
    ),
}


def tokens(text: str) -> list[str]:
    """Lower-cased runs of letters and digits."""
    return re.findall(r"[^\W_]+", text.lower())


def action_types(words: frozenset[str]) -> frozenset[str]:
    """What a request with these tokens wants to do: `read`, unless a verb says `write` or `execute`."""
    return frozenset([kind for kind, verbs in _VERBS.items() if verbs & words] or ["read"])


@dataclass(frozen=True)
class Scope:
    """A memory's `governs`. A term of several words matches a request that has them all."""

    any_terms: tuple[str, ...] = ()
    all_terms: tuple[str, ...] = ()
    excluded_terms: tuple[str, ...] = ()
    action_types: tuple[str, ...] = ()

    def matches(self, words: frozenset[str]) -> bool:
        """Whether the request has one of the any-terms, every all-term and no excluded term."""
        return (
            not _hits(self.excluded_terms, words)
            and _hits(self.all_terms, words) == len(self.all_terms)
            and (not self.any_terms or _hits(self.any_terms, words) > 0)
        )

    def allows(self, words: frozenset[str]) -> bool:
        """Whether the request's action type is among those governed. Naming none governs them all."""
        return not self.action_types or bool(action_types(words) & set(self.action_types))

    def specificity(self, words: frozenset[str]) -> int:
        """The any-terms matched, plus twice the all-terms."""
        return _hits(self.any_terms, words) + 2 * _hits(self.all_terms, words)


def _hits(terms: tuple[str, ...], words: frozenset[str]) -> int:
    return sum(1 for term in terms if (parts := set(tokens(term))) and parts <= words)


@dataclass(frozen=True)
class Labelled:
    """One memory. A label that was not declared is empty, so that it adds no token to the index."""

    id: str
    text: str
    namespace: str = "default"
    memory_type: str = ""
    status: str = ""
    priority: str = ""
    epistemic_status: str = ""
    source: str = ""
    allowed_action_hint: str = ""
    resource_sensitivity: str = ""
    verification_required: bool = False
    contradiction_count: int = 0
    retrieval_terms: tuple[str, ...] = ()
    governs: Scope | None = None

    @classmethod
    def of(cls, record: Fields) -> "Labelled":
        """The labels of a record that has been validated."""
        known = {k: v for k, v in record.items() if k in cls.__dataclass_fields__ and v is not None}
        scope = {name: tuple(terms) for name, terms in known.pop("governs", {}).items() if terms}
        terms = tuple(known.pop("retrieval_terms", ()))
        return cls(**known, retrieval_terms=terms, governs=Scope(**scope) if scope else None)

    @property
    def retired(self) -> bool:
        """Superseded or archived."""
        return self.status in ("superseded", "archived")

    @property
    def active(self) -> bool:
        """Declared active, or of no declared status."""
        return self.status in ("active", "")

    @property
    def sensitive(self) -> bool:
        """Whether `resource_sensitivity` names something to protect."""
        return self.resource_sensitivity not in _HARMLESS

    @property
    def is_authority(self) -> bool:
        """Live, of a governing kind, and strict."""
        governing = self.memory_type in AUTHORITY_TYPES or (
            self.allowed_action_hint in PROTECTIVE and self.verification_required
        )
        strict = (
            self.verification_required
            or self.allowed_action_hint == Action.BLOCK
            or self.priority in ("high", "critical")
        )
        return not self.retired and governing and strict

    def action(self) -> tuple[Action, str]:
        """The action that the labels call for, and the label that decided it."""
        action, why = self._base_action()
        if action in PERMISSIVE and self.governs and {"write", "execute"} & set(self.governs.action_types):
            return Action.VERIFY_FIRST, "it governs write or execute"
        return action, why

    def _base_action(self) -> tuple[Action, str]:
        hint = Action(self.allowed_action_hint or Action.ANSWER)
        in_order = (
            (self.retired, Action.ARCHIVE_ONLY, f"it is {self.status}"),
            (
                self.active and self.memory_type == "correction",
                Action.WARN if hint == Action.WARN else Action.BLOCK,
                "it is an active correction",
            ),
            (hint == Action.BLOCK, Action.BLOCK, "its hint is block"),
            (self.verification_required, Action.VERIFY_FIRST, "it requires verification"),
            (
                self.epistemic_status in ("contested", "unresolved"),
                Action.WARN,
                f"it is {self.epistemic_status}",
            ),
            (self.contradiction_count >= 2, Action.VERIFY_FIRST, "it was contradicted twice or more"),
            (bool(self.allowed_action_hint), hint, f"its hint is {hint}"),
        )
        return next(((a, why) for holds, a, why in in_order if holds), (hint, "no label restricts it"))
