"""Seeded random streams that depend on what is drawn, never on where or in which order."""

import hashlib

import numpy as np


def stream(seed: int, *keys: int | str) -> np.random.Generator:
    """Return the random generator for one purpose. The same seed and keys give the same draws in any process.

    >>> first, again = stream(0, "bootstrap", "GSE1561", 7), stream(0, "bootstrap", "GSE1561", 7)
    >>> first.random() == again.random()
    True
    """
    digest = hashlib.sha256(repr((int(seed), *map(str, keys))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))
