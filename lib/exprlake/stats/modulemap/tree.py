"""Clusters of sets that are induced and repressed in the same arrays."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.stats.jit import kernel

_FLAT = 1e-12


class Tree(NamedTuple):
    """Leaves are numbered first, then inner nodes in the order of merging, as in SciPy's linkages."""

    children: np.ndarray
    correlations: np.ndarray
    """For each inner node, the correlation of its two children."""


def set_vectors(pairs: pd.DataFrame, sets: int, arrays: int) -> sparse.csr_array:
    """The share of a set's genes induced where that is significant, minus the share repressed where that is."""
    shares = pairs["hits"].to_numpy() / pairs["size"].to_numpy() * (1 - 2 * pairs["direction"].to_numpy())
    return sparse.csr_array((shares, (pairs["set"].to_numpy(), pairs["array"].to_numpy())), (sets, arrays))


def merge_sets(vectors_sa: sparse.csr_array) -> Tree:
    """Merge bottom-up by Pearson correlation, a node's vector being the mean of its leaves' (centroid linkage)."""
    sets, arrays = vectors_sa.shape
    gram = np.zeros((sets, sets))  # NumPy asks for huge pages, which make walks down its columns far quicker
    _fill_gram(*_parts(vectors_sa), *_parts(vectors_sa.tocsc()), vectors_sa.sum(axis=1) / np.sqrt(arrays), gram)
    return Tree(*_agglomerate(gram))


def clusters_of(tree: Tree, gap: float = 0.05) -> list[tuple[np.ndarray, float]]:
    """Find the nodes whose correlation differs from their parent's by over ``gap``. Clusters may nest.

    A node's correlation is that of its two children. The root is a cluster if its own is over ``gap``.

    Returns
    -------
    Each cluster's leaves, in order, and its correlation.
    """
    leaves = len(tree.children) + 1
    parent_correlations = np.full(2 * leaves - 1, tree.correlations[-1:].min(initial=0))
    parent_correlations[tree.children] = tree.correlations[:, None]
    below: dict[int, np.ndarray] = {}
    clusters = []
    merges = zip(tree.children.tolist(), tree.correlations, strict=True)
    for node, (children, correlation) in enumerate(merges, start=leaves):
        below[node] = np.concatenate([below.pop(child, [child]) for child in children])
        if abs(correlation - parent_correlations[node]) > gap:
            clusters.append((np.sort(below[node]), float(correlation)))
    return clusters


def _parts(matrix: sparse.csr_array | sparse.csc_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


@kernel
def _fill_gram(
    row_starts: np.ndarray,
    arrays: np.ndarray,
    row_values: np.ndarray,
    column_starts: np.ndarray,
    sets: np.ndarray,
    column_values: np.ndarray,
    scaled_sums: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Products of the centred vectors, from the entries that are not zero: by set, and by array in order of set."""
    passed = column_starts.copy()
    for i in range(len(gram)):
        row = gram[i]
        for entry in range(row_starts[i], row_starts[i + 1]):
            a = arrays[entry]
            value = row_values[entry]
            for other in range(np.uint64(passed[a]), np.uint64(column_starts[a + 1])):
                row[sets[other]] += value * column_values[other]
            passed[a] += 1
        for j in range(i, len(gram)):
            gram[j, i] = row[j] = row[j] - scaled_sums[i] * scaled_sums[j]


@kernel
def _inverse_length(square: float) -> float:
    """A constant vector correlates with nothing."""
    return 1 / np.sqrt(square) if square > _FLAT else 0.0


@kernel
def _agglomerate(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A node's row holds products with the sum of its leaves, which correlates as their mean does.

    ``best`` bounds a node's highest correlation from above. A row is searched only when its bound leads.
    """
    count = len(gram)
    children = np.empty((count - 1, 2), np.int64)
    correlations = np.empty(count - 1)
    node = np.arange(count)
    alive = np.arange(count)
    partner = np.full(count, -1)
    best = np.full(count, np.inf)
    scale = np.empty(count)
    for i in range(count):
        scale[i] = _inverse_length(gram[i, i])

    merges = 0
    while merges < count - 1:
        living = alive[: count - merges]
        i = living[0]
        for k in living:
            if best[k] > best[i]:
                i = k
        j = partner[i]
        if j < 0:
            best[i] = -np.inf
            for k in living:
                correlation = gram[i, k] * (scale[i] * scale[k])
                if correlation > best[i] and k != i:
                    best[i] = correlation
                    partner[i] = k
            continue

        children[merges, 0] = node[i]
        children[merges, 1] = node[j]
        correlations[merges] = best[i]
        square = gram[i, i] + 2 * gram[i, j] + gram[j, j]
        node[i] = count + merges
        scale[i] = _inverse_length(square)
        kept = 0
        for k in living:
            if k != j:
                gram[k, i] = gram[i, k] = gram[i, k] + gram[j, k]
                correlation = gram[i, k] * (scale[i] * scale[k])
                if correlation > best[k]:
                    best[k] = correlation
                    partner[k] = i
                elif partner[k] == i or partner[k] == j:
                    partner[k] = -1
                alive[kept] = k
                kept += 1
        gram[i, i] = square
        best[i] = np.inf
        partner[i] = -1
        merges += 1
    return children, correlations
