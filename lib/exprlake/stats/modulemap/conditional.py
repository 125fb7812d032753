"""Whether a gene moves with its cluster more often than its own habit of moving explains.

Some genes pass a twofold threshold in a third of a study's arrays, and others in none. So the test is conditional on
how often the gene moves in each study, as Cochran, Mantel and Haenszel's is, and asks only in which arrays it does.
"""

from itertools import pairwise

import numpy as np
from scipy.special import gammaincc, ndtr

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.modulemap.calls import MEASURED, Calls, bits_in, lowest_bit

_ONE = np.uint64(1)
_MIN_SKEWNESS = 0.01


class ConditionalNull:
    """Places a gene's moves at random within each study, more often in the arrays where more genes move.

    Parameters
    ----------
    calls
        Of all genes.
    starts
        The first array of each study, and then the number of arrays.
    """

    def __init__(self, calls: Calls, starts: np.ndarray) -> None:
        shares_da = calls.totals[:MEASURED] / np.maximum(calls.totals[MEASURED], 1)
        sizes = np.diff(starts)
        typical_da = np.repeat(np.add.reduceat(shares_da, starts[:-1], axis=1) / sizes, sizes, axis=1)
        self._propensity_da = np.divide(shares_da, typical_da, out=np.ones_like(shares_da), where=typical_da > 0)

        # A piece is the part of one word that belongs to one study.
        edges = np.union1d(starts, np.arange(0, calls.arrays, 64))
        masks = [((1 << stop - start) - 1) << start % 64 for start, stop in pairwise(edges.tolist())]
        self._masks = np.array(masks, np.uint64)
        self._words = (edges[:-1] // 64).astype(np.uint32)
        self._first_pieces = np.searchsorted(edges, starts).astype(np.uint32)

    def scores(self, bits: np.ndarray, if_moved: np.ndarray, if_still: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's z-score and p-value. See ``Judge`` for the arguments."""
        pieces = self._first_pieces, self._words, self._masks
        hits, expected, variance, third, terms = _cumulants(bits, if_moved, if_still, *pieces, self._propensity_da).T
        varies = variance > 1e-12
        z_scores = np.zeros(len(bits))
        z_scores[varies] = (hits - expected)[varies] / np.sqrt(variance[varies])
        p_values = np.where(terms > 0, 1.0, np.nan)
        above = z_scores > 0
        p_values[above] = count_tail(hits[above], expected[above], variance[above], third[above])
        return z_scores, p_values


def count_tail(count: np.ndarray, mean: np.ndarray, variance: np.ndarray, third: np.ndarray) -> np.ndarray:
    """P(X >= count) for a whole number with these first three cumulants, by the gamma distribution that has them.

    A count of rare events has a far heavier tail than the normal, which is used only where there is no skew.

    >>> count_tail(*np.array([[5.0], [1.0], [1.0], [1.0]])).round(3)  # Poisson's tail is 0.004
    array([0.005])
    """
    z_scores = (count - 0.5 - mean) / np.sqrt(variance)
    skewness = third / variance**1.5
    skewed = skewness > _MIN_SKEWNESS
    shape = 4 / skewness[skewed] ** 2
    tails = ndtr(-z_scores)
    tails[skewed] = gammaincc(shape, np.maximum(shape + z_scores[skewed] * np.sqrt(shape), 0))
    return tails


@leaf
def _mean_propensity(chosen: np.ndarray, words: np.ndarray, masks: np.ndarray, propensity_a: np.ndarray) -> float:
    """Over the chosen arrays of some pieces, and at least 1; or -1 if there are none."""
    total = 0.0
    count = 0
    for piece in range(len(words)):
        word = chosen[words[piece]] & masks[piece]
        while word:
            total += propensity_a[64 * words[piece] + lowest_bit(word)]
            count += 1
            word &= word - _ONE
    # Arrays may be quiet only because whole programmes move in the others, which leaves an unrelated gene as it was.
    return max(total / count, 1.0) if count else -1.0


@leaf
def _add_hypergeometric(sums: np.ndarray, arrays: int, moved: int, chosen: int, propensity: float) -> None:
    """Add the cumulants of how many of a gene's moves fall in the chosen arrays."""
    even_share = chosen / arrays
    # A single move falls among them by their propensity. The more arrays move, the less room that has to matter.
    crowding = (moved - 1) / (arrays - 1)
    share = min(propensity * even_share, 1.0) * (1 - crowding) + even_share * crowding
    variance = moved * share * (1 - share) * (1 - crowding)
    sums[1] += moved * share
    sums[2] += variance
    sums[3] += variance * (1 - 2 * share) * (arrays - 2 * moved) / max(arrays - 2, 1)


@kernel
def _cumulants(
    bits: np.ndarray,
    if_moved: np.ndarray,
    if_still: np.ndarray,
    first_pieces: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
    propensity_da: np.ndarray,
) -> np.ndarray:
    """Genes by five: the hits, their mean, variance and third cumulant under the null, and the arrays that count."""
    studies = len(first_pieces) - 1
    propensity = np.empty((studies, 2))
    for each in range(studies):
        own = slice(first_pieces[each], first_pieces[each + 1])
        for d in range(2):
            propensity[each, d] = _mean_propensity(if_still[d], words[own], masks[own], propensity_da[d])
    active = np.flatnonzero((propensity[:, 0] >= 0) | (propensity[:, 1] >= 0))

    sums = np.zeros((len(bits), 5))
    for g in range(len(bits)):
        for study in active:
            arrays = 0
            for piece in range(first_pieces[study], first_pieces[study + 1]):
                arrays += bits_in(bits[g, MEASURED, words[piece]] & masks[piece])
            if arrays < 2:
                continue
            covariance = 1 / (arrays * arrays * (arrays - 1.0))
            for d in range(2):
                if propensity[study, d] < 0:
                    covariance = 0.0
                    continue
                moved = hits = chosen = 0
                for piece in range(first_pieces[study], first_pieces[study + 1]):
                    w = words[piece]
                    moves = bits[g, d, w] & masks[piece]
                    moved += bits_in(moves)
                    hits += bits_in(moves & if_moved[d, w])
                    chosen += bits_in(bits[g, MEASURED, w] & masks[piece] & ~moves & if_still[d, w])
                chosen += hits
                covariance *= moved * chosen
                sums[g, 4] += chosen
                if moved and 0 < chosen < arrays:
                    sums[g, 0] += hits
                    _add_hypergeometric(sums[g], arrays, moved, chosen, propensity[study, d])
            # Being induced in the cluster's induced arrays leaves more room to be repressed in its repressed ones.
            sums[g, 2] += 2 * covariance
    return sums
