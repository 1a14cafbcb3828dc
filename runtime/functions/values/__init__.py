"""Columns to Python values and back, guided by annotations."""
