"""Avro: `reader` declares the loaders, and `container` and `schemas` also serve the storer."""
