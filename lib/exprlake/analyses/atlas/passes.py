"""Passes over the matrix. They are the cost, so each serves the components and whatever else is to be measured."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.analyses.context import Context
from exprlake.compendium.reader import Reader
from exprlake.stats.centring import centre, subtract
from exprlake.stats.groups import group_moments
from exprlake.stats.pca.krylov import BlockKrylov, Components, multiply, sketch, starting_basis

TILE_BYTES = 128 * 2**20
"""Enough for a whole block of 32,768 samples."""
MOST_TASKS = 32
"""Each task sends the driver a matrix the size of the basis."""


class Measured(NamedTuple):
    total: np.ndarray = np.empty(0)
    """Summed over tiles."""
    by_feature: np.ndarray = np.empty(0)
    """Stacked over tiles."""


Measure = Callable[[np.ndarray, slice], Measured]
"""Takes a tile, which is some features of all samples, and those features. Later measures see what it changes."""


class Moments(NamedTuple):
    """Of each feature. Squares are about the mean, with gaps at the mean of all samples."""

    means: np.ndarray
    missing: np.ndarray
    squares: np.ndarray
    subset_squares: np.ndarray


def started_solver(context: Context[AtlasSettings], reader: Reader, earlier_sc: np.ndarray | None) -> BlockKrylov:
    settings, tiles = context.settings, reader.feature_tiles(TILE_BYTES)
    middle = tiles[(len(tiles) - 1) // 2]  # the last may be a sliver
    [rough_sb] = context.map(partial(_sketch, reader, settings), [middle], "Sketching")
    return BlockKrylov(settings.components, starting_basis(rough_sb, settings.components, settings.seed, earlier_sc))


class Passes:
    """Call ``find_moments`` first: later passes centre by its means."""

    def __init__(self, context: Context[AtlasSettings], reader: Reader, solver: BlockKrylov) -> None:
        self.context, self.reader, self.solver, self.count = context, reader, solver, 0
        tiles = reader.feature_tiles(TILE_BYTES)
        tasks = min(len(tiles), context.lake.executors.cores, MOST_TASKS)
        self.shares = [tiles[len(tiles) * i // tasks : len(tiles) * (i + 1) // tasks] for i in range(tasks)]
        self._means_g = np.empty(0)

    def find_moments(self, in_subset_s: np.ndarray) -> Moments:
        [measured] = self._make(partial(_find_moments_and_centre, in_subset_s))
        moments = Moments(*measured.by_feature.T.copy())
        self._means_g = moments.means
        return moments

    def measure(self, *measures: Measure) -> list[Measured]:
        """One more pass, in which these see centred tiles."""
        return self._make(partial(_centre, self._means_g), *measures)[1:]

    def components(self) -> Components:
        """Make as many more passes as they need."""
        while self.solver.basis is not None:
            self.measure()
        return self.solver.components()

    def _make(self, *measures: Measure) -> list[Measured]:
        self.count += 1
        if (basis_sb := self.solver.basis) is not None:
            measures = (*measures, partial(_multiply, basis_sb))
        answers = self.context.map(partial(_sweep, self.reader, measures), self.shares, f"Pass {self.count}")
        measured = _joined(answers)
        if basis_sb is not None:
            self.solver.absorb(*measured.pop())
        return measured


def _sketch(reader: Reader, settings: AtlasSettings, features: slice) -> np.ndarray:
    values_sg = reader.read(features)
    centre(values_sg)
    return sketch(values_sg, settings.components, settings.seed)


def _find_moments_and_centre(in_subset_s: np.ndarray, values_sg: np.ndarray, _: slice) -> Measured:
    counts, sums, squares, origin = group_moments(values_sg, in_subset_s, 2)
    measured = counts.sum(axis=0)
    shift = sums.sum(axis=0) / np.maximum(measured, 1)
    means = np.where(measured > 0, origin + shift, np.nan)
    subtract(values_sg, means)
    sums, squares = sums - counts * shift, squares - shift * (2 * sums - counts * shift)
    subset_squares = squares[1] - sums[1] ** 2 / in_subset_s.sum()
    moments = Moments(means, len(values_sg) - measured, squares.sum(axis=0), subset_squares)
    return Measured(by_feature=np.column_stack(moments))


def _centre(means_g: np.ndarray, values_sg: np.ndarray, features: slice) -> Measured:
    subtract(values_sg, means_g[features])
    return Measured()


def _multiply(basis_sb: np.ndarray, centred_sg: np.ndarray, _: slice) -> Measured:
    return Measured(*multiply(centred_sg, basis_sb))


def _sweep(reader: Reader, measures: tuple[Measure, ...], tiles: list[slice]) -> list[Measured]:
    def measure_tile(features: slice) -> list[Measured]:
        values_sg = reader.read(features)
        return [measure(values_sg, features) for measure in measures]

    return _joined(map(measure_tile, tiles))


def _joined(parts: Iterable[list[Measured]]) -> list[Measured]:
    """Totals are kept in float64, so that how tiles are shared out changes nothing but its rounding."""
    totals: dict[int, np.ndarray] = {}
    stacks: dict[int, list[np.ndarray]] = {}
    for part in parts:
        for which, (total, by_feature) in enumerate(part):
            if which in totals:
                totals[which] += total
            else:
                totals[which] = total.astype(float)
            stacks.setdefault(which, []).append(by_feature)
    return [Measured(total, np.concatenate(stacks[which])) for which, total in totals.items()]
