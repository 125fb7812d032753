"""A random draw of samples, for methods whose cost outgrows what more samples would add."""

import numpy as np


def proportional_draw(
    stratum_s: np.ndarray, max_samples: int, min_per_stratum: int, generator: np.random.Generator
) -> np.ndarray:
    """Draw a stratified subsample: a minimum from each stratum, and the same share of the rest of each.

    Parameters
    ----------
    stratum_s : (samples,)
        Each sample's stratum.
    max_samples
        The most to keep in all, unless the minimums alone come to more.
    min_per_stratum
        A smaller stratum is kept whole.

    Returns
    -------
    (samples,)
        True for the samples to keep.

    Examples
    --------
    >>> kept = proportional_draw(np.repeat([0, 1, 2], [3, 105, 205]), 43, 5, np.random.default_rng(0))
    >>> int(kept[:3].sum()), int(kept[3:108].sum()), int(kept[108:].sum())
    (3, 15, 25)
    """
    _, stratum_s, sizes = np.unique(stratum_s, return_inverse=True, return_counts=True)
    minimums = np.minimum(sizes, min_per_stratum)
    spare = sizes - minimums
    room = max(max_samples - minimums.sum(), 0)
    quotas = minimums + spare * room // max(spare.sum(), 1)

    order = np.lexsort((generator.random(len(stratum_s)), stratum_s))
    starts = np.cumsum(sizes) - sizes
    place_in_stratum_s = np.argsort(order) - starts[stratum_s]
    return place_in_stratum_s < quotas[stratum_s]
