"""Which way a module goes: in one array, and between two sides of a study."""

import numpy as np
from scipy.special import bdtrc, stdtr

ONE_WAY_LEVEL = 0.1
"""Four genes that move one way, and none the other, are enough."""


def one_way(hits: np.ndarray, opposite: np.ndarray) -> np.ndarray:
    """Whether the genes that moved one way clearly outnumber those that moved the other, by the sign test.

    A set of very variable genes has more than its share of both.

    >>> one_way(np.array([4, 20, 20]), np.array([0, 5, 17])).tolist()
    [True, True, False]
    """
    # Few of the pairs of counts are distinct, and a tail is slow.
    base = int(opposite.max(initial=0)) + 1
    codes, place = np.unique(hits.astype(np.int64) * base + opposite, return_inverse=True)
    hits, opposite = np.divmod(codes, base)
    return (bdtrc(hits - 1, hits + opposite, 0.5) <= ONE_WAY_LEVEL)[place]


def welch_test(cases_ma: np.ndarray, controls_ma: np.ndarray) -> np.ndarray:
    """Welch's t-test of each row of two matrices, whose columns are arrays.

    Returns three rows: the mean of cases less that of controls, its standard error, and the two-sided p-value,
    which is NaN where nothing varies.
    """
    sides = cases_ma, controls_ma
    squares = [side.var(axis=1, ddof=1) / side.shape[1] for side in sides]
    variance = squares[0] + squares[1]
    difference = cases_ma.mean(axis=1) - controls_ma.mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        freedom = variance**2 / sum(
            square**2 / (side.shape[1] - 1) for square, side in zip(squares, sides, strict=True)
        )
        p_values = 2 * stdtr(freedom, -np.abs(difference) / np.sqrt(variance))
    return np.array([difference, np.sqrt(variance), p_values])
