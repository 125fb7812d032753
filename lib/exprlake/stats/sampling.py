"""A random draw of samples, for methods whose cost outgrows what more samples would add."""

import numpy as np


def proportional_draw(stratum_s: np.ndarray, most: int, least: int, generator: np.random.Generator) -> np.ndarray:
    """Which samples to keep: ``least`` of each stratum, and the same share of the rest of each, up to ``most``.

    >>> kept = proportional_draw(np.repeat([0, 1, 2], [3, 105, 205]), 43, 5, np.random.default_rng(0))
    >>> int(kept[:3].sum()), int(kept[3:108].sum()), int(kept[108:].sum())
    (3, 15, 25)
    """
    _, stratum_s, sizes = np.unique(stratum_s, return_inverse=True, return_counts=True)
    floors = np.minimum(sizes, least)
    quotas = floors + (sizes - floors) * max(most - floors.sum(), 0) // max((sizes - floors).sum(), 1)
    places = np.argsort(np.lexsort((generator.random(len(stratum_s)), stratum_s)))
    return places - (np.cumsum(sizes) - sizes)[stratum_s] < quotas[stratum_s]
