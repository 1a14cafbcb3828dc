"""Joins: the hash join of a reducer, and the joins that run in a mapper."""
