"""Over- and under-representation of gene sets in lists of genes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.hypergeometric import at_least, at_most

COLUMNS = [
    "gene_list",
    "gene_set",
    "direction",
    "list_size",
    "set_size",
    "overlap",
    "expected",
    "p_value",
    "q_value",
    "genes",
]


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
        """How many genes of the universe each set has."""
        return np.diff(self.members.indptr)

    def positions(self, index: int) -> np.ndarray:
        """Where in the universe one set's members are."""
        return self.members.indices[self.members.indptr[index] : self.members.indptr[index + 1]]

    def subset(self, keep: np.ndarray) -> "GeneSets":
        """The sets that ``keep`` marks or numbers."""
        return GeneSets(self.names[keep], self.universe, self.members[keep])

    def within(self, genes: Iterable[str]) -> "GeneSets":
        """The same sets over a smaller universe."""
        keep = np.flatnonzero(pd.Index(self.universe, dtype=object).isin(list(genes)))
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
    """The hypergeometric test of every set in every list of genes.

    Parameters
    ----------
    lists
        Named lists of genes. Those outside the sets' universe do not count.
    both_tails
        Test for under-representation too.
    max_p, min_overlap, most
        These only choose the rows that are returned. ``most`` is a number of rows for each list and direction.

    Returns
    -------
    Rows of ``COLUMNS``, best first within each list. The q-values are Benjamini and Hochberg's, over all of a list's
    tests in one direction.

    Examples
    --------
    >>> sets = GeneSets.over({"vowels": "AE"}, "ABCDEF")
    >>> enrich({"hits": ["A", "E"]}, sets)[["overlap", "p_value"]].round(3).values.tolist()
    [[2.0, 0.067]]
    """
    sets = sets.subset(sets.sizes > 0)
    queries = GeneSets.over(lists, sets.universe)
    universe_size = max(len(sets.universe), 1)
    set_size_k = sets.sizes
    overlaps = queries.members @ sets.members.T
    tails = {"over": at_least, "under": at_most} if both_tails else {"over": at_least}
    rows = []
    for index in np.flatnonzero(queries.sizes).tolist():
        is_listed_g = np.zeros(len(sets.universe), dtype=bool)
        is_listed_g[queries.positions(index)] = True
        list_size = len(queries.positions(index))
        overlap_k = overlaps[index : index + 1].toarray()[0]
        for direction, tail in tails.items():
            p_k = tail(overlap_k, universe_size, set_size_k, list_size)
            q_k = np.ones(len(p_k))
            q_k[p_k < 1] = benjamini_hochberg(p_k[p_k < 1], len(p_k))
            kept = np.flatnonzero((p_k <= max_p) & (overlap_k >= min_overlap))
            for k in kept[np.argsort(p_k[kept], kind="stable")][:most].tolist():
                members = sets.positions(k)
                genes = ", ".join(sets.universe[members[is_listed_g[members]]].tolist())
                expected = list_size * len(members) / universe_size
                names = (queries.names[index], sets.names[k], direction)
                rows.append((*names, list_size, len(members), overlap_k[k], expected, p_k[k], q_k[k], genes))
    return pd.DataFrame(rows, columns=COLUMNS)
