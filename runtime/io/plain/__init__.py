"""Formats without fields: lines of text, whole files and records of a fixed size."""
