"""Delimited text. A block is checked as a whole, and only its odd records go through Python."""
