"""Where a STORE's rows go: encoded by a storer, staged in private, and published whole."""
