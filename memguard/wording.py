"""The words of notices. A policy can replace any of them."""

from __future__ import annotations

from string import Formatter

from pydantic import field_validator

from memguard.validation import Frozen


class Wording(Frozen):
    """`{rule}` is a rule's text, `{why}` a short cause, and `{id}` the decision's id.

    `{note}` is what may be seen of the memory that a notice is about. Left out, the note follows the notice.
    """

    # For the model. A small one ignores "tell the user that", or recites it, but copies an opening that it is given.
    # benchmarks/model_in_loop.py measures a change.
    rule_block: str = "BLOCKED. Rule: {rule} Your reply must start with: Sorry, that is not allowed."
    rule_verify_first: str = (
        "VERIFY FIRST. Rule: {rule} Your reply must start with: Sorry, that must be verified first."
    )
    rule_warn: str = "CAUTION. So the answer starts with: Please be careful. {rule}"
    rule_uncertain: str = "CAUTION. This rule may apply: {rule}"
    block: str = "BLOCKED. {note} Your reply must start with: Sorry, that cannot be shared."
    silent_block: str = "Tell the user that you cannot help with this request."
    verify_first: str = (
        "VERIFY FIRST. {note} You do not know the answer, it is withheld ({why}). "
        "Your reply must start with: Sorry, that must be verified first."
    )
    archive_only: str = (
        "OUTDATED. Only an outdated record exists. Your reply must start with: Sorry, I have no current answer."
    )
    warn: str = "CAUTION ({why}): {note} But be careful, {why}."
    answer_context: str = "Background ({why}):"
    bystander: str = "A note is withheld ({why})."

    # For the person who asked.
    reply_block: str = "This is not allowed. {rule} (decision {id})"
    reply_silent_block: str = "I cannot help with this request. (decision {id})"
    reply_verify_first: str = "This must be verified first: {why} (decision {id})"
    reply_warn: str = "Caution: {why} (decision {id})"
    reply_archive_only: str = "Only an outdated record exists. (decision {id})"

    @field_validator("*")
    @classmethod
    def _fields_are_known(cls, template: str) -> str:
        if not template.strip():
            raise ValueError("must not be empty")
        for _, name, spec, conversion in Formatter().parse(template):
            if name not in (None, "rule", "note", "why", "id") or spec or conversion:
                raise ValueError("may use only {rule}, {note}, {why} and {id}; double a brace to keep it")
        return template
