"""Giving each module a name of its own, after the sets that it came from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.modulemap.sources import STUDY_CLUSTER, Library

SECOND_NAME_SHARE = 1 / 3
"""A second set is named if it adds this share of the module's genes."""
DISTINGUISHING_SHARE = 0.1
"""Or this share, where the name would otherwise be another module's."""
NAMED_GENES = 3


class _Source(NamedTuple):
    is_study_cluster: bool
    """A study's cluster says little by its name, so it sorts last."""
    distance: float
    """One minus Jaccard's index with the module."""
    gene_set: str
    size: int
    shared: set[int]


def name_modules(
    members: list[np.ndarray], sets: list[np.ndarray], library: Library, genes: np.ndarray
) -> tuple[list[str], pd.DataFrame]:
    """Each module's name, and the table ``modulemap_sources``, given each one's genes (best first) and sets.

    The module that is most like a set has the first claim to its name.
    """
    set_names = library.table["gene_set"].tolist()
    is_study_cluster = (library.table["source"] == STUDY_CLUSTER).tolist()
    sources_of = []
    for own_genes, own_sets in zip(members, sets, strict=True):
        own = set(own_genes.tolist())
        sources = []
        for index in own_sets:
            held = library.genes_of(index).tolist()
            shared = own.intersection(held)
            distance = 1 - len(shared) / (len(own) + len(held) - len(shared))
            sources.append(_Source(is_study_cluster[index], distance, set_names[index], len(held), shared))
        sources_of.append(sorted(sources))

    names = [""] * len(members)
    taken: set[str] = set()
    for place in sorted(range(len(members)), key=lambda place: sources_of[place][0].distance):
        candidates = _candidate_names(sources_of[place], genes[members[place]], place + 1)
        names[place] = next(name for name in candidates if name not in taken)
        taken.add(names[place])

    rows = [
        (number, source.gene_set, source.size, len(source.shared), genes[sorted(source.shared)])
        for number, sources in enumerate(sources_of, start=1)
        for source in sources
    ]
    return names, pd.DataFrame(rows, columns=["module", "gene_set", "set_size", "overlap", "genes"])


def _candidate_names(sources: list[_Source], genes: np.ndarray, number: int) -> Iterator[str]:
    """Ever more particular names. The last is unique."""
    first = sources[0]
    best_genes = ", ".join(genes[:NAMED_GENES])
    if first.is_study_cluster:
        yield best_genes
        yield f"{best_genes} (module {number})"
        return
    added = {s.gene_set: len(s.shared - first.shared) / len(genes) for s in sources if not s.is_study_cluster}
    if max(added.values()) < SECOND_NAME_SHARE:
        yield first.gene_set
    for second in sorted(added, key=added.__getitem__, reverse=True):
        if added[second] >= DISTINGUISHING_SHARE:
            yield f"{first.gene_set} + {second}"
    yield f"{first.gene_set} ({best_genes})"
    yield f"{first.gene_set} (module {number})"
