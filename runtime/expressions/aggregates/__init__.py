"""Aggregates: partial, merge, finish."""
