"""Hypergeometric tails, summed by recurrence: exact far into the tail, and many times quicker than SciPy."""

import math

import numpy as np
from numpy.typing import ArrayLike

from exprlake.stats.jit import kernel


def at_least(hits: ArrayLike, universe: ArrayLike, marked: ArrayLike, drawn: ArrayLike) -> np.ndarray:
    """P(X >= hits) when ``drawn`` items come from ``universe``, of which ``marked`` count. Broadcasts.

    >>> round(float(at_least(2, universe=10, marked=2, drawn=2)), 4)
    0.0222
    """
    arrays = np.broadcast_arrays(hits, universe, marked, drawn)
    return _upper_tails(*(np.array(x, dtype=np.int64).ravel() for x in arrays)).reshape(arrays[0].shape)


def at_most(hits: ArrayLike, universe: ArrayLike, marked: ArrayLike, drawn: ArrayLike) -> np.ndarray:
    """P(X <= hits), which is the upper tail of the unmarked items."""
    return at_least(np.subtract(drawn, hits), universe, np.subtract(universe, marked), drawn)


@kernel
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@kernel
def _tail_past_mean(hits: int, universe: int, marked: int, drawn: int) -> float:
    if hits > min(marked, drawn):
        return 0.0
    rest = universe - marked
    log_first = _log_choose(marked, hits) + _log_choose(rest, drawn - hits) - _log_choose(universe, drawn)
    term = total = 1.0
    while term > 1e-17 * total:
        term *= (marked - hits) / (hits + 1) * (drawn - hits) / (rest - drawn + hits + 1)
        total += term
        hits += 1
    return math.exp(log_first + math.log(total))


@kernel
def upper_tail(hits: int, universe: int, marked: int, drawn: int) -> float:
    """``at_least`` for one case, callable from other kernels."""
    if hits <= max(0, drawn + marked - universe):
        return 1.0
    if hits * universe > marked * drawn:
        return _tail_past_mean(hits, universe, marked, drawn)
    return 1.0 - _tail_past_mean(drawn - hits + 1, universe, universe - marked, drawn)


@kernel
def _upper_tails(hits: np.ndarray, universe: np.ndarray, marked: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    tails = np.empty(len(hits))
    for i in range(len(hits)):
        tails[i] = upper_tail(hits[i], universe[i], marked[i], drawn[i])
    return tails
