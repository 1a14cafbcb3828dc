"""Grouping: the combiner in a mapper, and the reducer that finishes each key."""
