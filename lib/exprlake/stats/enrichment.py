"""Over- and under-representation of gene sets in lists of genes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.hypergeometric import at_least, at_most


@dataclass(frozen=True)
class GeneSets:
    """Named sets, cut to a universe of genes."""

    names: np.ndarray
    universe: np.ndarray
    members: sparse.csr_array
    """Sets by universe, 1 for a member."""

    @classmethod
    def over(cls, sets: Mapping[str, Iterable[str]], universe: Iterable[str]) -> "GeneSets":
        """Keep the universe's order, and drop members outside it."""
        genes = np.array(list(universe), dtype=object)
        place = {gene: i for i, gene in enumerate(genes)}
        rows = [sorted({place[gene] for gene in members if gene in place}) for members in sets.values()]
        starts = np.cumsum([0, *map(len, rows)])
        columns = np.array([i for row in rows for i in row], dtype=np.int32)
        members = sparse.csr_array((np.ones(len(columns), np.int32), columns, starts), (len(rows), len(genes)))
        return cls(np.array(list(sets), dtype=object), genes, members)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.members.indptr)

    def positions(self, index: int) -> np.ndarray:
        """Where in the universe one set's members are."""
        return self.members.indices[self.members.indptr[index] : self.members.indptr[index + 1]]

    def subset(self, keep: np.ndarray) -> "GeneSets":
        return GeneSets(self.names[keep], self.universe, self.members[keep])

    def within(self, genes: Iterable[str]) -> "GeneSets":
        """The same sets over a smaller universe."""
        keep = np.flatnonzero(pd.Index(self.universe).isin(list(genes)))
        return GeneSets(self.names, self.universe[keep], self.members[:, keep])


def enrich(
    lists: Mapping[str, Collection[str]],
    sets: GeneSets,
    *,
    both_tails: bool = False,
    max_p: float = 1.0,
    min_overlap: int = 0,
    most: int | None = None,
) -> pd.DataFrame:
    """Hypergeometric test of every set in every list, best first within each list.

    q-values are BH over all of a list's tests in one direction; ``max_p``, ``min_overlap`` and ``most`` (for each list
    and direction) only choose the rows returned. Columns: gene_list, gene_set, direction, list_size, set_size, overlap,
    expected, p_value, q_value, genes.
    """
    sets = sets.subset(sets.sizes > 0)
    queries = GeneSets.over(lists, sets.universe)
    universe, sizes, overlaps = max(len(sets.universe), 1), sets.sizes, queries.members @ sets.members.T
    tails = {"over": at_least, "under": at_most} if both_tails else {"over": at_least}
    rows = []
    for index in np.flatnonzero(queries.sizes).tolist():
        chosen = np.zeros(len(sets.universe), dtype=bool)
        chosen[queries.positions(index)] = True
        size, overlap = len(queries.positions(index)), overlaps[index : index + 1].toarray()[0]
        for direction, tail in tails.items():
            p = tail(overlap, universe, sizes, size)
            q = np.ones(len(p))
            q[p < 1] = benjamini_hochberg(p[p < 1], len(p))
            kept = np.flatnonzero((p <= max_p) & (overlap >= min_overlap))
            for i in kept[np.argsort(p[kept], kind="stable")][:most].tolist():
                members = sets.positions(i)
                genes = ", ".join(sets.universe[members[chosen[members]]].tolist())
                counts = size, len(members), overlap[i], size * len(members) / universe
                rows.append((queries.names[index], sets.names[i], direction, *counts, p[i], q[i], genes))
    columns = "gene_list gene_set direction list_size set_size overlap expected p_value q_value genes"
    return pd.DataFrame(rows, columns=columns.split())
