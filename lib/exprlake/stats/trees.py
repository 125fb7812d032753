"""Average-linkage trees on correlation, in SciPy's form."""

import numpy as np
from scipy.cluster.hierarchy import cophenet, fcluster, leaves_list, linkage
from scipy.spatial.distance import squareform

from exprlake.stats.ranks import unit_length


def average_tree(similarity: np.ndarray) -> np.ndarray:
    """SciPy's linkage matrix for average linkage on 1 minus a square matrix of similarities."""
    return linkage(np.maximum(1 - squareform(similarity, checks=False), 0), "average")


def profile_tree(rows: np.ndarray) -> np.ndarray:
    """The tree of rows, by their Pearson correlation."""
    unit = unit_length(rows)
    return average_tree(unit @ unit.T)


def tree_agreement(trees: list[np.ndarray]) -> np.ndarray:
    """Trees by trees: the correlation of their cophenetic distances. NaN for trees of two leaves."""
    heights = unit_length(np.array([cophenet(tree) for tree in trees]))
    return heights @ heights.T if heights.shape[1] > 1 else np.full((len(trees), len(trees)), np.nan)


def cut_tree(tree: np.ndarray, correlation: float, smallest: int, count: int | None = None) -> np.ndarray:
    """Each leaf's cluster, numbered from 1 along the tree; 0 for one of fewer than ``smallest`` leaves.

    Branches stay together while their mean correlation reaches ``correlation``, or until there are ``count``.
    """
    branch = fcluster(tree, count, "maxclust") if count else fcluster(tree, 1 - correlation, "distance")
    sizes = np.bincount(branch)
    kept = [name for name in dict.fromkeys(branch[leaves_list(tree)]) if sizes[name] >= smallest]
    numbers = np.zeros(len(sizes), int)
    numbers[kept] = np.arange(1, len(kept) + 1)
    return numbers[branch]
