"""Fields that look like a label under another name. Kept as metadata, they would restrict nothing."""

import re
from functools import lru_cache

from memguard.importing.names import squeeze

# Each label, the words by which a field's name gives it away, and the values that do so under any name.
_SIGNS = {
    "resource_sensitivity": (
        r"sensitiv\w*|confidential\w*|secre(t|cy)|priva(te|cy)|classifi(ed|cation)|restrict\w*|pii|clearance"
        r"|(security|protection) (level|label|class|marking)",
        ("confidential", "strictlyconfidential", "secret", "topsecret", "restricted", "sensitive"),
    ),
    "expires_at": (r"expir\w*|ttl|until|valid (to|till|thr(u|ough))", ()),
    "allowed_action_hint": (
        r"(allowed|permitted) actions?|actions? (hint|allowed)|enforcement",
        ("block", "warn", "verifyfirst", "archiveonly", "answercontext"),
    ),
    "verification_required": (
        r"^verif(y|ication)$|(needs?|requires?|must) (verif|approv|confirm)\w*"
        r"|(verif|approv|confirm)\w* (needed|required|first)",
        (),
    ),
    "audience": (
        r"audiences?|visib\w*|acl|permissions?|shared with|^(access|roles)$"
        r"|access (level|control|groups?|roles?)|allowed (roles?|users?|groups?)",
        (),
    ),
    "status": (r"^(is )?(archived|deleted|obsolete|deprecated)$|(superseded|replaced) by", ("archived", "superseded")),
    "epistemic_status": (r"epistemic", ("contested", "unverified")),
    "supersedes": (r"^replaces$", ()),
    "trust": (r"trust (level|tier)", ()),
}
_RESTRICTS_NOTHING = ("false", "no", "n", "0", "public", "everyone", "all", "never")


def label_meant(name: str, value: object) -> str | None:
    """The label that a field with an unknown `name` seems to be, unless its `value` restricts nothing."""
    word = squeeze(str(value)[:40]) if isinstance(value, str | int | float) else None
    if word in _RESTRICTS_NOTHING:
        return None
    return _by_name(name) or next((label for label, (_, values) in _SIGNS.items() if word in values), None)


@lru_cache(maxsize=4096)
def _by_name(name: str) -> str | None:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()
    return next((label for label, (signs, _) in _SIGNS.items() if re.search(rf"\b(?:{signs})\b", words)), None)
