"""Principal components by block Krylov iteration, for a matrix that is only ever seen some samples at a time.

With ``A`` the centred matrix of samples by features, a pass takes a thin basis ``Q`` over features and returns
``A'AQ``, to which each tile of samples adds one term. Nothing that the solver holds grows with the samples.
The suffix ``k`` names components, and ``b`` the columns of a basis.
"""

from typing import NamedTuple

import numpy as np

from exprlake.errors import InputError, counted
from exprlake.stats.centring import centre
from exprlake.stats.streams import stream

TOLERANCE = 5e-3
"""The residual at which a component is done, as a share of the gap between it and the end of the block."""
MAX_ALLOWANCE = 5
"""A component that stands far above the end of the block may have up to so many times that residual."""
NEGLIGIBLE = 1e-9
"""A variance under this share of the first component's is rounding error."""
MAX_RANGE_IN_SINGLE = 1e3
"""If the first component has more than this times the last one's variance, products are taken in float64."""
EXACT_UP_TO = 400
"""With so few features the basis spans them all, and one pass is exact."""
RANDOM_COLUMNS = 8
RIVALS_FROM = 1 / 3
"""Vectors with less than this share of the last component's variance hardly slow it, and are not refined."""
MIN_PASSES = 2
PATIENCE = 4
"""The passes after which components that are not required are given up."""
MAX_PASSES = 80
BLOCKS_KEPT = 6


class Components(NamedTuple):
    """Principal components, with the largest variance first."""

    scores_sk: np.ndarray
    loadings_gk: np.ndarray
    """Orthonormal; the largest of each column is positive."""
    variances: np.ndarray


def principal_components(values_sg: np.ndarray, count: int, seed: int = 0) -> Components:
    """The first ``count`` principal components of samples by features in memory. NaN takes the feature's mean.

    >>> values_sg = np.array([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]])
    >>> principal_components(values_sg, 1).loadings_gk.round(3).tolist()
    [[0.6], [0.8]]
    """
    check_count(count, *values_sg.shape)
    centred_sg = np.array(values_sg, np.float32, order="C")
    centre(centred_sg)
    solver = BlockKrylov(count, starting_basis(centred_sg, count, seed))
    while solver.basis is not None:
        solver.absorb(multiply(centred_sg, solver.basis))
    loadings_gk = solver.loadings()
    scores_sk = centred_sg @ loadings_gk
    return Components(scores_sk, loadings_gk, scores_sk.var(axis=0, ddof=1))


def check_count(count: int, samples: int, features: int) -> None:
    """Stop unless a matrix of this shape can have so many components."""
    asked = counted(count, "component")
    if samples <= count:
        raise InputError(f"Too few samples for {asked}: the selection has {samples:,}, and needs {count + 1:,}.")
    if features < count:
        raise InputError(f"Too few shared features for {asked}: the selection has {features:,}.")


def multiply(centred_sg: np.ndarray, basis_gb: np.ndarray) -> np.ndarray:
    """These samples' term of ``A'AQ``, in the precision of the basis."""
    centred_sg = centred_sg.astype(basis_gb.dtype, copy=False)
    return ((centred_sg @ basis_gb).T @ centred_sg).T


def starting_basis(centred_sg: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Features by columns, orthonormal: rough loadings from some of the samples, and random ones for what they lack."""
    samples, features = centred_sg.shape
    if features <= EXACT_UP_TO:
        return np.eye(features)
    width = max(32, 2 * count)
    generator = stream(seed, "start")
    rough_gb = centred_sg.T @ generator.standard_normal((samples, width), np.float32)
    for _ in range(2):
        rough_gb = multiply(centred_sg, orthonormal(rough_gb).astype(np.float32))
    rough_gb = orthonormal(rough_gb)
    random_gb = generator.standard_normal((features, width - rough_gb.shape[1] + RANDOM_COLUMNS))
    return np.hstack([rough_gb, orthonormal(_outside(rough_gb, random_gb))])


class BlockKrylov:
    """Multiply by ``basis`` and hand the product to ``absorb``, until ``basis`` is None. Then ask for ``loadings``.

    Each new block is the residuals of the best vectors so far, which spans what block Lanczos would.
    ``count`` components are sought. If fewer are ``required``, it does not wait long for the rest, which are slow
    when they can hardly be told from noise.
    """

    def __init__(self, count: int, start_gb: np.ndarray, required: int | None = None) -> None:
        self.count = count
        self.required = min(required or count, count)
        self.settled = 0
        """How many of the first components are within the tolerance."""
        self.passes = 0
        self.converged = False
        self._width = start_gb.shape[1]
        self._block: np.ndarray | None = start_gb
        self._precision: type = np.float32
        self._basis_gb = np.empty((len(start_gb), 0))
        self._product_gb = np.empty((len(start_gb), 0))

    @property
    def basis(self) -> np.ndarray | None:
        """What the next pass should multiply by, or None if no more are needed."""
        return None if self._block is None else self._block.astype(self._precision)

    def absorb(self, product_gb: np.ndarray) -> None:
        """Take ``A'A`` times ``basis``, and choose the next basis."""
        assert self._block is not None
        self.passes += 1
        self._basis_gb = np.hstack([self._basis_gb, self._block])
        self._product_gb = np.hstack([self._product_gb, product_gb])
        projected = self._basis_gb.T @ self._product_gb
        values, vectors = np.linalg.eigh((projected + projected.T) / 2)
        self._ritz_values = values[::-1]
        self._ritz_vectors = np.ascontiguousarray(vectors[:, ::-1])

        has_wide_range = self._ritz_values[0] > MAX_RANGE_IN_SINGLE * self._ritz_values[self.count - 1]
        if self._precision is np.float32 and has_wide_range:
            self._precision = np.float64
            self._block = self._basis_gb @ self._ritz_vectors
            self._basis_gb = self._product_gb = self._basis_gb[:, :0]
            return

        leading = self._ritz_values[: self._width]
        refined = self._ritz_vectors[:, self._worth_refining(leading)]
        residuals_gb = _outside(self._basis_gb, self._product_gb @ refined)
        # The loadings go half a step beyond these vectors, which helps by as much as a component outweighs the rest.
        negligible = NEGLIGIBLE * leading[0]
        allowance = np.clip(leading / max(leading[-1], negligible, np.finfo(float).tiny), 1, MAX_ALLOWANCE)
        allowed = TOLERANCE * allowance * (leading - leading[-1]) + negligible
        errors = np.linalg.norm(residuals_gb[:, : self.count], axis=0)
        room = len(self._basis_gb) - self._basis_gb.shape[1]
        self.settled = int(np.cumprod(errors <= allowed[: self.count]).sum()) if room else self.count
        self.converged = self.settled >= (self.required if self.passes >= PATIENCE else self.count)
        # A start can be exact and yet lack a leading component. A second pass brings that out of the random columns.
        if not room or (self.converged and self.passes >= MIN_PASSES) or self.passes >= MAX_PASSES:
            self._block = None
            return

        # Rounding leaves a little of the basis in each step, and a large first component would amplify it.
        block_gb = orthonormal(_outside(self._basis_gb, residuals_gb))[:, :room]
        block_gb = orthonormal(_outside(self._basis_gb, block_gb))
        self._block = block_gb if block_gb.size else None
        if self._block is not None and self._basis_gb.shape[1] >= BLOCKS_KEPT * self._width:
            best = self._ritz_vectors[:, : BLOCKS_KEPT // 2 * self._width]
            self._basis_gb = self._basis_gb @ best
            self._product_gb = self._product_gb @ best

    @property
    def rank(self) -> int:
        """In how many of the directions that were searched the samples differ."""
        return int(np.sum(self._ritz_values > NEGLIGIBLE * self._ritz_values[0]))

    def loadings(self, count: int | None = None) -> np.ndarray:
        """Features by components, by default as many as were sought. The largest of each column is positive."""
        count = count or self.count
        if self.rank < count:
            raise InputError(
                f"The samples differ in only {counted(self.rank, 'direction')}, "
                f"too few for {counted(count, 'component')}."
            )
        # Nyström's approximation uses the products themselves, which are a step further on than the basis.
        kept = max(count, int(np.sum(self._ritz_values[: self._width] > self._ritz_values[count - 1] / 10)))
        root_gb = self._product_gb @ (self._ritz_vectors[:, :kept] / np.sqrt(self._ritz_values[:kept]))
        squares, vectors = np.linalg.eigh(root_gb.T @ root_gb)
        loadings_gk = root_gb @ (vectors / np.sqrt(squares))[:, ::-1][:, :count]
        signs = np.sign(loadings_gk[np.abs(loadings_gk).argmax(axis=0), np.arange(count)])
        return loadings_gk * signs

    def _worth_refining(self, leading: np.ndarray) -> np.ndarray:
        worth = leading >= RIVALS_FROM * leading[self.count - 1]
        worth[: self.count] = True
        if self.passes == 1:  # the random columns come last, and have yet to show what the start lacked
            worth[-RANDOM_COLUMNS:] = True
        return np.flatnonzero(worth)


def _outside(basis_gb: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The columns less their projection on an orthonormal basis."""
    return columns - basis_gb @ (basis_gb.T @ columns)


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of their span, less directions that they barely have. Far quicker than QR for a thin matrix."""
    columns = np.asarray(columns, float)
    for _ in range(2):
        gram = columns.T @ columns
        scales = np.divide(1, np.sqrt(np.diag(gram)), out=np.zeros(len(gram)), where=np.diag(gram) > 0)
        values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
        kept = np.flatnonzero(values > 1e-12)[::-1]
        columns = columns @ (scales[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
    return columns
