"""Modules as published: edges are clustered by their profiles, and tight connected components are kept."""

from collections.abc import Sequence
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


def split(profiles_ed: np.ndarray, max_edges: int, generator: np.random.Generator) -> list[np.ndarray]:
    """The rows in parts of at most ``max_edges``, by k-means. For this step only, a gap takes its edge's mean."""
    if len(profiles_ed) <= max_edges:
        return [np.arange(len(profiles_ed))]
    filled_ed = np.where(np.isnan(profiles_ed), np.nanmean(profiles_ed, axis=1, keepdims=True), profiles_ed)
    labels = kmeans(filled_ed, -(-len(filled_ed) // max_edges), generator, tolerance=0.01).labels
    parts = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(parts) == 1:  # all profiles are equal
        parts = np.array_split(parts[0], 2)
    return [part[rows] for part in parts for rows in split(filled_ed[part], max_edges, generator)]


def build_hierarchy(a_e: np.ndarray, b_e: np.ndarray, profiles_ed: np.ndarray, max_diameter: float) -> Hierarchy:
    """Cluster by complete linkage, and walk the tree upward joining edges that share a gene.

    ``a_e`` and ``b_e`` are the edges' genes, and ``profiles_ed`` their comparable correlations in the case datasets.
    It takes 8 bytes times the square of the number of edges.
    """
    edges = len(a_e)
    distances = profile_distances(profiles_ed)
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
        edges = len(distances)
        self.distances = distances
        self.root_e = np.arange(edges)
        self.members = {e: np.array([e]) for e in range(edges)}
        self.latest = list(range(edges))
        self.sizes = [1] * edges
        self.diameters = [0.0] * edges
        self.parents = [-1] * edges
        self.nodes = list(range(edges))

    def join(self, one: int, other: int, node: int) -> None:
        if self.root_e[one] == self.root_e[other]:
            return
        small, large = sorted((self.root_e[one], self.root_e[other]), key=lambda root: len(self.members[root]))
        moved = self.members.pop(small)
        parts = (self.latest[small], self.latest[large])
        across = _farthest(self.distances, moved, self.members[large])
        self.root_e[moved] = large
        self.members[large] = np.concatenate([self.members[large], moved])
        self.latest[large] = self.parents[parts[0]] = self.parents[parts[1]] = len(self.sizes)
        self.sizes.append(len(self.members[large]))
        self.diameters.append(max(across, *(self.diameters[part] for part in parts)))
        self.parents.append(-1)
        self.nodes.append(node)

    def hierarchy(self, cluster_of_node: np.ndarray) -> Hierarchy:
        """Without the steps that were overtaken within the node that made them."""
        parents = np.array(self.parents, int)
        nodes = np.array(self.nodes, int)
        kept = (parents < 0) | (nodes[parents] != nodes)
        renumbered = np.append(np.cumsum(kept) - 1, -1)
        for step in np.flatnonzero(~kept)[::-1].tolist():
            renumbered[step] = renumbered[parents[step]]
        sizes = np.array(self.sizes, int)[kept]
        diameters = np.array(self.diameters)[kept]
        return Hierarchy(sizes, diameters, renumbered[parents[kept]], cluster_of_node[nodes[kept]])


class Modules(NamedTuple):
    """Modules are numbered from 0, largest first, and so are clusters, by their largest module."""

    module_e: np.ndarray
    """Each edge's module, or -1."""
    cluster_m: np.ndarray
    component_m: np.ndarray
    sizes: np.ndarray
    """This and the next two describe every component."""
    diameters: np.ndarray
    scores: np.ndarray
    alpha: float
    beta: float


def select_modules(
    parts: Sequence[np.ndarray],
    hierarchies: Sequence[Hierarchy],
    min_edges: int = 4,
    top_share: float = 0.6,
    max_diameter: float = 0.34,
) -> Modules:
    """Fit ``log2 D = alpha log2 S - beta`` over all parts, and keep the components that lie furthest below it.

    ``parts`` lists the edges of each hierarchy. Of the components with ``min_edges``, the ``top_share`` is kept, if
    under ``max_diameter``. Two components are disjoint or one holds the other, so merging those that overlap leaves
    the outermost.
    """
    starts = np.cumsum([0, *(len(hierarchy.sizes) for hierarchy in hierarchies)])
    sizes, diameters, parents, nodes = (np.concatenate(columns) for columns in zip(*hierarchies, strict=True))
    part_of = np.repeat(np.arange(len(parts)), np.diff(starts))
    parents = np.where(parents < 0, -1, parents + starts[part_of])

    alpha, beta = _fit(sizes[diameters > 0], diameters[diameters > 0])
    with np.errstate(divide="ignore"):
        scores = alpha * np.log2(sizes) - np.log2(diameters) - beta
    large = np.flatnonzero(sizes >= min_edges)
    best = large[np.argsort(-scores[large], kind="stable")][: int(np.ceil(top_share * len(large)))]
    kept = best[diameters[best] < max_diameter]

    outermost = np.full(len(sizes) + 1, -1)
    outermost[kept] = kept
    for component in range(len(sizes) - 1, -1, -1):
        outermost[component] = max(outermost[component], outermost[parents[component]])
    component_m = np.unique(outermost[kept])
    component_m = component_m[np.lexsort((diameters[component_m], -sizes[component_m]))]
    numbers = np.full(len(outermost), -1)
    numbers[component_m] = np.arange(len(component_m))
    module_e = np.empty(sum(map(len, parts)), int)
    for part, start in zip(parts, starts, strict=False):
        module_e[part] = numbers[outermost[start : start + len(part)]]

    clusters: dict[tuple[int, int], int] = {}
    keys = zip(part_of[component_m], nodes[component_m], strict=True)
    cluster_m = np.fromiter((clusters.setdefault(key, len(clusters)) for key in keys), int)
    return Modules(module_e, cluster_m, component_m, sizes, diameters, scores, alpha, beta)


def _fit(sizes: np.ndarray, diameters: np.ndarray) -> tuple[float, float]:
    if len(np.unique(sizes)) < 2:
        return 0.0, -float(np.log2(diameters).mean()) if len(sizes) else 0.0
    slope, intercept = np.polyfit(np.log2(sizes), np.log2(diameters), 1)
    return float(slope), -float(intercept)


@kernel
def _farthest(distances: np.ndarray, some: np.ndarray, others: np.ndarray) -> float:
    farthest = 0.0
    for one in some:
        for other in others:
            farthest = max(farthest, float(distances[one, other]))
    return farthest
