"""Average ranks, their sums, and the scaling that turns correlations into dot products."""

import numpy as np
from numpy.typing import ArrayLike

from exprlake.stats.jit import leaf

_VALUES_AT_ONCE = 2**18


def average_ranks(values: ArrayLike, axis: int = -1) -> np.ndarray:
    """Ranks from 1 along an axis, ties averaged. NaN stays NaN and takes no rank.

    Float32 gives float32, whose halves are exact up to 8 million; anything else gives float64.

    >>> average_ranks([7, np.nan, 2, 7]).tolist()
    [2.5, nan, 1.0, 2.5]
    """
    moved = np.moveaxis(_as_floats(values), axis, -1)
    ranks = np.empty(moved.shape, moved.dtype)
    if ranks.size:
        rows = moved.reshape(-1, moved.shape[-1])
        out = ranks.reshape(rows.shape)
        step = max(1, _VALUES_AT_ONCE // rows.shape[1])
        for first in range(0, len(rows), step):
            part = np.array(rows[first : first + step], order="C")
            _rank_rows(part, np.argsort(part), out[first : first + step])
    return np.moveaxis(ranks, -1, axis)


def ranks_in_order(rows: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """``average_ranks`` of rows whose ``argsort`` is known."""
    rows = np.array(_as_floats(rows), order="C")
    ranks = np.empty_like(rows)
    _rank_rows(rows, orders, ranks)
    return ranks


def fractional_ranks(values: ArrayLike, axis: int = -1) -> np.ndarray:
    """Average ranks scaled from 0 for the lowest to 1 for the highest. Their mean is 0.5, as is a lone value's.

    >>> fractional_ranks([30, 10, 20]).tolist()
    [1.0, 0.0, 0.5]
    """
    ranks = average_ranks(values, axis).astype(np.float64, copy=False)
    steps = np.count_nonzero(~np.isnan(ranks), axis=axis, keepdims=True) - 1
    return np.where(steps > 0, (ranks - 1) / np.maximum(steps, 1), ranks / 2)


def mann_whitney_u(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """In how many pairs a true sample outscores a false one, ties counting half. Over all pairs, that is the AUC.

    Samples are the last axis. Either argument may have rows: several scores, or several labellings.

    >>> float(mann_whitney_u(np.array([1, 2, 3, 4]), np.array([False, True, False, True])))
    3.0
    """
    inside = labels.sum(axis=-1)
    return average_ranks(scores).astype(np.float64, copy=False) @ labels.T - inside * (inside + 1) / 2


def unit_length(values: ArrayLike, axis: int = -1) -> np.ndarray:
    """Centred and scaled to length 1 along an axis, so that dot products are Pearson correlations.

    NaN becomes 0, which fills a gap with the mean. A constant or empty line becomes all 0. Float32 stays float32.
    """
    values = _as_floats(values)
    missing = np.isnan(values)
    # Less its own minimum, a constant line is exactly zero; less its rounded mean it might not be.
    centred = values - np.fmin.reduce(values, axis=axis, keepdims=True, initial=np.inf)
    centred[missing] = 0
    counts = np.maximum(values.shape[axis] - np.count_nonzero(missing, axis=axis, keepdims=True), 1)
    centred -= (centred.sum(axis=axis, keepdims=True, dtype=np.float64) / counts).astype(values.dtype)
    centred[missing] = 0
    lengths = np.sqrt(np.square(centred).sum(axis=axis, keepdims=True, dtype=np.float64))
    centred /= np.where(lengths > 0, lengths, 1).astype(values.dtype)
    return centred


def _as_floats(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


@leaf
def _rank_rows(rows: np.ndarray, orders: np.ndarray, ranks: np.ndarray) -> None:
    count = rows.shape[1]
    for r in range(len(rows)):
        first = 0
        while first < count:
            value = rows[r, orders[r, first]]
            end = first + 1
            while end < count and rows[r, orders[r, end]] == value:
                end += 1
            for place in range(first, end):
                ranks[r, orders[r, place]] = np.nan if np.isnan(value) else (first + end + 1) / 2
            first = end
