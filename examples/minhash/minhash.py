"""Finds texts that share most of their runs of three words."""

from hashlib import shake_128

import numpy as np

BANDS, ROWS = 32, 4  # Two texts with 80% in common miss each other once in twenty million times.


def _shingles(text: str) -> set[str]:
    words = text.lower().split()
    return {" ".join(words[at : at + 3]) for at in range(max(len(words) - 2, 1))}


def bands(text: str) -> list[bytes]:
    """The signature is the least value of each of many hashes. A band is a numbered piece of it."""
    hashes = b"".join(shake_128(each.encode()).digest(4 * BANDS * ROWS) for each in _shingles(text))
    signature = np.frombuffer(hashes, "<u4").reshape(-1, BANDS, ROWS).min(axis=0)
    return [bytes([number]) + band.tobytes() for number, band in enumerate(signature)]


def similarity(text: str, other: str) -> float:
    ours, theirs = _shingles(text), _shingles(other)
    return len(ours & theirs) / len(ours | theirs)
