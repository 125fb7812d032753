"""A study's sorted features and their genes. Most studies share a few chips, so each is worked out once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from exprlake.compendium.genes import SEVERAL, GeneNames
from exprlake.compendium.studies import fingerprint

CHIPS_REMEMBERED = 8


@dataclass(frozen=True, eq=False)
class GeneMap:
    """The gene of each feature of a list: as its source ``stated`` it, and ``resolved`` to an official symbol."""

    name: str
    stated: tuple[str, ...]
    resolved: list[str | None]
    symbols: tuple[str, ...]
    """The genes that some feature measures alone, sorted."""
    symbol_of_feature: np.ndarray
    """A place in ``symbols``, or -1."""
    collapses: bool
    """Whether the genes need values of their own, the features not being just those genes."""
    has_probes: bool

    def best_features(self, values_sg: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each symbol, its feature with the fewest missing values, then the highest mean, then the first name.

        ``values_sg`` is samples by features, and ``columns`` gives each of the list's features its column there.
        Returns a position in the list for each of ``symbols``.
        """
        present = np.zeros(values_sg.shape[1], dtype=np.int64)
        total = np.zeros(values_sg.shape[1])
        for values in values_sg:
            measured = ~np.isnan(values)
            present += measured
            total += np.where(measured, values, 0)
        order = np.lexsort((-total[columns], -present[columns], self.symbol_of_feature))
        return order[np.searchsorted(self.symbol_of_feature[order], np.arange(len(self.symbols)))]


@lru_cache(CHIPS_REMEMBERED)
def in_stored_order(features: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    """The features made distinct and sorted, and where each stood."""
    labels = _distinct(features)
    order = np.array(sorted(range(len(labels)), key=labels.__getitem__))
    return tuple(labels[i] for i in order), order


@lru_cache(2 * CHIPS_REMEMBERED)
def list_name(features: tuple[str, ...]) -> str:
    """The hash under which a list is stored in the ``features`` table."""
    return fingerprint(features)


@lru_cache(CHIPS_REMEMBERED)
def gene_map(features: tuple[str, ...], stated: tuple[str, ...], names: GeneNames) -> GeneMap:
    """The map of sorted ``features`` to their ``stated`` genes, with aliases resolved by ``names``."""
    genes = tuple(names.resolve(stated))
    symbols = tuple(sorted({gene for gene in genes if gene and SEVERAL not in gene}))
    place = {symbol: i for i, symbol in enumerate(symbols)}
    own_names = sum(feature.upper() == gene.upper() for feature, gene in zip(features, genes, strict=True))
    return GeneMap(
        name=fingerprint(stated, genes),
        stated=stated,
        resolved=[gene or None for gene in genes],
        symbols=symbols,
        symbol_of_feature=np.array([place.get(gene, -1) for gene in genes]),
        collapses=bool(symbols) and not genes == symbols == features,
        has_probes=2 * own_names < len(genes),
    )


def _distinct(features: Sequence[str]) -> list[str]:
    """Number the repeats of a name, as ``A``, ``A#2``, ``A#3``, skipping any such name that the list already has."""
    taken = set(features)
    if len(taken) == len(features):
        return list(features)
    seen = Counter[str]()
    labels = []
    for name in features:
        seen[name] += 1
        while seen[name] > 1 and f"{name}#{seen[name]}" in taken:
            seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return labels
