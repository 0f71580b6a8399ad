"""`memguard ui`: read-only pages over the audit log. docs/viewer.md is its manual."""
