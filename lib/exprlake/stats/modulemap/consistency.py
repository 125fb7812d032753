"""Which genes of a cluster move with it, and whether they still do when each is left out of the choice of arrays."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from exprlake.stats.modulemap.calls import MEASURED, Calls, pack
from exprlake.stats.modulemap.conditional import ConditionalNull
from exprlake.stats.modulemap.screen import critical_counts, reaching
from exprlake.stats.modulemap.tails import ArrayNull
from exprlake.stats.permutation import add_one_p

GENE_LEVEL = 0.01
_ONE_MEASURED = np.array([[0], [0], [1]], np.int32)


class GeneScores(NamedTuple):
    """How strongly each gene of a set moves with that set."""

    scores: np.ndarray
    p_values: np.ndarray
    """NaN for a gene that none of the significant arrays measured."""


class Judge:
    """Scores the genes of sets of up to ``largest`` genes, on the arrays where the set has p up to ``cutoff``.

    Its methods take a set's own rows of ``calls``. It hands the ``null`` their bits, and two masks of directions by
    words: the arrays that count for a gene which moved there, and those that count for one which did not.
    """

    def __init__(self, calls: Calls, cutoff: float, largest: int, null: ConditionalNull | ArrayNull) -> None:
        self.null = null
        self._critical = critical_counts(calls.totals, largest, cutoff)

    def consistency(self, genes: Calls) -> GeneScores:
        """Each gene on the arrays where the whole set is significant."""
        significant = self._significant(genes.totals)
        return GeneScores(*self.null.scores(genes.bits, significant, significant))

    def left_out(self, genes: Calls) -> GeneScores:
        """Each gene on the arrays where the rest of the set is significant, which depends only on whether it moved."""
        return self._left_out(genes.bits, genes.totals)

    def validations(self, genes: Calls, sizes: Sequence[int]) -> list[tuple[int, float]]:
        """The ``binomial_test`` of the first so many genes when left out, for rising ``sizes``."""
        totals = genes.counts(np.array([0, *sizes]), np.arange(sizes[-1]))
        prefixes = zip(sizes, accumulate(totals), strict=True)
        return [binomial_test(self._left_out(genes.bits[:size], own).p_values) for size, own in prefixes]

    def active_arrays(self, genes: Calls) -> int:
        """In how many arrays the set is significant, counting each direction."""
        return int(np.count_nonzero(reaching(genes.totals[None], self._critical)))

    def _left_out(self, bits: np.ndarray, totals: np.ndarray) -> GeneScores:
        if_moved = self._significant(totals - 1)
        if_still = self._significant(totals - _ONE_MEASURED)
        if isinstance(self.null, ConditionalNull):
            # A cluster of very variable genes is significant both ways in most arrays, which then tell nothing.
            # A gene that did not move this way may have moved the other; assuming so errs on the safe side.
            hits_da = totals[:MEASURED]
            opposite_da = hits_da[::-1]
            if_moved &= pack(_outnumber(hits_da - 1, opposite_da))
            if_still &= pack(_outnumber(hits_da, np.maximum(opposite_da - 1, 0)))
        return GeneScores(*self.null.scores(bits, if_moved, if_still))

    def _significant(self, counts: np.ndarray) -> np.ndarray:
        return pack(reaching(counts[None], self._critical)[0])


def _outnumber(hits: np.ndarray, opposite: np.ndarray) -> np.ndarray:
    """By more than the standard deviation of their difference."""
    lead = hits - opposite
    return (lead > 0) & (lead * lead > hits + opposite)


def binomial_test(p_values: np.ndarray) -> tuple[int, float]:
    """How many genes have p under ``GENE_LEVEL``, and the binomial tail of that number. NaN is no test."""
    passing = int(np.sum(p_values < GENE_LEVEL))
    if not passing:
        return 0, 1.0
    return passing, bdtrc(passing - 1, np.count_nonzero(~np.isnan(p_values)), GENE_LEVEL)


def random_order(weights_g: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """``count`` genes drawn by weight without replacement, so that every prefix is a random set."""
    with np.errstate(divide="ignore"):
        keys = generator.standard_exponential(len(weights_g)) / weights_g
    first = np.argpartition(keys, count - 1)[:count]
    return first[np.argsort(keys[first])]


def bracket(size: int, genes: int) -> tuple[int, int]:
    """The sizes of the random sets that stand in for a set's own: the powers of two on either side.

    >>> bracket(5, 100), bracket(70, 100)
    ((4, 8), (64, 100))
    """
    below = 2 ** (size.bit_length() - 1)
    above = 2 ** (size - 1).bit_length()
    return below, min(above, genes)


def calibrated(binomial_p: float, sizes: tuple[int, int], random_p: Mapping[int, np.ndarray]) -> float:
    """The share of random sets that do as well, at the less favourable size. It never flatters the binomial."""
    shares = (add_one_p(np.count_nonzero(random_p[size] <= binomial_p), len(random_p[size])) for size in sizes)
    return max(binomial_p, *shares)
