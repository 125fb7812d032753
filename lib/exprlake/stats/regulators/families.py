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
from scipy.special import gammaln

from exprlake.stats.jit import leaf, trailing_zeros

MAX_NODES = 50
MAX_PARENTS = 3
WEIGHTINGS = 32
TICKS = 256


class FamilyCache(NamedTuple):
    """The data of a search, and the terms ``T(S, r)`` that have been counted so far."""

    levels_vs: np.ndarray
    arity_v: np.ndarray
    """How many levels each node has."""
    ticks_sw: np.ndarray
    """Each sample's weight in each weighting, in ticks."""
    log_gamma: np.ndarray
    """``lgamma(r + N) - lgamma(r)``, by ``r - 1`` and by ``N`` in ticks."""
    steps: np.ndarray
    """A set's place is the sum, over its nodes in order, of ``steps[how many came before, node]``."""
    known: np.ndarray
    """Whether a term has been counted, by ``r - 1`` and place."""
    terms: np.ndarray
    """The terms, by ``r - 1``, weighting and place."""
    counts: np.ndarray
    """Work space, as are the next two. Each is all zeros between calls."""
    cell_s: np.ndarray
    sums: np.ndarray


def families(levels_vs: np.ndarray, weights_ws: np.ndarray) -> FamilyCache:
    """Prepare an empty cache for ``family_score``.

    Parameters
    ----------
    levels_vs : (nodes, samples)
        Each node's level in each sample: 0, 1 and so on.
    weights_ws : (weightings, samples)
        At most ``WEIGHTINGS`` rows of weights, which are rounded to ticks.
    """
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
    max_weight = int(ticks_sw.sum(axis=0).max()) // TICKS + 1
    return FamilyCache(
        np.ascontiguousarray(levels_vs, np.uint8),
        arity_v,
        ticks_sw,
        _log_gamma(levels, max_weight),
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
def family_score(cache: FamilyCache, weighting: int, node: int, parents: int) -> float:
    """Return the K2 score of ``node`` given the bit mask ``parents``, under one of the cache's weightings."""
    joint = _term(cache, weighting, parents | (1 << node), np.int64(0))
    return joint - _term(cache, weighting, parents, cache.arity_v[node] - 1)


@leaf
def _term(cache: FamilyCache, weighting: int, nodes: int, prior: int) -> float:
    """Look up ``T(nodes, prior + 1)``, counting it first if this is its first use."""
    place = np.uint64(0)
    before = 0
    rest = nodes
    while rest:
        place += cache.steps[before, trailing_zeros(rest)]
        before += 1
        rest &= rest - 1  # drop the lowest bit
    if not cache.known[prior, place]:
        _count(cache, nodes, prior, place)
    return cache.terms[prior, weighting, place]


@leaf
def _count(cache: FamilyCache, nodes: int, prior: int, place: np.uint64) -> None:
    """Tabulate the samples by their levels of ``nodes``, and store the term under every weighting."""
    cell_s = cache.cell_s
    counts = cache.counts
    sums = cache.sums
    log_gamma = cache.log_gamma[prior]
    cells = 1
    while nodes:
        node = trailing_zeros(nodes)
        nodes &= nodes - 1
        levels_s = cache.levels_vs[node]
        for s in range(len(cell_s)):
            cell_s[s] += cells * levels_s[s]
        cells *= cache.arity_v[node]
    for s in range(len(cell_s)):
        count_w = counts[cell_s[s]]
        ticks_w = cache.ticks_sw[s]
        cell_s[s] = 0
        for w in range(len(count_w)):
            count_w[w] += ticks_w[w]
    for cell in range(cells):
        count_w = counts[cell]
        for w in range(WEIGHTINGS):
            sums[w] += log_gamma[count_w[w]]
            count_w[w] = 0
    for w in range(WEIGHTINGS):
        cache.terms[prior, w, place] = sums[w]
        sums[w] = 0
    cache.known[prior, place] = True
