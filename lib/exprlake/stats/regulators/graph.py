"""A list of genes on a known network: the factors that target it, and the shortest paths within it.

Hubs join any list, so both are compared with random lists whose genes have like degrees.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.permutation import add_one_p

RANDOM_LISTS = 999
MIN_BIN = 20


class Graph:
    """A directed network of genes.

    Its ``universe`` is the genes that are both measured and in the network; a path may pass through any node.

    Parameters
    ----------
    edges
        With columns ``source``, ``target`` and a positive ``length``, and each pair once.
    measured
        The genes that have values.
    """

    def __init__(self, edges: pd.DataFrame, measured: Sequence[str]) -> None:
        self.nodes = pd.Index(sorted({*edges["source"], *edges["target"]}), dtype=object)
        sources = self.nodes.get_indexer(edges["source"]).astype(np.int32)
        targets = self.nodes.get_indexer(edges["target"]).astype(np.int32)
        shape = (len(self.nodes), len(self.nodes))
        self.lengths = sparse.csr_array((edges["length"].to_numpy(float), (sources, targets)), shape)
        self.links = (self.lengths > 0).astype(np.int32)
        self.universe = self.nodes[self.nodes.isin(measured)]

    @cached_property
    def targets(self) -> GeneSets:
        """Each factor's targets in the universe."""
        everything = GeneSets(self.nodes.to_numpy(), self.nodes.to_numpy(), self.links).within(self.universe)
        return everything.subset(everything.sizes > 0)

    def factors(self, genes: Sequence[str], generator: np.random.Generator) -> pd.DataFrame:
        """Test each factor for having more targets among ``genes``, all of the universe, than chance would give.

        Returns ``enrich``'s table of the factors with a target in the list. It also has ``matched_p``, which is from
        random lists of genes with as many regulators.
        """
        enriched = enrich({"": genes}, self.targets, min_overlap=1)
        factor_rows = pd.Index(self.targets.names).get_indexer(enriched["gene_set"])
        members = self.targets.members[factor_rows].tocsc()
        in_degrees = self.targets.members.sum(axis=0)
        lists = matched_lists(in_degrees, self.universe.get_indexer(genes), generator)
        overlap = enriched["overlap"].to_numpy()
        as_many = sum(members[:, drawn].sum(axis=1) >= overlap for drawn in lists)
        return enriched.assign(matched_p=add_one_p(as_many, len(lists)))

    def shortest_paths(self, genes: Sequence[str], max_edges: int) -> Iterator[tuple[list[str], float]]:
        """Every shortest directed path between two of the genes that has at most so many edges, with its length."""
        into = self.lengths.T.tocsr()
        places = self.nodes.get_indexer(genes)

        def paths_to(node: int, distance: np.ndarray, edges_left: int) -> Iterator[list[int]]:
            if distance[node] == 0:
                yield [node]
            elif edges_left:
                span = slice(into.indptr[node], into.indptr[node + 1])
                before = into.indices[span]
                is_shortest = distance[before] + into.data[span] <= distance[node] * (1 + 1e-12)
                for previous in before[is_shortest]:
                    yield from ([*path, node] for path in paths_to(previous, distance, edges_left - 1))

        for source in places:
            distance = dijkstra(self.lengths, indices=source, limit=max_edges * self.lengths.max() * (1 + 1e-12))
            for target in places[np.isfinite(distance[places]) & (places != source)]:
                for path in paths_to(target, distance, max_edges):
                    yield list(self.nodes[path]), float(distance[target])

    def closeness(
        self, genes: Sequence[str], max_edges: int, generator: np.random.Generator
    ) -> tuple[int, float, float]:
        """Test whether ``genes``, all of the universe, lie closer together than genes of like degree do.

        Returns
        -------
        observed
            How many ordered pairs of them are within ``max_edges`` edges.
        expected
            The mean of that count over random lists.
        p_value
            From the share of random lists with as many.
        """
        step = (self.links + sparse.eye_array(len(self.nodes), format="csr")).astype(bool)
        back = step.T.tocsr()
        places = self.nodes.get_indexer(self.universe)

        def pairs(chosen: np.ndarray) -> int:
            reach = sparse.eye_array(len(self.nodes), dtype=bool, format="csr")[places[chosen]]
            for _ in range(max_edges - 1):
                reach = reach @ step
            return int((reach @ back[places[chosen]].T).nnz - len(chosen))

        chosen = self.universe.get_indexer(genes)
        degrees = (self.links.sum(axis=0) + self.links.sum(axis=1))[places]
        observed = pairs(chosen)
        null = np.array([pairs(drawn) for drawn in matched_lists(degrees, chosen, generator)])
        return observed, float(null.mean()), float(add_one_p(np.sum(null >= observed), len(null)))


def matched_lists(degrees: np.ndarray, chosen: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Draw random lists with as many genes as ``chosen`` has from each bin of degree.

    From the top, a bin takes in lower degrees until it has ``MIN_BIN`` genes, but none under half of its highest.

    Parameters
    ----------
    degrees : (genes,)
    chosen
        The positions of the real list's genes.

    Returns
    -------
    (RANDOM_LISTS, len(chosen))
        Positions of genes.
    """
    bins: list[np.ndarray] = []
    for degree in np.unique(degrees)[::-1]:
        genes = np.flatnonzero(degrees == degree)
        if bins and len(bins[-1]) < MIN_BIN and 2 * degree >= degrees[bins[-1][0]]:
            genes = np.append(bins.pop(), genes)
        bins.append(genes)

    counts = [np.isin(chosen, genes).sum() for genes in bins]
    quotas = [(genes, count) for genes, count in zip(bins, counts, strict=True) if count]
    lists = []
    for _ in range(RANDOM_LISTS):
        parts = [generator.choice(genes, count, replace=False) for genes, count in quotas]
        lists.append(np.concatenate(parts))
    return np.array(lists)
