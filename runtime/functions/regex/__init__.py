"""Regular expressions in Java's syntax, on Polars' engine wherever it can run them."""
