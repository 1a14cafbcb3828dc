"""Parquet: `reader` declares the loaders, and `footer` also serves the storer."""
