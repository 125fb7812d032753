"""Principal components by block Krylov iteration, for a matrix that is only ever seen a tile at a time.

With ``A`` the centred matrix of samples by features, a pass takes a thin basis ``Q`` over samples and returns
``A'Q`` and ``AA'Q``. A tile of features gives its rows of the one and its term of the other. The suffix ``c``
names components, and ``b`` columns of a basis.
"""

from typing import NamedTuple

import numpy as np

from exprlake.errors import InputError, counted
from exprlake.stats.centring import centre
from exprlake.stats.streams import stream

TOLERANCE = 1e-3
"""The residual at which a component is done, as a share of the gap between it and the end of the block."""
NEGLIGIBLE = 1e-9
"""A variance under this share of the first component's is rounding error."""
WIDEST_IN_SINGLE = 1e3
"""If the first component has more than this times the last one's variance, products are taken in float64."""
EXACT_UP_TO = 400
"""With so few samples the basis spans them all, and one pass is exact."""
RANDOM_COLUMNS = 16
RIVALS_FROM = 1 / 3
"""Vectors with less than this share of the last component's variance hardly slow it, and are not refined."""
FEWEST_PASSES, MOST_PASSES = 3, 80
BLOCKS_KEPT = 6


class Components(NamedTuple):
    scores_sc: np.ndarray
    loadings_gc: np.ndarray
    """Orthonormal; the largest of each column is positive."""
    variances: np.ndarray


def principal_components(values_sg: np.ndarray, count: int, seed: int = 0) -> Components:
    """The leading components of an array in memory. NaN takes the feature's mean."""
    check_count(count, *values_sg.shape)
    centred_sg = np.array(values_sg, np.float32, order="C")
    centre(centred_sg)
    solver = BlockKrylov(count, starting_basis(sketch(centred_sg, count, seed), count, seed))
    while solver.basis is not None:
        solver.absorb(*multiply(centred_sg, solver.basis))
    return solver.components()


def check_count(count: int, samples: int, features: int) -> None:
    asked = counted(count, "component")
    if samples <= count:
        raise InputError(f"Too few samples for {asked}: the selection has {samples:,}, and needs {count + 1:,}.")
    if features < count:
        raise InputError(f"Too few shared features for {asked}: the selection has {features:,}.")


def multiply(centred_sg: np.ndarray, basis_sb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``AA'Q`` and ``A'Q``."""
    centred_sg = centred_sg.astype(basis_sb.dtype, copy=False)
    half_gb = centred_sg.T @ basis_sb
    return centred_sg @ half_gb, half_gb


def sketch(centred_sg: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Roughly the leading scores of some of the features. As a start, they save about one pass over all."""
    shape = centred_sg.shape[1], _sketch_width(count)
    rough_sb = centred_sg @ stream(seed, "sketch").standard_normal(shape, np.float32)
    return multiply(centred_sg, _orthonormal(rough_sb).astype(np.float32))[0]


def _sketch_width(count: int) -> int:
    return max(48, 2 * count)


def starting_basis(sketch_sb: np.ndarray, count: int, seed: int, earlier_sc: np.ndarray | None = None) -> np.ndarray:
    """A sketch, random columns for what it missed, and any earlier scores, which are NaN for new samples."""
    samples = len(sketch_sb)
    if samples <= EXACT_UP_TO:
        return np.eye(samples)
    found_sb = _orthonormal(sketch_sb)
    random = _sketch_width(count) - found_sb.shape[1] + RANDOM_COLUMNS
    columns = [found_sb, stream(seed, "start").standard_normal((samples, random))]
    if earlier_sc is not None:
        known = ~np.isnan(earlier_sc).any(axis=1)
        predictors_sb = np.column_stack([np.ones(samples), found_sb])
        guess_sc = predictors_sb @ np.linalg.lstsq(predictors_sb[known], earlier_sc[known], rcond=None)[0]
        columns.append(np.where(known[:, None], earlier_sc, guess_sc))
    return _orthonormal(np.hstack(columns))


class BlockKrylov:
    """Multiply by ``basis`` and hand the products to ``absorb``, until ``basis`` is None.

    Each new block is the residuals of the best vectors so far, which spans what block Lanczos would.
    """

    def __init__(self, count: int, start_sb: np.ndarray) -> None:
        self.count, self.passes, self.converged = count, 0, False
        self._width = start_sb.shape[1]
        self._block: np.ndarray | None = start_sb
        self._precision: type = np.float32
        self._held: list[np.ndarray] = []
        """``Q``, ``AA'Q`` and ``A'Q``, over all blocks so far."""

    @property
    def basis(self) -> np.ndarray | None:
        return None if self._block is None else self._block.astype(self._precision)

    def absorb(self, product_sb: np.ndarray, half_gb: np.ndarray) -> None:
        assert self._block is not None
        self.passes += 1
        self._held = self._held or [np.empty((len(part), 0)) for part in (self._block, product_sb, half_gb)]
        for i, part in enumerate((self._block, product_sb, half_gb)):  # one at a time, to hold one copy at most
            self._held[i] = np.hstack([self._held[i], part])
        basis_sb, product_sb, half_gb = self._held
        values, vectors = np.linalg.eigh(half_gb.T @ half_gb)
        self._values, self._vectors = values[::-1], np.ascontiguousarray(vectors[:, ::-1])
        if self._precision is np.float32 and self._values[0] > WIDEST_IN_SINGLE * self._values[self.count - 1]:
            self._precision, self._block, self._held = np.float64, basis_sb @ self._vectors, []
            return
        leading = self._values[: self._width]
        residuals_sb = _outside(basis_sb, product_sb @ self._vectors[:, self._worth_refining(leading)])

        allowed = TOLERANCE * (leading - leading[-1]) + NEGLIGIBLE * leading[0]
        self.converged = bool((np.linalg.norm(residuals_sb[:, : self.count], axis=0) <= allowed[: self.count]).all())
        room = len(basis_sb) - basis_sb.shape[1]
        # Earlier scores can be exact and yet not the leading ones; a few passes bring out any that they miss.
        if not room or (self.converged and self.passes >= FEWEST_PASSES) or self.passes >= MOST_PASSES:
            self._block = None
            return
        block_sb = _orthonormal(_outside(basis_sb, _orthonormal(_outside(basis_sb, residuals_sb))[:, :room]))
        self._block = block_sb if block_sb.size else None
        if self._block is not None and basis_sb.shape[1] >= BLOCKS_KEPT * self._width:
            self._held = [part @ self._vectors[:, : BLOCKS_KEPT // 2 * self._width] for part in self._held]

    def _worth_refining(self, leading: np.ndarray) -> np.ndarray:
        worth = leading >= RIVALS_FROM * leading[self.count - 1]
        worth[: self.count] = True
        if self.passes == 1:  # the random columns come last, and have yet to show what the sketch missed
            worth[-RANDOM_COLUMNS:] = True
        return np.flatnonzero(worth)

    def components(self) -> Components:
        """Scores are exactly the centred matrix times the loadings, so projecting a sample gives its score."""
        varying = int(np.sum(self._values > NEGLIGIBLE * self._values[0]))
        if varying < self.count:
            raise InputError(
                f"The samples differ in only {counted(varying, 'direction')}, "
                f"too few for {counted(self.count, 'component')}."
            )
        weights = self._vectors[:, : self.count] / np.sqrt(self._values[: self.count])
        scores_sc, loadings_gc = self._held[1] @ weights, self._held[2] @ weights
        signs = np.sign(loadings_gc[np.abs(loadings_gc).argmax(axis=0), np.arange(self.count)])
        variances = np.sum(scores_sc**2, axis=0) / (len(scores_sc) - 1)
        order = np.argsort(-variances, kind="stable")
        return Components((scores_sc * signs)[:, order], (loadings_gc * signs)[:, order], variances[order])


def _outside(basis_sb: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return columns - basis_sb @ (basis_sb.T @ columns)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of their span, less directions that they barely have. Far quicker than QR for a thin matrix."""
    columns = np.asarray(columns, float)
    for _ in range(2):
        gram = columns.T @ columns
        scales = np.divide(1, np.sqrt(np.diag(gram)), out=np.zeros(len(gram)), where=np.diag(gram) > 0)
        values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
        kept = np.flatnonzero(values > 1e-12)[::-1]
        columns = columns @ (scales[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
    return columns
