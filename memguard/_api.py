"""Every name that `memguard` exports: the facade, what it takes, and all that it returns."""

from memguard.admin.audit_trail import AuditTrail
from memguard.admin.change_log import Change, PolicyVersion, StandingOverrule
from memguard.admin.erasure import Receipt
from memguard.admin.health import Check, Health
from memguard.admin.history import Version
from memguard.admin.lint import Finding
from memguard.admin.previews import Preview
from memguard.admin.reindex import Reindexed
from memguard.admin.replay import Difference, Replay, Shift
from memguard.admin.report import Remedy, Report, ReportedCause, ReportedTurn, Tally
from memguard.admin.revising import Revision
from memguard.admin.rule_list import UnderstoodRule
from memguard.decision import Decision, Reason, ReasonCode, Verdict
from memguard.errors import InputError, MemGuardError, ModelError, NotFoundError, StoreError
from memguard.gate.text import MASK
from memguard.grants import Overrule, Verification
from memguard.guard import MemGuard
from memguard.index.forgotten_words import Forgotten
from memguard.items.access import Items
from memguard.memory import Action, Caller, Examples, Governs, Memory, State
from memguard.policy import Access, Audit, Enforce, Policy, Sensitive, Thresholds
from memguard.policy_file import load_policy
from memguard.reading.outline import Sentence
from memguard.reading.types import Passage, Purport, Reading, Span
from memguard.record import HIDDEN, Considered, HeldOutcome, KeptDocument, Record, Signals, Situation
from memguard.storage.audit_search import Filters, Search
from memguard.storage.audit_stats import Activity, Cause, Recent, Stats
from memguard.storage.integrity import Fault, Integrity
from memguard.wording import Wording

__all__ = [
    "HIDDEN",
    "MASK",
    "Access",
    "Action",
    "Activity",
    "Audit",
    "AuditTrail",
    "Caller",
    "Cause",
    "Change",
    "Check",
    "Considered",
    "Decision",
    "Difference",
    "Enforce",
    "Examples",
    "Fault",
    "Filters",
    "Finding",
    "Forgotten",
    "Governs",
    "Health",
    "HeldOutcome",
    "InputError",
    "Integrity",
    "Items",
    "KeptDocument",
    "MemGuard",
    "MemGuardError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Overrule",
    "Passage",
    "Policy",
    "PolicyVersion",
    "Preview",
    "Purport",
    "Reading",
    "Reason",
    "ReasonCode",
    "Receipt",
    "Recent",
    "Record",
    "Reindexed",
    "Remedy",
    "Replay",
    "Report",
    "ReportedCause",
    "ReportedTurn",
    "Revision",
    "Search",
    "Sensitive",
    "Sentence",
    "Shift",
    "Signals",
    "Situation",
    "Span",
    "StandingOverrule",
    "State",
    "Stats",
    "StoreError",
    "Tally",
    "Thresholds",
    "UnderstoodRule",
    "Verdict",
    "Verification",
    "Version",
    "Wording",
    "load_policy",
]
