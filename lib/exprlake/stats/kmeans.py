"""K-means: Lloyd's steps as matrix products, on only those rows that Hamerly's bounds say might move."""

from typing import Literal, NamedTuple

import numpy as np

from exprlake.stats.jit import kernel

Distance = Literal["euclidean", "cosine", "correlation"]
ROWS_AT_ONCE = 4096
SEEDING_ROWS = 10_000


class Clusters(NamedTuple):
    """The result of k-means."""

    labels: np.ndarray
    """Each row's cluster. None is empty, unless there are fewer distinct rows than clusters."""
    centres: np.ndarray
    """Clusters by columns: the members' mean, or for an angular distance their mean direction."""
    inertia: float
    """The summed squared distance of rows to their centres. Between unit rows that is ``2 (1 - r)``."""


def kmeans(
    rows: np.ndarray,
    clusters: int,
    generator: np.random.Generator,
    distance: Distance = "euclidean",
    *,
    start: Literal["k-means++", "random"] = "k-means++",
    restarts: int = 1,
    iterations: int = 300,
    tolerance: float = 0.0,
) -> Clusters:
    """Cluster rows without gaps, in float32, and keep the best of ``restarts``.

    Parameters
    ----------
    rows
        Points by coordinates.
    clusters
        From 1 to the number of rows.
    distance
        ``cosine`` compares the rows' directions, and ``correlation`` does so after centring each row.
    start
        How the first centres are drawn from the rows.
    tolerance
        A run stops after ``iterations`` steps, or once a step moves no more than this share of the rows.

    Returns
    -------
    Each row's label, the centres and the inertia.

    >>> labels = kmeans(np.array([[0.0], [1.0], [9.0]]), 2, np.random.default_rng(0)).labels
    >>> bool(labels[0] == labels[1] != labels[2])
    True
    """
    if not 1 <= clusters <= len(rows):
        raise ValueError(f"Cannot make {clusters} clusters of {len(rows)} rows.")
    angular = distance != "euclidean"
    origin = 0 if angular else np.mean(rows, axis=0, dtype=np.float64)
    points = np.empty(rows.shape, np.float32)
    np.subtract(rows, rows.mean(axis=1, keepdims=True) if distance == "correlation" else origin, out=points)
    if not np.isfinite(_squares(points)).all():
        raise ValueError("K-means needs finite values.")
    if angular:
        _to_unit_length(points)

    def run() -> Clusters:
        drawn = clusters if start == "random" else min(len(points), max(SEEDING_ROWS, clusters))
        candidates = points[generator.choice(len(points), drawn, replace=False)]
        centres = candidates if start == "random" else _spread_out(candidates, clusters, generator)
        return _lloyd(points, centres, angular, iterations, tolerance)

    best = min((run() for _ in range(restarts)), key=lambda clusters: clusters.inertia)
    return best._replace(centres=best.centres + origin)


def _squares(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def _to_unit_length(points: np.ndarray) -> None:
    lengths = np.sqrt(_squares(points))
    points /= np.where(lengths > 0, lengths, 1)[:, None]


def _spread_out(points: np.ndarray, clusters: int, generator: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each centre is the best of a few rows, drawn by squared distance from those before."""
    squares = _squares(points)
    chosen = [0]
    nearest = _squares(points - points[0])
    for _ in range(1, clusters):
        totals = np.cumsum(nearest, dtype=np.float64)
        tried = np.searchsorted(totals, generator.random(2 + int(np.log(clusters))) * totals[-1])
        after = np.clip(squares[tried, None] - 2 * points[tried] @ points.T + squares, 0, nearest)
        best = after.sum(axis=1).argmin()
        chosen.append(tried[best])
        nearest = after[best]
    return points[chosen]


def _lloyd(points: np.ndarray, centres: np.ndarray, angular: bool, iterations: int, tolerance: float) -> Clusters:
    """One run from these centres. Only rows whose slack has run out are assigned again (Hamerly 2010)."""
    squares = _squares(points)
    labels = np.full(len(points), -1)
    sums = np.zeros(centres.shape)
    sizes = np.zeros(len(centres), int)
    # How much further than its own centre a row's second centre is, at the least.
    slack = np.full(len(points), -1.0, np.float32)
    for _ in range(iterations):
        unsure = (slack < 0).nonzero()[0]
        moved = 0
        for first in range(0, len(unsure), ROWS_AT_ONCE):
            rows = unsure[first : first + ROWS_AT_ONCE]
            nearest, slack[rows] = _nearest(centres @ points.take(rows, axis=0).T, squares[rows], _squares(centres))
            moved += _move(points, rows, nearest, labels, sums, sizes)
        # An empty cluster takes the row that is furthest from its centre.
        for empty in (sizes == 0).nonzero()[0]:
            misfit = _squares(points - centres[labels]) * (sizes[labels] > 1)
            if misfit.max() > 1e-10 * squares.max():
                _move(points, misfit.argmax(keepdims=True), np.array([empty], np.int32), labels, sums, sizes)
                slack[:] = -1

        previous = centres
        centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
        if angular:
            _to_unit_length(centres)
        if moved <= tolerance * len(points):
            break
        drift = np.sqrt(_squares(centres - previous))
        slack -= (drift + drift.max())[labels]
    inertia = squares.sum(dtype=np.float64) - 2 * np.sum(sums * centres) + sizes @ _squares(centres)
    return Clusters(labels, centres, max(float(inertia), 0.0))


@kernel
def _nearest(products: np.ndarray, squares: np.ndarray, centre_squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and how much further the second is. ``products`` is centres by points."""
    count = len(squares)
    nearest = np.zeros(count, np.int32)
    least = np.full(count, np.inf, np.float32)
    second = np.full(count, np.inf, np.float32)
    for centre in range(len(products)):
        row = products[centre]
        square = centre_squares[centre]
        for point in range(count):
            distance = square - (row[point] + row[point])
            best = least[point]
            nearest[point] = centre if distance < best else nearest[point]
            least[point] = min(distance, best)
            second[point] = min(max(distance, best), second[point])
    for point in range(count):
        second[point] = np.sqrt(max(second[point] + squares[point], 0)) - np.sqrt(max(least[point] + squares[point], 0))
    return nearest, second


@kernel
def _move(
    points: np.ndarray, rows: np.ndarray, to: np.ndarray, labels: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> int:
    """Relabel these rows, keeping the clusters' sums and sizes. Returns how many changed."""
    moved = 0
    for place, row in enumerate(rows):
        if labels[row] != to[place]:
            for cluster, sign in ((labels[row], -1), (np.int64(to[place]), 1)):
                if cluster >= 0:
                    sizes[cluster] += sign
                    for column in range(points.shape[1]):
                        sums[cluster, column] += sign * points[row, column]
            labels[row] = to[place]
            moved += 1
    return moved
