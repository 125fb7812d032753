"""The paper's test of a gene, by which every gene is as likely as any other to move in an array.

A gene's score is a sum of terms ``-log p``, each of which occurs independently with probability ``p``.

A term's cumulant function ``K`` is tabulated at fixed tilts. Any gene's is then a sum of rows, and its saddlepoint
is interpolated between two tilts, with no search and no exponential per term.
"""

import math

import numpy as np

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.modulemap.calls import MEASURED, Calls, bits_in, lowest_bit

TILTS = np.array([*np.arange(16) / 10, 1.7, 2.0, 2.4, 3.0, 4.0, 6.0, 9.0, 14.0])
_NEAR_THE_MEAN = 0.2
_ONE = np.uint64(1)


class ArrayNull:
    """A gene moves in an array with the chance that any gene does. The ``tail`` is `saddlepoint` or `normal`."""

    def __init__(self, calls: Calls, tail: str) -> None:
        changed_da = calls.totals[:MEASURED]
        # No set is significant where no gene moves, so any chance will do there.
        chances_da = np.where(changed_da > 0, changed_da / np.maximum(calls.totals[MEASURED], 1), 0.5)
        self._weights = -np.log(chances_da)
        self._cumulants = cumulants(chances_da, tail == "saddlepoint")

    def scores(self, bits: np.ndarray, if_moved: np.ndarray, if_still: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's score and p-value. See ``Judge`` for the arguments."""
        # Most sets are significant in few arrays, so words without one are passed over.
        used = if_still != 0
        words = np.argwhere(used).astype(np.uint32, order="C")
        return _score(bits, words, if_moved[used], if_still[used], self._weights, self._cumulants)


def cumulants(chances: np.ndarray, saddlepoint: bool = True) -> np.ndarray:
    """Tabulate the cumulant generating function ``K`` of terms that are ``-log p`` with chance ``p``, and otherwise 0.

    Parameters
    ----------
    chances
        Each term's ``p``, in any shape.
    saddlepoint
        Whether to use all of ``TILTS``. The normal tail needs only the first, which is 0.

    Returns
    -------
    (*chances.shape, 3 * tilts)
        ``K``, ``K'`` and ``K''`` at each tilt in turn.
    """
    p = chances[..., None]
    weight = -np.log(p)
    occurring = p * np.exp(weight * (TILTS if saddlepoint else TILTS[:1]))
    total = 1 - p + occurring
    parts = np.log(total), weight * occurring / total, weight**2 * occurring * (1 - p) / total**2
    return np.stack(parts, axis=-1).reshape(*chances.shape, -1)


@kernel
def _normal_tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


@kernel
def _cubic(t: float, start: float, end: float, start_slope: float, end_slope: float) -> float:
    """Hermite's interpolation, for ``t`` from 0 to 1."""
    rise = end - start
    return start + t * rise + t * (1 - t) * ((1 - t) * (start_slope - rise) - t * (end_slope - rise))


@kernel
def score_tail(score: float, summed: np.ndarray) -> float:
    """P(S >= score), from the sum of its terms' rows of ``cumulants``."""
    z = (score - summed[1]) / math.sqrt(summed[2])
    if len(summed) == 3:
        return _normal_tail(z)
    # The terms that made this score occur together with exactly this probability.
    floor = math.exp(-score)
    if z < _NEAR_THE_MEAN:
        return max(_normal_tail(z), floor)
    if score >= summed[-2] * (1 - 1e-9):
        return max(math.exp(summed[-3] - TILTS[-1] * score), floor)

    j = 0
    while summed[3 * j + 4] <= score:
        j += 1
    low, high = TILTS[j], TILTS[j + 1]
    k_low, k_high = summed[3 * j], summed[3 * j + 3]
    score_low, score_high = summed[3 * j + 1], summed[3 * j + 4]
    spread_low, spread_high = summed[3 * j + 2], max(summed[3 * j + 5], 1e-300)
    width = score_high - score_low
    t = (score - score_low) / width
    rate = _cubic(t, low * score_low - k_low, high * score_high - k_high, width * low, width * high)
    steepest = 3 * (high - low)  # keeps the cubic monotonic
    tilt = _cubic(t, low, high, min(width / spread_low, steepest), min(width / spread_high, steepest))
    spread = spread_low * (spread_high / spread_low) ** ((tilt - low) / (high - low))
    root = math.sqrt(2 * rate)
    # Barndorff-Nielsen's formula. It fails near the highest score, where Chernoff's bound is tight.
    tail = _normal_tail(root + math.log(tilt * math.sqrt(spread) / root) / root)
    return max(min(tail, math.exp(-rate)), floor)


@leaf
def _add_rows(total: np.ndarray, rows: np.ndarray, words: np.ndarray, chosen: np.ndarray, sign: float) -> None:
    for k in range(len(words)):
        d, w = words[k, 0], words[k, 1]
        word = chosen[k]
        while word:
            row = rows[d, 64 * w + lowest_bit(word)]
            for c in range(len(total)):
                total[c] += sign * row[c]
            word &= word - _ONE


@kernel
def _score(
    bits: np.ndarray,
    words: np.ndarray,
    if_moved: np.ndarray,
    if_still: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A gene's terms are the arrays of ``if_moved`` where it moved, and those of ``if_still`` where it did not.

    Both give only the listed ``words``, each a direction and a place. The first are among the second, so a gene's
    cumulants are those of all ``if_still`` less the few that it lacks.
    """
    scores = np.zeros(len(bits))
    p_values = np.empty(len(bits))
    whole = np.zeros(rows.shape[2])
    own = np.empty(rows.shape[2])
    present = np.empty(len(words), np.uint64)
    absent = np.empty(len(words), np.uint64)
    _add_rows(whole, rows, words, if_still, 1.0)
    for g in range(len(bits)):
        score = 0.0
        terms = lacking = 0
        for k in range(len(words)):
            d, w = words[k, 0], words[k, 1]
            hits = bits[g, d, w] & if_moved[k]
            present[k] = hits | (bits[g, MEASURED, w] & ~bits[g, d, w] & if_still[k])
            absent[k] = if_still[k] & ~present[k]
            terms += bits_in(present[k])
            lacking += bits_in(absent[k])
            while hits:
                score += weights[d, 64 * w + lowest_bit(hits)]
                hits &= hits - _ONE
        if not terms or not score:
            p_values[g] = 1.0 if terms else np.nan
            continue
        subtract = lacking < terms
        for c in range(len(own)):
            own[c] = whole[c] if subtract else 0.0
        _add_rows(own, rows, words, absent if subtract else present, -1.0 if subtract else 1.0)
        scores[g] = score
        p_values[g] = score_tail(score, own)
    return scores, p_values
