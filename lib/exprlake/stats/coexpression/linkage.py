"""The distances between edges' profiles, and their tree by complete linkage."""

import numpy as np
from numpy import float32

from exprlake.stats.jit import leaf

FARTHEST = 2.0
"""The distance of two edges that share no dataset, which is the most that two profiles can differ."""
_EDGES_IN_CACHE = 256


def profile_distances(profiles_ed: np.ndarray) -> np.ndarray:
    """Edges by edges: the root mean squared difference over the datasets that are valid for both."""
    profiles_ed = np.ascontiguousarray(profiles_ed, float32)
    distances = np.empty((len(profiles_ed), len(profiles_ed)), float32)
    for first in range(0, len(profiles_ed), _EDGES_IN_CACHE):
        some_dk = profiles_ed[first : first + _EDGES_IN_CACHE].T.copy()
        _fill_distances(profiles_ed, some_dk, first, *np.empty((2, some_dk.shape[1]), float32), distances)
    return distances


def complete_linkage(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each merge's two children, numbered as in SciPy's linkages, and its height. It overwrites ``distances``.

    It follows chains of nearest neighbours. A row learns of past merges only when it is next read, so no step walks
    down a column, which is what takes SciPy most of its time.
    """
    leaves = len(distances)
    np.fill_diagonal(distances, np.inf)
    heights = np.empty(max(leaves - 1, 0))
    merged = np.empty((len(heights), 2), np.uint32)
    children = np.empty(merged.shape, int)
    node_of = list(range(leaves))
    known = [0] * leaves  # how many merges each row has learnt of
    lowest = 0
    chain: list[int] = []

    def row(item: int, merges: int) -> np.ndarray:
        _catch_up(distances[item], merged[known[item] : merges])
        known[item] = merges
        return distances[item]

    for merges in range(leaves - 1):
        while node_of[lowest] < 0:
            lowest += 1
        chain = chain or [lowest]
        while True:
            own = row(chain[-1], merges)
            nearest = int(own.argmin())
            if len(chain) > 1 and own[chain[-2]] == own[nearest]:
                break
            chain.append(nearest)
        gone, stays = sorted([chain.pop(), chain.pop()])
        merged[merges] = gone, stays
        children[merges] = node_of[gone], node_of[stays]
        heights[merges] = own[nearest]
        node_of[gone] = -1
        node_of[stays] = leaves + merges
        np.maximum(row(gone, merges), row(stays, merges), out=distances[stays])

    order = np.argsort(heights, kind="stable")
    renumbered = np.append(np.arange(leaves), leaves + np.argsort(order))
    return np.sort(renumbered[children[order]]), heights[order]


@leaf
def _catch_up(row: np.ndarray, merged: np.ndarray) -> None:
    for m in range(len(merged)):
        gone, stays = merged[m, 0], merged[m, 1]
        row[stays] = max(row[stays], row[gone])
        row[gone] = np.inf


@leaf
def _fill_distances(
    profiles_ed: np.ndarray, some_dk: np.ndarray, first: int, squares: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> None:
    """Between the edges from ``first`` on, and themselves and all before them."""
    for e in range(first + len(squares)):
        squares[:] = 0
        counts[:] = 0
        for d in range(len(some_dk)):
            own = profiles_ed[e, d]
            for k in range(0 if np.isnan(own) else len(squares)):
                difference = some_dk[d, k] - own
                squares[k] += float32(0) if np.isnan(difference) else difference * difference
                counts[k] += float32(0) if np.isnan(difference) else float32(1)
        for k in range(len(squares)):
            squares[k] = np.sqrt(squares[k] / counts[k]) if counts[k] else float32(FARTHEST)
        for k in range(len(squares)):
            out[e, first + k] = out[first + k, e] = squares[k]
