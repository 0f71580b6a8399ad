"""`memguard ui`: pages over the audit log, on which a named reviewer can act. docs/viewer.md is its manual."""
