"""Which genes of a cluster move with it, and whether they still do when each is left out of the choice of arrays."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.special import bdtrc

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.modulemap.calls import MEASURED, Calls, bits_in, pack
from exprlake.stats.modulemap.screen import critical_counts, reaching
from exprlake.stats.modulemap.tails import cumulants, score_tail
from exprlake.stats.permutation import add_one_p

GENE_LEVEL = 0.01
_ONE = np.uint64(1)
_ONE_MEASURED = np.array([[0], [0], [1]], np.int32)


class Scores(NamedTuple):
    scores: np.ndarray
    p_values: np.ndarray
    """NaN for a gene that none of the significant arrays measured."""


class Judge:
    """Scores the genes of sets of up to ``largest`` genes, on the arrays where the set has p up to ``cutoff``.

    Its methods take a set's own rows of ``calls``.
    """

    def __init__(self, calls: Calls, cutoff: float, largest: int, saddlepoint: bool = True) -> None:
        changed, measured = calls.totals[:MEASURED], calls.totals[MEASURED]
        # No set is significant where no gene moves, so any chance will do there.
        chances = np.where(changed > 0, changed / np.maximum(measured, 1), 0.5)
        self._weights, self._cumulants = -np.log(chances), cumulants(chances, saddlepoint)
        self._critical = critical_counts(calls.totals, largest, cutoff)

    def consistency(self, genes: Calls) -> Scores:
        significant = self._significant(genes.totals)
        return self._scores(genes.bits, significant, significant)

    def left_out(self, genes: Calls) -> Scores:
        """Each gene on the arrays where the rest of the set is significant, which depends only on whether it moved."""
        return self._left_out(genes.bits, genes.totals)

    def validation(self, genes: Calls) -> tuple[int, float]:
        """How many genes have p under ``GENE_LEVEL`` when left out, and the binomial tail of that number."""
        return _binomial_test(self.left_out(genes).p_values)

    def validations(self, genes: Calls, sizes: Sequence[int]) -> list[tuple[int, float]]:
        """The ``validation`` of the first so many genes, for rising ``sizes``."""
        totals = genes.counts(np.array([0, *sizes]), np.arange(sizes[-1]))
        prefixes = zip(sizes, accumulate(totals), strict=True)
        return [_binomial_test(self._left_out(genes.bits[:size], own).p_values) for size, own in prefixes]

    def _left_out(self, bits: np.ndarray, totals: np.ndarray) -> Scores:
        return self._scores(bits, self._significant(totals - 1), self._significant(totals - _ONE_MEASURED))

    def _scores(self, bits: np.ndarray, if_moved: np.ndarray, if_still: np.ndarray) -> Scores:
        """Most sets are significant in few arrays, so words without one are passed over."""
        used = if_still != 0
        words = np.argwhere(used).astype(np.uint32, order="C")
        return Scores(*_score(bits, words, if_moved[used], if_still[used], self._weights, self._cumulants))

    def _significant(self, counts: np.ndarray) -> np.ndarray:
        return pack(reaching(counts[None], self._critical)[0])


def _binomial_test(p_values: np.ndarray) -> tuple[int, float]:
    passing = int(np.sum(p_values < GENE_LEVEL))
    return passing, bdtrc(passing - 1, np.count_nonzero(~np.isnan(p_values)), GENE_LEVEL) if passing else 1.0


def random_order(weights_g: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Genes drawn by weight without replacement, so that every prefix is a random set."""
    with np.errstate(divide="ignore"):
        keys = generator.standard_exponential(len(weights_g)) / weights_g
    first = np.argpartition(keys, count - 1)[:count]
    return first[np.argsort(keys[first])]


def bracket(size: int, genes: int) -> tuple[int, int]:
    """The sizes of the random sets that stand in for a set's own: the powers of two on either side."""
    return 1 << size.bit_length() - 1, min(1 << (size - 1).bit_length(), genes)


def calibrated(binomial_p: float, sizes: tuple[int, int], random_p: Mapping[int, np.ndarray]) -> float:
    """The share of random sets that do as well, at the less favourable size. It never flatters the binomial."""
    shares = (add_one_p(np.count_nonzero(random_p[size] <= binomial_p), len(random_p[size])) for size in sizes)
    return max(binomial_p, *shares)


@leaf
def _add_rows(total: np.ndarray, rows: np.ndarray, words: np.ndarray, chosen: np.ndarray, sign: float) -> None:
    for k in range(len(words)):
        d, w, word = words[k, 0], words[k, 1], chosen[k]
        while word:
            row = rows[d, 64 * w + np.int64(trailing_zeros(word))]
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
    scores, p_values = np.zeros(len(bits)), np.empty(len(bits))
    whole, own = np.zeros(rows.shape[2]), np.empty(rows.shape[2])
    present, absent = np.empty(len(words), np.uint64), np.empty(len(words), np.uint64)
    _add_rows(whole, rows, words, if_still, 1.0)
    for g in range(len(bits)):
        score, terms, lacking = 0.0, 0, 0
        for k in range(len(words)):
            d, w = words[k, 0], words[k, 1]
            hits = bits[g, d, w] & if_moved[k]
            present[k] = hits | (bits[g, MEASURED, w] & ~bits[g, d, w] & if_still[k])
            absent[k] = if_still[k] & ~present[k]
            terms, lacking = terms + bits_in(present[k]), lacking + bits_in(absent[k])
            while hits:
                score += weights[d, 64 * w + np.int64(trailing_zeros(hits))]
                hits &= hits - _ONE
        if not terms or not score:
            p_values[g] = 1.0 if terms else np.nan
            continue
        subtract = lacking < terms
        for c in range(len(own)):
            own[c] = whole[c] * subtract
        _add_rows(own, rows, words, absent if subtract else present, -1.0 if subtract else 1.0)
        scores[g], p_values[g] = score, score_tail(score, own)
    return scores, p_values
