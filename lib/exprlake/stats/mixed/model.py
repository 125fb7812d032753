"""A mixed model's structure, shared by all features, and the sums through which data enter it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from exprlake.stats.groups import group_moments
from exprlake.stats.mixed.elimination import plan_elimination

ALIASED = 1e-9
_ROWS_AT_ONCE = 16


class Sums(NamedTuple):
    """``W'W``, ``W'y`` and ``y'y`` for ``W = [Z X]``. Features with the same gaps share a pattern."""

    pattern: np.ndarray
    cell_counts: np.ndarray
    """Patterns by cells."""
    cross: np.ndarray
    """Patterns by filled slots: ``W'W``."""
    usable: np.ndarray
    """Patterns by fixed columns: 0 where earlier columns explain this one on the samples present."""
    freedom: np.ndarray
    """Per pattern, samples less usable fixed columns."""
    wy: np.ndarray
    """Features by columns."""
    yy: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence["Sums"]) -> "Sums":
        """The features of all parts, one part after another."""
        first_pattern = np.cumsum([0, *(len(part.cross) for part in parts)])
        shifted = [part._replace(pattern=part.pattern + n) for part, n in zip(parts, first_pattern, strict=False)]
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))


class MixedModel:
    """``y = X b + sum_k Z_k u_k + e``, with random intercepts ``u_k`` of variance ``ratio_k * var(e)``.

    ``fixed_sp`` is ``X``, intercept first; ``groups`` gives each sample's level, from 0, in each term.
    The last ``held_out`` fixed columns are not fitted: they are carried along for score tests.
    Samples with the same row of ``W`` form a cell, and only a cell's sums are ever needed.
    """

    def __init__(self, fixed_sp: np.ndarray, groups: Sequence[np.ndarray], held_out: int = 0) -> None:
        self.terms, self.held_out = len(groups), held_out
        cells, cell_s = np.unique(np.column_stack([*groups, fixed_sp]), axis=0, return_inverse=True)
        self.cell_s = cell_s.ravel()
        self.cell_fixed = cells[:, self.terms :]
        levels = [int(group.max()) + 1 for group in groups]
        self._first_level = np.cumsum([0, *levels])
        indicators = [_indicator(cells[:, k].astype(np.int64), n) for k, n in enumerate(levels)]
        w = sparse.csr_array(sparse.hstack([*indicators, sparse.csr_array(self.cell_fixed)]))

        pattern = sparse.csr_array(abs(w).T @ abs(w) + sparse.eye_array(w.shape[1]))
        self._place, self.plan = plan_elimination(pattern, np.repeat(np.arange(self.terms), levels))
        self._w = sparse.csc_array(w)[:, np.argsort(self._place)]
        row, column = self.plan.row[self.plan.filled], self.plan.column[self.plan.filled]
        self._cell_cross = _column_products(self._w, column, row)

    def random_column(self, term: int, level: int) -> int:
        """Where a random effect stands among the columns of ``W``."""
        return int(self._place[self._first_level[term] + level])

    def levels_present(self, sums: Sums, term: int) -> np.ndarray:
        """For each feature, in how many levels of a random term it was measured."""
        diagonal = sums.cross[:, : len(self.plan.term)]
        return np.count_nonzero(diagonal[:, self.plan.term == term], axis=1)[sums.pattern]

    def summarise(self, values_sg: np.ndarray, cell_s: np.ndarray | None = None) -> Sums:
        """Reduce features (NaN is missing) to their sums. ``cell_s`` moves samples to other cells."""
        moments = group_moments(values_sg, self.cell_s if cell_s is None else cell_s, len(self.cell_fixed))
        cell_counts, pattern = _distinct_columns(moments.counts)
        usable = self._usable(cell_counts)
        return Sums(
            pattern=pattern,
            cell_counts=cell_counts,
            cross=_by_rows(self._cell_cross, cell_counts),
            usable=usable,
            freedom=cell_counts.sum(1) - usable.sum(1),
            wy=np.ascontiguousarray((self._w.T @ moments.sums).T),
            yy=moments.squares.sum(0),
        )

    def _usable(self, cell_counts: np.ndarray) -> np.ndarray:
        fitted = self.cell_fixed[:, : self.cell_fixed.shape[1] - self.held_out]
        gram = np.stack([cell_counts @ (fitted * column[:, None]) for column in fitted.T], axis=1)
        return np.pad(independent_columns(gram), ((0, 0), (0, self.held_out))).astype(np.float64)


def independent_columns(grams: np.ndarray) -> np.ndarray:
    """For a stack of Gram matrices, which columns are not combinations of those before them."""
    reduced = grams.copy()
    independent = np.zeros(grams.shape[:2], dtype=bool)
    for j in range(grams.shape[1]):
        pivot = reduced[:, j, j]
        independent[:, j] = pivot > ALIASED * grams[:, j, j]
        scaled = reduced[:, j] / np.where(independent[:, j], pivot, np.inf)[:, None]
        reduced -= scaled[:, :, None] * reduced[:, None, j]
    return independent


def _column_products(w: sparse.csc_array, sparser: np.ndarray, denser: np.ndarray) -> sparse.csr_array:
    """Row ``i`` is column ``sparser[i]`` times column ``denser[i]``. Copies of the denser would fill memory."""
    products = sparse.csr_array(w[:, sparser].T)
    products.data *= sparse.csr_array(w)[products.indices, np.repeat(denser, np.diff(products.indptr))]
    products.eliminate_zeros()
    return products


def _by_rows(matrix: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """``rows @ matrix.T``, a few rows at a time: transposing all of a large product costs more than making it."""
    products = np.empty((len(rows), matrix.shape[0]))
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        products[first : first + _ROWS_AT_ONCE] = (matrix @ rows[first : first + _ROWS_AT_ONCE].T).T
    return products


def _indicator(level: np.ndarray, levels: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(level)), level, np.arange(len(level) + 1)), (len(level), levels))


def _distinct_columns(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if (counts == counts[:, :1]).all():
        return counts[:, :1].T.astype(np.float64), np.zeros(counts.shape[1], dtype=np.int64)
    rows = np.ascontiguousarray(counts.T)
    _, first, which = np.unique(rows.view(f"V{rows.strides[0]}").ravel(), return_index=True, return_inverse=True)
    return rows[first].astype(np.float64), which.astype(np.int64)
