"""A mixed model's structure, shared by all features, and the sums through which data enter it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from exprlake.stats.groups import group_moments
from exprlake.stats.jit import kernel
from exprlake.stats.linear import ALIASED
from exprlake.stats.mixed.elimination import plan_elimination

_ROWS_AT_ONCE = 16


class Sums(NamedTuple):
    """``W'W``, ``W'y`` and ``y'y`` for ``W = [Z X]``. Features with the same gaps share a pattern."""

    pattern: np.ndarray
    """Each feature's pattern."""
    cross: np.ndarray
    """Patterns by filled slots: ``W'W``."""
    usable: np.ndarray
    """Patterns by fixed columns: 0 where earlier columns explain this one on the samples present."""
    freedom: np.ndarray
    """Per pattern, samples less usable fixed columns."""
    wy: np.ndarray
    """Features by columns."""
    yy: np.ndarray
    log_weights: np.ndarray
    """Each feature's sum of the logarithms of its weights, which is a constant of its likelihood."""

    @classmethod
    def stack(cls, parts: Sequence["Sums"]) -> "Sums":
        """The features of all parts, one part after another."""
        first_pattern = np.cumsum([0, *(len(part.cross) for part in parts)])
        shifted = [part._replace(pattern=part.pattern + n) for part, n in zip(parts, first_pattern, strict=False)]
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))


class MixedModel:
    """``y = X b + sum_k Z_k u_k + e``, with random intercepts ``u_k`` of variance ``ratio_k * var(e)``.

    ``fixed_sc`` is ``X``, intercept first; ``groups`` gives each sample's level, from 0, in each term.
    The last ``held_out`` fixed columns are not fitted: they are carried along for score tests.
    Samples with the same row of ``W`` form a cell, and only a cell's sums are ever needed.
    """

    def __init__(self, fixed_sc: np.ndarray, groups: Sequence[np.ndarray], held_out: int = 0) -> None:
        self.terms = len(groups)
        self.held_out = held_out
        cells, cell_s = np.unique(np.column_stack([*groups, fixed_sc]), axis=0, return_inverse=True)
        self.cell_s = cell_s.ravel()
        self.cell_fixed = cells[:, self.terms :]
        levels = [int(group.max()) + 1 for group in groups]
        indicators = [_indicator(cells[:, k].astype(np.int64), n) for k, n in enumerate(levels)]
        w = sparse.csr_array(sparse.hstack([*indicators, sparse.csr_array(self.cell_fixed)]))

        pattern = sparse.csr_array(abs(w).T @ abs(w) + sparse.eye_array(w.shape[1]))
        place, self.plan = plan_elimination(pattern, np.repeat(np.arange(self.terms), levels))
        self._w = sparse.csc_array(w)[:, np.argsort(place)]
        row = self.plan.row[self.plan.filled]
        column = self.plan.column[self.plan.filled]
        self._cell_cross = _column_products(self._w, column, row)

    def summarise(
        self, values_sg: np.ndarray, cell_s: np.ndarray | None = None, weights_sg: np.ndarray | None = None
    ) -> Sums:
        """Reduce features to their sums.

        Parameters
        ----------
        values_sg
            Samples by features, NaN where missing.
        cell_s
            Moves the samples to other cells, as a relabelling does.
        weights_sg
            Each value's precision, as lme4's ``weights``. Every feature then has a pattern of its own.
        """
        cell_s = self.cell_s if cell_s is None else cell_s
        moments = group_moments(values_sg, cell_s, len(self.cell_fixed))
        cell_counts, pattern_g = _distinct_columns(moments.counts)
        usable = self._usable(cell_counts)
        freedom = cell_counts.sum(axis=1) - usable.sum(axis=1)
        if weights_sg is None:
            cross = _by_rows(self._cell_cross, cell_counts)
            wy = np.ascontiguousarray((self._w.T @ moments.sums).T)
            return Sums(pattern_g, cross, usable, freedom, wy, moments.squares.sum(axis=0), np.zeros(len(wy)))

        cell_weights, cell_sums, yy = _weighted_sums(values_sg, weights_sg, moments.origin, cell_s, len(moments.sums))
        return Sums(
            pattern=np.arange(len(yy)),
            cross=np.ascontiguousarray((self._cell_cross @ cell_weights).T),
            usable=usable[pattern_g],
            freedom=freedom[pattern_g],
            wy=np.ascontiguousarray((self._w.T @ cell_sums).T),
            yy=yy,
            log_weights=np.log(np.where(np.isnan(values_sg), 1, weights_sg)).sum(axis=0, dtype=np.float64),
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


@kernel(fastmath={"contract"})
def _weighted_sums(
    values_sg: np.ndarray, weights_sg: np.ndarray, origin_g: np.ndarray, cell_s: np.ndarray, cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's total weight and weighted sum, and each feature's weighted sum of squares."""
    features = values_sg.shape[1]
    cell_weights = np.zeros((cells, features))
    cell_sums = np.zeros((cells, features))
    squares_g = np.zeros(features)
    for s, cell in enumerate(cell_s):
        for g in range(features):
            is_measured = not np.isnan(values_sg[s, g])
            weight = weights_sg[s, g] if is_measured else 0.0
            value = values_sg[s, g] - origin_g[g] if is_measured else 0.0
            cell_weights[cell, g] += weight
            cell_sums[cell, g] += weight * value
            squares_g[g] += weight * value * value
    return cell_weights, cell_sums, squares_g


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
