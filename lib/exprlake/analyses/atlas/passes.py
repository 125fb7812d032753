"""Passes over the matrix, a tile of whole samples to a task, so that each stored byte is read once in each.

The first pass prepares the values and finds each feature's moments. It and the next few multiply by the solver's
basis. The last writes the scores and sums the groups.

The axis ``b`` is the vectors of that basis.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.atlas import tables
from exprlake.analyses.atlas.settings import MIN_COMPONENTS, AtlasSettings
from exprlake.analyses.context import Context
from exprlake.cluster import planner
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.lake.storage import DataFile, Writer
from exprlake.stats.centring import centre, subtract, subtract_and_sum
from exprlake.stats.correction import Correction
from exprlake.stats.pca.krylov import BlockKrylov, multiply, orthonormal, starting_basis
from exprlake.stats.quantile import normalize_quantiles
from exprlake.stats.similarity import GroupSums, Views, add_group_sums

UNFIT_SCALES = (*RATIO_SCALES, "z-score")
"""They have lost each feature's level, which is what tells tissues apart."""
MIN_SKETCH_SAMPLES = 64
SKETCH_SHARE = 0.1
SKETCH_VALUES = 2 * planner.TASK_VALUES


@dataclass(frozen=True)
class Preparation:
    """What is done to a sample before it is decomposed or projected."""

    target: np.ndarray
    """The distribution that it is given; empty for none."""
    correction: Correction | None

    @property
    def changes_values(self) -> bool:
        return bool(len(self.target) or self.correction)

    def apply(self, values_sg: np.ndarray, study_s: np.ndarray) -> None:
        """Normalise and correct samples by features, in place. Without a correction, gaps stay."""
        if len(self.target):
            normalize_quantiles(values_sg, self.target, out=values_sg)
        if self.correction:
            self.correction.fill(values_sg, study_s)
            self.correction.remove_directions(values_sg)


@dataclass(frozen=True)
class Tile:
    """Some whole samples, with each study's adjacent."""

    rows: np.ndarray
    """Its rows of the sample table."""
    study_s: np.ndarray
    reader: Reader
    """After the first pass, it reads the prepared values."""

    @property
    def size(self) -> int:
        return len(self.rows) * self.reader.shape[1]

    def centred(self, means_g: np.ndarray) -> np.ndarray:
        """Its values less these means, and with 0 in any gaps."""
        values_sg = self.reader.read()
        subtract(values_sg, means_g)
        return values_sg


def tiles_of(reader: Reader, study_s: np.ndarray, group_s: np.ndarray | None = None) -> list[Tile]:
    """Whole studies, or parts of a large one. Those of one group come together, which keeps a task's sums few."""
    height = max(1, planner.TASK_VALUES // reader.shape[1])
    starts = np.flatnonzero(np.diff(study_s, prepend=-1))
    studies = np.split(np.arange(len(study_s)), starts[1:])
    if group_s is not None:
        studies = [studies[d] for d in np.argsort(np.maximum.reduceat(group_s, starts), kind="stable")]
    parts = [rows[first : first + height] for rows in studies for first in range(0, len(rows), height)]
    runs = planner.pack([len(rows) for rows in parts], height)
    tiles = [np.concatenate(parts[run.start : run.stop]) for run in runs]
    return [Tile(rows, study_s[rows], reader.of_samples(rows)) for rows in tiles]


class Moments(NamedTuple):
    """Of each feature. Squares are about the mean, with any gaps at the mean of all samples."""

    means: np.ndarray
    missing: np.ndarray
    squares: np.ndarray
    subset_squares: np.ndarray


class Scored(NamedTuple):
    """What the last pass gives, for one tile or for many."""

    files: list[DataFile]
    scores: list[np.ndarray]
    """For each tile, samples by components."""
    sums: list[GroupSums]
    """For each grouping of the samples."""


class _FirstSums(NamedTuple):
    totals: np.ndarray
    missing_g: np.ndarray
    product_gb: np.ndarray
    prepared: list[Reader]
    """For each tile, its prepared values. Empty if preparing changes nothing."""


class Passes:
    """The passes of one principal component analysis. Call ``find_moments``, ``converge`` and ``score``, in order."""

    def __init__(
        self,
        context: Context[AtlasSettings],
        aligned: Aligned,
        preparation: Preparation,
        components: int,
        group_s: np.ndarray,
    ) -> None:
        self.context = context
        self.samples = aligned.samples
        self.preparation = preparation
        self.count = 0
        study_s = pd.factorize(aligned.samples["study"])[0]
        self.tiles = tiles_of(aligned.reader, study_s, group_s)

        rows = _sketch_rows(study_s, aligned.reader.shape[1])
        sketch = partial(_sketch, preparation, components, context.settings.seed)
        tile = Tile(rows, study_s[rows], aligned.reader.of_samples(rows))
        [(self._means_g, start_gb)] = context.map(sketch, [tile], "Sketching", tile.size)
        self.solver = BlockKrylov(components, start_gb, context.settings.components or MIN_COMPONENTS)

    def find_moments(self, in_subset_s: np.ndarray) -> Moments:
        """The first pass. It centres by the sketch's means, and then corrects its sums to the true ones."""
        basis_gb = self.solver.basis
        assert basis_gb is not None
        task = partial(_first_pass, self.preparation, self.context.writer, self._means_g, basis_gb, in_subset_s)
        cost = 4 if self.preparation.changes_values else 1
        sums = self.context.reduce(task, self.tiles, _add_first_sums, self._label(), self._sizes(cost))
        if sums.prepared:
            self.tiles = [replace(tile, reader=reader) for tile, reader in zip(self.tiles, sums.prepared, strict=True)]

        # Each has a row for the samples outside the subset, and one for those in it.
        counts, totals, squares = sums.totals
        measured_g = counts.sum(axis=0)
        shift_g = totals.sum(axis=0) / np.maximum(measured_g, 1)
        means_g = np.where(measured_g > 0, self._means_g + shift_g, np.nan)
        squares = squares - shift_g * (2 * totals - counts * shift_g)
        totals = totals - counts * shift_g
        subset_squares_g = squares[1] - totals[1] ** 2 / in_subset_s.sum()
        self._means_g = means_g.astype(np.float32)

        product_gb = sums.product_gb - len(self.samples) * np.outer(shift_g, shift_g @ basis_gb)
        if np.isin(measured_g, [0, len(self.samples)]).all():
            self.solver.absorb(product_gb)
        else:
            # Gaps took the sketch's means, so the product is good only as a better start.
            start_gb = orthonormal(np.hstack([orthonormal(product_gb), basis_gb]))
            self.solver = BlockKrylov(self.solver.count, start_gb, self.solver.required)
        return Moments(means_g, sums.missing_g, np.maximum(squares.sum(axis=0), 0), subset_squares_g)

    def converge(self) -> None:
        """Make as many passes as the components need."""
        while self.solver.basis is not None:
            task = partial(_multiply, self._means_g, self.solver.basis)
            self.solver.absorb(self.context.reduce(task, self.tiles, np.add, self._label(), self._sizes()))

    def score(
        self, loadings_gk: np.ndarray, groupings: list[tuple[Views, np.ndarray]]
    ) -> tuple[list[DataFile], np.ndarray, list[GroupSums]]:
        """The last pass. Returns the files of ``atlas_scores``, the scores, and the sums of each grouping."""
        keys = pa.Table.from_pandas(self.samples[["study", "sample"]], preserve_index=False)
        writer = self.context.writer
        scorer = _Scorer(writer, self.context.settings.name, self._means_g, loadings_gk.astype(np.float32), groupings)
        tasks = [(tile, keys.take(tile.rows)) for tile in self.tiles]
        scored = self.context.reduce(scorer, tasks, _add_scored, self._label(), self._sizes())
        scores_sk = np.empty((len(self.samples), loadings_gk.shape[1]))
        for tile, own_sk in zip(self.tiles, scored.scores, strict=True):
            scores_sk[tile.rows] = own_sk
        return scored.files, scores_sk, scored.sums

    def _label(self) -> str:
        self.count += 1
        return f"Pass {self.count}"

    def _sizes(self, cost: float = 1) -> list[float]:
        return [cost * tile.size / 2 for tile in self.tiles]


def _sketch_rows(study_s: np.ndarray, features: int) -> np.ndarray:
    """The first few samples of studies from all over the compendium. They are adjacent, and so cheap to read."""
    wanted = min(max(MIN_SKETCH_SAMPLES, int(SKETCH_SHARE * len(study_s))), max(2, SKETCH_VALUES // features))
    place_s = np.arange(len(study_s)) - np.searchsorted(study_s, study_s)
    # Multiples of the golden ratio order the studies so that any first few are spread evenly.
    scattered_s = (study_s * (np.sqrt(5) - 1) / 2) % 1
    return np.sort(np.lexsort((scattered_s, place_s // 2))[:wanted])


def _sketch(preparation: Preparation, components: int, seed: int, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Rough means, and the solver's start."""
    values_sg = tile.reader.read()
    preparation.apply(values_sg, tile.study_s)
    means_g, _ = centre(values_sg)
    means_g[np.isnan(means_g)] = np.nansum(means_g) / max(np.count_nonzero(~np.isnan(means_g)), 1)
    return means_g.astype(np.float32), starting_basis(values_sg, components, seed)


def _first_pass(
    preparation: Preparation,
    writer: Writer,
    means_g: np.ndarray,
    basis_gb: np.ndarray,
    in_subset_s: np.ndarray,
    tile: Tile,
) -> _FirstSums:
    values_sg = tile.reader.read()
    prepared = []
    filled_g = np.count_nonzero(np.isnan(values_sg), axis=0) if preparation.correction else 0
    if preparation.changes_values:
        preparation.apply(values_sg, tile.study_s)
        prepared.append(Reader.of_scratch_copy(writer, values_sg))
    totals = subtract_and_sum(values_sg, means_g, in_subset_s[tile.rows].astype(np.int64))
    missing_g = filled_g + len(values_sg) - totals[0].sum(axis=0).astype(int)
    return _FirstSums(totals, missing_g, multiply(values_sg, basis_gb), prepared)


def _add_first_sums(first: _FirstSums, second: _FirstSums) -> _FirstSums:
    return _FirstSums(*map(operator.add, first, second))


def _multiply(means_g: np.ndarray, basis_gb: np.ndarray, tile: Tile) -> np.ndarray:
    return multiply(tile.centred(means_g), basis_gb)


@dataclass(frozen=True)
class _Scorer:
    writer: Writer
    analysis: str
    means_g: np.ndarray
    loadings_gk: np.ndarray
    groupings: list[tuple[Views, np.ndarray]]

    def __call__(self, task: tuple[Tile, pa.Table]) -> Scored:
        tile, keys = task
        centred_sg = tile.centred(self.means_g)
        scores_sk = centred_sg @ self.loadings_gk
        samples, components = scores_sk.shape
        keys = keys.take(np.repeat(np.arange(samples), components))
        rows = {
            "study": keys["study"],
            "sample": keys["sample"],
            "component": np.tile(np.arange(1, components + 1), samples),
            "score": scores_sk.ravel(),
        }
        file = self.writer.write(tables.SCORES, rows, analysis=self.analysis)
        sums = [views.group_sums(centred_sg, group_s[tile.rows]) for views, group_s in self.groupings]
        return Scored([file], [scores_sk], sums)


def _add_scored(first: Scored, second: Scored) -> Scored:
    sums = [add_group_sums(a, b) for a, b in zip(first.sums, second.sums, strict=True)]
    return Scored(first.files + second.files, first.scores + second.scores, sums)
