"""The Dirichlet score of a node given its parents, under many weightings of the samples at once.

The score is ``T(parents and node, 1) - T(parents, r)`` for a node of ``r`` levels, where ``T(S, r)`` sums
``lgamma(r + N) - lgamma(r)`` over the cells of the table of ``S``. That is K2, or DPSM with lambda = 1. One set serves
several families, and searches under different weights ask for the same sets, so each is counted once for all.
Weights are whole numbers of ticks, which makes ``lgamma`` a look-up. A set of nodes is a bit mask.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.special import gammaln

from exprlake.stats.jit import leaf

MAX_NODES, MAX_PARENTS = 50, 3
WEIGHTINGS = 32
TICKS = 256


class Families(NamedTuple):
    levels_vs: np.ndarray
    arity_v: np.ndarray
    ticks_sw: np.ndarray
    log_gamma: np.ndarray
    """By ``r - 1`` and ticks."""
    steps: np.ndarray
    """A set's place is the sum, over its nodes in order, of ``steps[how many came before, node]``."""
    known: np.ndarray
    terms: np.ndarray
    """By ``r - 1``, weighting and place."""
    counts: np.ndarray
    cell_s: np.ndarray
    sums: np.ndarray


def families(levels_vs: np.ndarray, weights_ws: np.ndarray) -> Families:
    """For nodes with levels 0, 1, ..., and up to ``WEIGHTINGS`` rows of weights, which are rounded to ticks."""
    nodes, samples = levels_vs.shape
    if nodes > MAX_NODES:
        raise ValueError(f"A network can have {MAX_NODES} nodes, not {nodes}.")
    arity_v = levels_vs.max(axis=1).astype(np.int64) + 1
    ticks_sw = np.zeros((samples, WEIGHTINGS), np.uint32)
    ticks_sw[:, : len(weights_ws)] = np.rint(weights_ws.T * TICKS)
    levels = int(arity_v.max())
    sizes = range(MAX_PARENTS + 1)
    steps = np.array([[math.comb(nodes, k) + math.comb(v, k + 1) for v in range(nodes)] for k in sizes], np.uint64)
    places = sum(math.comb(nodes, k) for k in range(MAX_PARENTS + 2))
    return Families(
        np.ascontiguousarray(levels_vs, np.uint8),
        arity_v,
        ticks_sw,
        _log_gamma(levels, int(ticks_sw.sum(axis=0).max()) // TICKS + 1),
        steps,
        known=np.zeros((levels, places), bool),
        terms=np.empty((levels, WEIGHTINGS, places)),
        counts=np.zeros((levels ** (MAX_PARENTS + 1), WEIGHTINGS), np.uint32),
        cell_s=np.zeros(samples, np.uint32),
        sums=np.zeros(WEIGHTINGS),
    )


@lru_cache(4)
def _log_gamma(levels: int, weight: int) -> np.ndarray:
    prior = np.arange(1, levels + 1)[:, None]
    return gammaln(prior + np.arange(weight * TICKS) / TICKS) - gammaln(prior)


@leaf
def family_score(cache: Families, weighting: int, node: int, parents: int) -> float:
    joint = _term(cache, weighting, parents | 1 << node, np.int64(0))
    return joint - _term(cache, weighting, parents, cache.arity_v[node] - 1)


@leaf
def _term(cache: Families, weighting: int, nodes: int, prior: int) -> float:
    place, before, rest = np.uint64(0), 0, nodes
    while rest:
        place += cache.steps[before, trailing_zeros(rest)]
        before, rest = before + 1, rest & rest - 1
    if not cache.known[prior, place]:
        _count(cache, nodes, prior, place)
    return cache.terms[prior, weighting, place]


@leaf
def _count(cache: Families, nodes: int, prior: int, place: np.uint64) -> None:
    cell_s, counts, sums, log_gamma, cells = cache.cell_s, cache.counts, cache.sums, cache.log_gamma[prior], 1
    while nodes:
        node, nodes = trailing_zeros(nodes), nodes & nodes - 1
        levels_s = cache.levels_vs[node]
        for s in range(len(cell_s)):
            cell_s[s] += cells * levels_s[s]
        cells *= cache.arity_v[node]
    for s in range(len(cell_s)):
        count_w, ticks_w, cell_s[s] = counts[cell_s[s]], cache.ticks_sw[s], 0
        for w in range(len(count_w)):
            count_w[w] += ticks_w[w]
    for cell in range(cells):
        count_w = counts[cell]
        for w in range(WEIGHTINGS):
            sums[w] += log_gamma[count_w[w]]
            count_w[w] = 0
    for w in range(WEIGHTINGS):
        cache.terms[prior, w, place], sums[w] = sums[w], 0
    cache.known[prior, place] = True
