"""Gene shaving (Hastie et al. 2000): coherent clusters of genes, each uncorrelated with those before it.

One pass drops the genes least aligned with the leading component, again and again, which leaves nested sets.
The cluster is the set that is furthest above those of shuffled data.

No step decomposes a matrix. While genes outnumber samples, the samples' Gram matrix is kept and the dropped
rows subtracted; the component is refined by conjugate gradients from the step before.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.permutation import spans
from exprlake.stats.regulators.draws import random_below, state_from
from exprlake.stats.streams import stream

_NO_GAP = 1e-3
"""In points of R2: rounding alone can give this much."""


TOLERANCE = 1e-4
MAX_ITERATIONS = 500
_PADDING = 32
"""Rows are padded with zeros to whole SIMD registers."""

_vectorised = kernel(allocates=False, fastmath=True)


class ShavedCluster(NamedTuple):
    """A cluster's rows and their signs, the per cent of variance that its mean holds, and that less the null's."""

    genes: np.ndarray
    signs: np.ndarray
    mean_s: np.ndarray
    """The signed mean gene, of the rows as they were after earlier clusters had been removed."""
    r2: float
    gap: float
    null_r2: np.ndarray
    """The mean R2 of shuffled rows, at each size of set."""


@dataclass(frozen=True)
class Shaver:
    """Gene shaving, with each cluster's size chosen by the gap statistic against ``shuffles`` shuffles of the rows."""

    cohorts: Sequence[int]
    """Rows are centred and shuffled within these."""
    seed: int = 0
    shuffles: int = 20
    guarded: bool = True
    """A cluster's gap must beat the best gap of every shuffle. Without this, noise yields clusters."""

    def shave(
        self,
        values_gs: np.ndarray,
        max_clusters: int,
        earlier: Sequence[ShavedCluster] = (),
        null_r2: Sequence[np.ndarray] | None = None,
        shuffled: np.ndarray | None = None,
    ) -> list[ShavedCluster]:
        """Find clusters one after another, until one is no stronger than the null.

        Parameters
        ----------
        values_gs : (genes, samples)
        max_clusters
            The most clusters to return, counting the earlier ones.
        earlier
            Clusters of the same data to go on from.
        null_r2
            Takes the place of shuffling: one curve for each cluster, from a run on like data.
        shuffled : (shuffles, sizes of set)
            The first new cluster's ``shuffled_r2``, if tasks have shared that work.

        Returns
        -------
        list of ShavedCluster
            The earlier clusters, and then the new ones.
        """
        negligible = 1e-5 * np.abs(self.centred(values_gs)).max()
        rows_gs = self.residuals(values_gs, earlier)
        clusters = list(earlier)
        for number in range(len(clusters), min(max_clusters, rows_gs.shape[1] - len(self.cohorts))):
            if null_r2 is not None:
                cluster = _best_set(rows_gs, null_r2[number], _NO_GAP)
            else:
                if shuffled is not None and number == len(earlier):
                    null_pk = shuffled
                else:
                    null_pk = self.shuffled_r2(rows_gs, clusters, range(self.shuffles))
                cluster = _best_set(rows_gs, null_pk.mean(axis=0), self._gap_to_beat(null_pk))
            if cluster is None or np.abs(cluster.mean_s).max() <= negligible:
                break
            clusters.append(cluster)
            _project_out(rows_gs, [cluster])
        return clusters

    def residuals(self, values_gs: np.ndarray, clusters: Sequence[ShavedCluster]) -> np.ndarray:
        """Return the centred rows, made orthogonal to each cluster's signed mean."""
        rows_gs = self.centred(values_gs)
        for cluster in clusters:
            _project_out(rows_gs, [cluster])
        return rows_gs

    def centred(self, values_gs: np.ndarray) -> np.ndarray:
        """Return a float32 copy of (genes, samples), with each row centred within each cohort."""
        rows_gs = np.array(values_gs, np.float32, order="C")
        for span in spans(self.cohorts):
            rows_gs[:, span] -= rows_gs[:, span].mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
        return rows_gs

    def _gap_to_beat(self, null_pk: np.ndarray) -> float:
        # Each shuffle's gap is from the mean of the others.
        widest = (null_pk - null_pk.mean(axis=0)).max() * self.shuffles / (self.shuffles - 1)
        return max(_NO_GAP, widest) if self.guarded else _NO_GAP

    def shuffled_r2(
        self, rows_gs: np.ndarray, clusters: Sequence[ShavedCluster], shuffles: Iterable[int]
    ) -> np.ndarray:
        """Return the null's R2, as (shuffles, sizes of set), for the ``residuals`` that these clusters leave."""
        curves = []
        ends = np.cumsum(self.cohorts)
        norms = _norms(rows_gs)
        null_gs = np.empty_like(rows_gs)
        for shuffle in shuffles:
            generator = stream(self.seed, "shaving", len(clusters), shuffle)
            _shuffle_rows(rows_gs, ends, state_from(generator), null_gs)
            if self.guarded and clusters:
                # Each cluster took a dimension from the rows. Shuffling gives it back, which would flatter the rest.
                _project_out(null_gs, clusters)
                null_gs *= norms / np.maximum(_norms(null_gs), 1e-20)
            curves.append(nested_sets(null_gs).r2)
        return np.array(curves)


def _best_set(rows_gs: np.ndarray, null_r2: np.ndarray, gap_to_beat: float) -> ShavedCluster | None:
    """The nested set whose R2 is furthest above the null's, or None if that gap is too small."""
    nested = nested_sets(rows_gs)
    gaps = nested.r2 - null_r2
    best = int(np.argmax(gaps))
    if gaps[best] <= gap_to_beat:
        return None
    genes = np.sort(nested.order[: nested.sizes[best]])
    signs, mean_s = signed_mean(rows_gs[genes], nested.components[best])
    return ShavedCluster(genes, signs, mean_s, float(nested.r2[best]), float(gaps[best]), null_r2)


def signed_mean(rows_gs: np.ndarray, component_s: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Average genes, after turning over those that run against a component.

    Parameters
    ----------
    rows_gs : (genes, samples)
        Centred rows.
    component_s : (samples,)
        By default, the rows' leading component.

    Returns
    -------
    signs : (genes,)
        1 or -1, chosen so that most are 1.
    mean_s : (samples,)
    """
    if component_s is None:
        component_s = nested_sets(rows_gs).components[0]
    signs = np.where(rows_gs @ component_s < 0, -1, 1).astype(np.int8)
    signs *= np.sign(signs.sum(dtype=int)) or signs[0]
    return signs, signs @ rows_gs / len(signs)


def _norms(rows_gs: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("gs,gs->g", rows_gs, rows_gs))[:, None]


def _project_out(rows_gs: np.ndarray, clusters: Sequence[ShavedCluster]) -> None:
    """Make the rows orthogonal to the clusters' signed means, which are orthogonal to each other."""
    basis = np.array([cluster.mean_s for cluster in clusters])
    basis /= _norms(basis)
    rows_gs -= np.dot(rows_gs @ basis.T, basis)


@leaf
def _shuffle_rows(rows_gs: np.ndarray, ends: np.ndarray, state: np.ndarray, out_gs: np.ndarray) -> None:
    """Copy each row to ``out_gs``, shuffled within the cohorts that stop at ``ends``."""
    for g in range(len(rows_gs)):
        first = 0
        row = rows_gs[g]
        out = out_gs[g]
        for end in ends:
            for s in range(first, end):
                other = first + random_below(state, s - first + 1)
                out[s] = out[other]
                out[other] = row[s]
            first = end


class NestedSets(NamedTuple):
    """Set ``i`` is ``order[:sizes[i]]``. Sizes fall to two."""

    order: np.ndarray
    sizes: np.ndarray
    r2: np.ndarray
    """The per cent of each set's variance that its signed mean gene holds."""
    components: np.ndarray


def nested_sets(rows_gs: np.ndarray) -> NestedSets:
    """Shave genes a tenth at a time, until two are left.

    Parameters
    ----------
    rows_gs : (genes, samples)
        Each row must be centred.

    Returns
    -------
    NestedSets
        With each set's R2, and its leading component over the samples.

    Examples
    --------
    >>> rows_gs = np.array([[1.0, -1, 1, -1], [0.1, 0.1, -0.1, -0.1], [-1, 1, -1, 1]])
    >>> nested = nested_sets(rows_gs)
    >>> sorted(nested.order[:2].tolist()), round(nested.r2[-1])
    ([0, 2], 100)
    """
    genes, samples = rows_gs.shape
    width = math.ceil(samples / _PADDING) * _PADDING
    rows = np.zeros((genes, width), np.float32)
    rows[:, :samples] = rows_gs
    sizes = [genes]
    while sizes[-1] > 2:
        sizes.append(sizes[-1] - max(1, sizes[-1] // 10))

    order = np.arange(genes)
    squares = np.einsum("gs,gs->g", rows, rows)
    loadings = np.empty(genes, np.float32)
    r2 = np.empty(len(sizes))
    components = np.empty((len(sizes), samples), np.float32)
    component = np.zeros(width, np.float32)
    work = np.empty((5, width), np.float32)
    component[:samples] = np.cos(np.arange(samples) ** 2)  # any start that no data would be orthogonal to
    gram = rows.T @ rows if genes > width else rows
    for step, (size, kept) in enumerate(zip(sizes, [*sizes[1:], 2], strict=True)):
        use_gram = size > width
        _refine(gram if use_gram else rows[:size], use_gram, component, work)
        r2[step] = _align(rows[:size], squares, component, loadings, work[0])
        components[step] = component[:samples]
        least_aligned = loadings[:size].argpartition(size - kept)[: size - kept]
        _move_to_end(np.sort(least_aligned), size, rows, squares, order)
        if kept > width:
            gram -= rows[kept:size].T @ rows[kept:size]
    return NestedSets(order, np.array(sizes), r2, components)


@_vectorised
def _dot(x: np.ndarray, y: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@_vectorised
def _mix(x: np.ndarray, a: float, y: np.ndarray, b: float) -> None:
    """``x = a x + b y``."""
    for i in range(len(x)):
        x[i] = np.float32(a) * x[i] + np.float32(b) * y[i]


@_vectorised
def _times_gram(matrix: np.ndarray, is_gram: bool, x: np.ndarray, out: np.ndarray) -> None:
    """Multiply ``x`` by the samples' Gram matrix, given either that matrix or the rows that make it."""
    for i in range(len(out)):
        out[i] = _dot(matrix[i], x) if is_gram else np.float32(0)
    for g in range(0 if is_gram else len(matrix)):
        row = matrix[g]
        loading = _dot(matrix[g], x)
        for i in range(len(out)):
            out[i] += loading * row[i]


@_vectorised
def _refine(matrix: np.ndarray, is_gram: bool, x: np.ndarray, work: np.ndarray) -> None:
    """Turn ``x`` into the leading unit eigenvector: conjugate gradients on the sphere, with exact line searches."""
    gram_x = work[0]
    gradient = work[1]
    last_gradient = work[2]
    direction = work[3]
    gram_direction = work[4]
    scale = np.float32(1 / math.sqrt(_dot(x, x)))
    for i in range(len(x)):
        x[i] *= scale
        direction[i] = gradient[i] = 0
    _times_gram(matrix, is_gram, x, gram_x)
    last_square = 1.0
    length = 0.0
    for _ in range(MAX_ITERATIONS):
        value = _dot(x, gram_x)
        if value <= 0:
            return
        for i in range(len(x)):
            last_gradient[i] = gradient[i]
            gradient[i] = gram_x[i] / value - x[i]
        square = np.float64(_dot(gradient, gradient))
        if square < TOLERANCE**2:
            return
        # Polak and Ribiere's direction, made tangent to the sphere and of unit length.
        momentum = max(0.0, (square - _dot(gradient, last_gradient)) / last_square)
        _mix(direction, length * momentum, gradient, 1.0)
        _mix(direction, 1.0, x, -np.float64(_dot(direction, x)))
        last_square = square
        length = math.sqrt(np.float64(_dot(direction, direction)))
        _mix(direction, 1 / length, x, 0.0)
        _times_gram(matrix, is_gram, direction, gram_direction)
        # Rotate towards it by the angle that gives the most variance.
        angle = math.atan2(2.0 * _dot(x, gram_direction), np.float64(value - _dot(direction, gram_direction))) / 2
        cos = np.float32(math.cos(angle))
        sin = np.float32(math.sin(angle))
        for i in range(len(x)):
            x[i], direction[i] = cos * x[i] + sin * direction[i], cos * direction[i] - sin * x[i]
            gram_x[i] = cos * gram_x[i] + sin * gram_direction[i]


@_vectorised
def _align(rows: np.ndarray, squares: np.ndarray, x: np.ndarray, loadings: np.ndarray, total: np.ndarray) -> float:
    """Fill in each row's absolute loading, and return R2."""
    for i in range(len(total)):
        total[i] = 0
    variance = 0.0
    for g in range(len(rows)):
        row = rows[g]
        loading = _dot(rows[g], x)
        sign = np.float32(math.copysign(1, loading))
        for i in range(len(total)):
            total[i] += sign * row[i]
        loadings[g] = abs(loading)
        variance += squares[g]
    return min(100.0, 100 * _dot(total, total) / (len(rows) * variance)) if variance > 0 else 0.0


@_vectorised
def _move_to_end(dropped: np.ndarray, size: int, rows: np.ndarray, squares: np.ndarray, order: np.ndarray) -> None:
    """Swap the ``dropped`` rows, given in rising order, to the end of the first ``size``."""
    for done in range(len(dropped)):
        g = dropped[len(dropped) - 1 - done]
        h = size - 1 - done
        squares[g], squares[h] = squares[h], squares[g]
        order[g], order[h] = order[h], order[g]
        one = rows[g]
        other = rows[h]
        for i in range(len(one)):
            one[i], other[i] = other[i], one[i]
