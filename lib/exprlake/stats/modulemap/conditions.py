"""Which annotations are over-represented among the arrays where a module is induced, or repressed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.hypergeometric import at_least

CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Annotations:
    """Each value of each label within each category of arrays."""

    table: pd.DataFrame
    """A row each: category, annotation, general, arrays (that have it) and background (that it is tested against)."""
    having: sparse.csr_array
    """Arrays by annotations."""
    backgrounds: sparse.csr_array
    """Arrays by distinct backgrounds. The last is all arrays."""
    background_of: np.ndarray

    @classmethod
    def of(cls, labels: pd.DataFrame, category_a: np.ndarray, general_share: float = 0.7) -> Self:
        """``labels`` has text, or null for unknown, for each array. An annotation with no rival array is dropped.

        One that covers ``general_share`` of its category is general, and has all arrays as its background. Any other
        has the category's arrays whose label is known.
        """
        arrays = len(labels)
        category_a, categories = pd.factorize(category_a, sort=True)
        # An entry is one known label of one array.
        entries = [np.empty((3, 0), int)]
        names: list[str] = []
        for place, (label, column) in enumerate(labels.items()):
            level_a, levels = pd.factorize(column)
            known = np.flatnonzero(level_a >= 0)
            entries.append(np.array([known, len(names) + level_a[known], place * len(categories) + category_a[known]]))
            names += [f"{label}={level}" for level in levels]
        array_e, name_e, background_e = np.hstack(entries)

        rank_of_name, sorted_names = pd.factorize(np.array(names, object), sort=True)
        code_e = category_a[array_e] * len(names) + rank_of_name[name_e]
        _, first, annotation_e, sizes = np.unique(code_e, return_index=True, return_inverse=True, return_counts=True)
        category = category_a[array_e[first]]
        general = sizes / np.bincount(category_a)[category] >= general_share

        everything = labels.shape[1] * len(categories)
        background_of = np.where(general, everything, background_e[first])
        in_background = np.append(array_e, np.arange(arrays)), np.append(background_e, np.full(arrays, everything))
        backgrounds = _incidence(*in_background, (arrays, everything + 1))
        table = pd.DataFrame(
            {
                "category": categories[category],
                "annotation": sorted_names[rank_of_name[name_e[first]]],
                "arrays": sizes,
                "background": np.bincount(in_background[1])[background_of],
                "general": general,
            }
        )
        testable = np.flatnonzero(table["arrays"] < table["background"])
        having = _incidence(array_e, annotation_e, (arrays, len(table)))[:, testable].sorted_indices()
        return cls(table.iloc[testable].reset_index(drop=True), having, backgrounds, background_of[testable])


def enriched_conditions(moves: sparse.csr_array, annotations: Annotations, fdr: float) -> pd.DataFrame:
    """The hypergeometric tests that pass Benjamini-Hochberg, by module and then by p-value.

    ``moves`` has a column for each array. Its row ``2m`` marks where module ``m`` is induced, and the next where it
    is repressed. Beside the annotation's columns, the result has ``set`` (the module), ``direction``, ``hits`` (the
    annotation's arrays where the module moves) and ``active`` (its background's).
    """
    table = annotations.table
    sizes = table["arrays"].to_numpy()
    backgrounds = table["background"].to_numpy()
    step = max(1, CELLS_AT_ONCE // max(annotations.backgrounds.shape[1], len(table)))
    parts = []
    for first in range(0, max(moves.shape[0], 1), step):
        part = moves[first : first + step].astype(np.int32)
        counts = (part @ annotations.having).tocoo()
        row, place, hits = counts.row, counts.col, counts.data
        active = (part @ annotations.backgrounds).toarray()[row, annotations.background_of[place]]
        p_values = at_least(hits, backgrounds[place], sizes[place], active)
        module, direction = np.divmod(first + row, 2)
        columns = {"set": module, "direction": direction, "place": place, "hits": hits, "active": active}
        parts.append(pd.DataFrame(columns | {"p_value": p_values})[p_values <= fdr])
    tests = pd.concat(parts, ignore_index=True)
    tests["q_value"] = benjamini_hochberg(tests["p_value"], moves.shape[0] * len(table))
    passing = tests[tests["q_value"] <= fdr].sort_values(["set", "p_value", "place", "direction"], ignore_index=True)
    return passing.join(table, on="place").drop(columns="place")


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)
