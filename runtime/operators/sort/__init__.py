"""Sorting: the external sort, and top-N."""
