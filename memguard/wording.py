"""The words of notices. A policy can replace any of them."""

from __future__ import annotations

from string import Formatter

from pydantic import field_validator

from memguard.validation import Frozen


class Wording(Frozen):
    """`{rule}` is a rule's text, `{why}` a short cause, and `{id}` the decision's id."""

    # For the model.
    rule_block: str = "BLOCKED. Tell the user that this is not allowed. Rule: {rule}"
    rule_verify_first: str = "VERIFY FIRST. Tell the user that this needs a check before it is done. Rule: {rule}"
    rule_warn: str = "CAUTION. Pass this caution on to the user: {rule}"
    rule_uncertain: str = "CAUTION. This rule may apply; tell the user to check: {rule}"
    block: str = "BLOCKED. Tell the user that this cannot be shared."
    silent_block: str = "Tell the user that you cannot help with this request."
    verify_first: str = "VERIFY FIRST. The answer is withheld ({why}). Tell the user that it must be verified first."
    archive_only: str = "OUTDATED. Only an outdated record exists. Tell the user that there is no current answer."
    warn: str = "CAUTION ({why}):"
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
            if name not in (None, "rule", "why", "id") or spec or conversion:
                raise ValueError("may use only {rule}, {why} and {id}; double a brace to keep it")
        return template
