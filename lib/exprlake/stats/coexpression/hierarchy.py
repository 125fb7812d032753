"""Second-order clustering of edges by their profiles, and the connected components along its tree."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.coexpression.linkage import complete_linkage, profile_distances
from exprlake.stats.jit import kernel
from exprlake.stats.kmeans import kmeans


class Hierarchy(NamedTuple):
    """The distinct components, children before parents. The first are the single edges, in their order."""

    sizes: np.ndarray
    diameters: np.ndarray
    parents: np.ndarray
    """The next larger component that holds this one, or -1."""
    clusters: np.ndarray
    """The tree node that is its second-order cluster."""


def split(profiles_ed: np.ndarray, most: int, generator: np.random.Generator) -> list[np.ndarray]:
    """The rows in parts of at most ``most``, by k-means. For this step only, a gap takes its edge's mean."""
    if len(profiles_ed) <= most:
        return [np.arange(len(profiles_ed))]
    filled_ed = np.where(np.isnan(profiles_ed), np.nanmean(profiles_ed, axis=1, keepdims=True), profiles_ed)
    labels = kmeans(filled_ed, -(-len(filled_ed) // most), generator, tolerance=0.01).labels
    parts = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(parts) == 1:  # all profiles are equal
        parts = np.array_split(parts[0], 2)
    return [part[rows] for part in parts for rows in split(filled_ed[part], most, generator)]


def build_hierarchy(a_e: np.ndarray, b_e: np.ndarray, profiles_ed: np.ndarray, max_diameter: float) -> Hierarchy:
    """Cluster by complete linkage, and walk the tree upward joining edges that share a gene.

    It takes 8 bytes times the square of the number of edges.
    """
    edges, distances = len(a_e), profile_distances(profiles_ed)
    children, heights = complete_linkage(distances.copy())
    components = _Components(distances)
    # Per open tree node: for each of its genes, one edge that has the gene.
    edge_at = {e: {a: e, b: e} for e, (a, b) in enumerate(zip(a_e.tolist(), b_e.tolist(), strict=True))}
    for node, pair in enumerate(children.tolist(), start=edges):
        smaller, larger = sorted(map(edge_at.pop, pair), key=len)
        for gene, edge in smaller.items():
            components.join(edge, larger.setdefault(gene, edge), node)
        edge_at[node] = larger

    highest = np.arange(edges + len(heights))
    for row in np.flatnonzero(heights < max_diameter)[::-1].tolist():
        highest[children[row]] = highest[edges + row]
    return components.hierarchy(highest)


class _Components:
    """Union-find over edges, which records one component for all that a tree node joins together."""

    def __init__(self, distances: np.ndarray) -> None:
        self.distances, edges = distances, len(distances)
        self.root_e = np.arange(edges)
        self.members = {e: np.array([e]) for e in range(edges)}
        self.latest = list(range(edges))
        self.sizes, self.diameters, self.parents = [1] * edges, [0.0] * edges, [-1] * edges
        self.nodes = list(range(edges))

    def join(self, one: int, other: int, node: int) -> None:
        if self.root_e[one] == self.root_e[other]:
            return
        small, large = sorted((self.root_e[one], self.root_e[other]), key=lambda root: len(self.members[root]))
        moved, parts = self.members.pop(small), (self.latest[small], self.latest[large])
        across = _farthest(self.distances, moved, self.members[large])
        self.root_e[moved], self.members[large] = large, np.concatenate([self.members[large], moved])
        self.latest[large] = self.parents[parts[0]] = self.parents[parts[1]] = len(self.sizes)
        self.sizes.append(len(self.members[large]))
        self.diameters.append(max(across, *(self.diameters[part] for part in parts)))
        self.parents.append(-1)
        self.nodes.append(node)

    def hierarchy(self, cluster_of_node: np.ndarray) -> Hierarchy:
        """Without the steps that were overtaken within the node that made them."""
        parents, nodes = np.array(self.parents, int), np.array(self.nodes, int)
        kept = (parents < 0) | (nodes[parents] != nodes)
        renumbered = np.append(np.cumsum(kept) - 1, -1)
        for step in np.flatnonzero(~kept)[::-1].tolist():
            renumbered[step] = renumbered[parents[step]]
        sizes, diameters = np.array(self.sizes, int)[kept], np.array(self.diameters)[kept]
        return Hierarchy(sizes, diameters, renumbered[parents[kept]], cluster_of_node[nodes[kept]])


@kernel
def _farthest(distances: np.ndarray, some: np.ndarray, others: np.ndarray) -> float:
    farthest = 0.0
    for one in some:
        for other in others:
            farthest = max(farthest, float(distances[one, other]))
    return farthest
