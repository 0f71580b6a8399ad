"""English wording that tells of change."""
