"""Reuse across runs: a task's outcome is kept under a digest of all that it depends on."""
