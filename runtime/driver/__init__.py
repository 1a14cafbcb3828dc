"""A run from start to end: its options, folder, settings, main loop and resumption."""
