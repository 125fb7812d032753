"""Gene communities of a weighted graph, and how well they survive a change of the weights.

The objective is the constant Potts model (Traag et al. 2011): the sum, over all pairs of genes in one community, of
their weight less ``resolution``. Unlike modularity it is local, so a community does not depend on the rest of the
graph. It is maximised by Louvain's two steps, in a fixed order.
"""

import numpy as np
from scipy import sparse

from exprlake.stats.jit import kernel

MAX_SWEEPS = 100


def find_communities(
    a_e: np.ndarray, b_e: np.ndarray, weight_e: np.ndarray, genes: int, resolution: float, min_genes: int = 2
) -> np.ndarray:
    """Group genes so that each one's mean weight to the others of its group exceeds ``resolution``.

    Parameters
    ----------
    a_e, b_e
        The two genes of each pair, from 0 to ``genes - 1``. A pair is listed once, and one that is not weighs 0.
    weight_e
        Each pair's weight. NaN and negative weights count as 0.
    min_genes
        Smaller communities are dissolved.

    Returns
    -------
    Each gene's community, numbered from 0 with the largest first, or -1.

    >>> a_e, b_e = np.array([[0, 0, 1, 2, 3], [1, 2, 2, 3, 4]])
    >>> find_communities(a_e, b_e, np.array([0.6, 0.6, 0.6, 0.3, 0.7]), genes=6, resolution=0.25).tolist()
    [0, 0, 0, 1, 1, -1]
    """
    positive = weight_e > 0
    upper = sparse.csr_array((weight_e[positive].astype(float), (a_e[positive], b_e[positive])), (genes, genes))
    graph = upper + upper.T

    label_g = np.arange(genes)
    while True:
        label_g = _improve(graph, np.ones(genes), label_g, resolution)
        sizes_k = np.bincount(label_g)
        members_gk = sparse.csr_array((np.ones(genes), (np.arange(genes), label_g)))
        coarse = sparse.csr_array(members_gk.T @ graph @ members_gk)
        merged_k = _improve(coarse, sizes_k.astype(float), np.arange(len(sizes_k)), resolution)
        if merged_k.max() + 1 == len(sizes_k):
            break
        label_g = merged_k[label_g]

    number_k = np.argsort(np.argsort(-sizes_k, kind="stable"))
    return np.where(sizes_k[label_g] >= min_genes, number_k[label_g], -1)


def best_overlaps(label_g: np.ndarray, other_g: np.ndarray) -> np.ndarray:
    """For each community of ``label_g``, its greatest Jaccard index with one of ``other_g``. -1 means none.

    >>> best_overlaps(np.array([0, 0, 0, 1, 1]), np.array([0, 0, 0, 0, -1])).tolist()
    [0.75, 0.2]
    """
    sizes_k = np.bincount(label_g[label_g >= 0])
    other_sizes = np.bincount(other_g[other_g >= 0])
    in_both = (label_g >= 0) & (other_g >= 0)
    (own, other), shared = np.unique([label_g[in_both], other_g[in_both]], axis=1, return_counts=True)
    best_k = np.zeros(len(sizes_k))
    np.maximum.at(best_k, own, shared / (sizes_k[own] + other_sizes[other] - shared))
    return best_k


def _improve(graph: sparse.csr_array, sizes: np.ndarray, labels: np.ndarray, resolution: float) -> np.ndarray:
    """The labels after local moves, renumbered from 0. The most connected nodes move first."""
    order = np.argsort(-graph.sum(axis=1), kind="stable")
    labels = labels.astype(np.int64)
    _move_nodes(graph.indptr.astype(int), graph.indices.astype(int), graph.data, sizes, order, labels, resolution)
    return np.unique(labels, return_inverse=True)[1]


@kernel
def _move_nodes(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    resolution: float,
) -> None:
    """Move each node to the community where it adds most, or to one of its own, until none moves."""
    nodes = len(labels)
    totals = np.zeros(2 * nodes)  # the upper half is for nodes that leave to stand alone
    links = np.zeros(2 * nodes)
    for node in range(nodes):
        totals[labels[node]] += sizes[node]

    for _ in range(MAX_SWEEPS):
        moved = False
        for node in order:
            for place in range(starts[node], starts[node + 1]):
                if neighbours[place] != node:
                    links[labels[neighbours[place]]] += weights[place]
            own = labels[node]
            totals[own] -= sizes[node]
            cost = resolution * sizes[node]
            best = own
            best_gain = links[own] - cost * totals[own]
            if best_gain < 0 and totals[nodes + node] == 0:
                best = nodes + node
                best_gain = 0.0
            for place in range(starts[node], starts[node + 1]):
                label = labels[neighbours[place]]
                gain = links[label] - cost * totals[label]
                if gain > best_gain + 1e-9:
                    best = label
                    best_gain = gain
                links[label] = 0
            totals[best] += sizes[node]
            labels[node] = best
            moved = moved or best != own
        if not moved:
            return
