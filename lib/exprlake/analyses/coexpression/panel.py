"""The datasets' scores in the scratch store, by blocks of genes, so that a task reads two blocks and nothing else."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from exprlake.analyses.coexpression.cohorts import HELD_VALUES, SCORE_COST, Datasets, Scoring, min_datasets
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.cluster import planner
from exprlake.compendium.align import StudyView
from exprlake.compendium.scratch import Scratch
from exprlake.errors import InputError, counted
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.scores import MIN_SHARED, SampleLevels, usable_genes
from exprlake.stats.coexpression.screen import Load

KEPT_BYTES = 2**28
"""A task keeps its two blocks of all datasets if they fit in this, and otherwise reads each when it is needed."""
MIN_BLOCK = 1024
MAX_BLOCK = 4096
BLOCK_VALUES = 2**22
"""A block of the largest dataset holds no more, unless it is a single tile wide."""
TASKS_PER_CORE = 4


@dataclass(frozen=True)
class Panel:
    """Each scratch file has a batch of datasets, and each of its parts one block of genes of them all."""

    scratch: Scratch
    paths: list[str]
    batches: list[range]
    samples_d: np.ndarray
    genes: np.ndarray
    """The scanned genes, as places among the aligned ones."""
    block_size: int

    @property
    def blocks(self) -> int:
        return math.ceil(len(self.genes) / self.block_size)

    def width(self, block: int) -> int:
        """How many genes a block has."""
        return min(self.block_size, len(self.genes) - block * self.block_size)

    def read(self, batch: int, block: int) -> dict[int, np.ndarray]:
        """One block of each dataset of a batch, as genes by samples."""
        datasets = self.batches[batch]
        ends = self.width(block) * np.cumsum(self.samples_d[datasets])
        parts = np.split(self.scratch.get(self.paths[batch], block), ends[:-1])
        return {d: part.reshape(self.width(block), -1) for d, part in zip(datasets, parts, strict=True)}

    def take(self, batch: int, genes: np.ndarray) -> dict[int, np.ndarray]:
        """As ``read``, for these rising places among the scanned genes."""
        scores = {d: np.empty((len(genes), self.samples_d[d]), np.float32) for d in self.batches[batch]}
        block_g, row_g = np.divmod(genes, self.block_size)
        for block in np.unique(block_g).tolist():
            for d, scores_gs in self.read(batch, block).items():
                scores[d][block_g == block] = scores_gs[row_g[block_g == block]]
        return scores

    def loader(self, a: int, b: int) -> Load:
        """Gives blocks ``a`` and ``b`` of a dataset. Asking for datasets in order reads each batch once."""
        batch_d = np.repeat(np.arange(len(self.batches)), list(map(len, self.batches))).tolist()
        all_fit = 4 * (self.width(a) + self.width(b)) * self.samples_d.sum() <= KEPT_BYTES
        read = lru_cache(None if all_fit else 2)(self.read)
        return lambda d: (read(batch_d[d], a)[d], read(batch_d[d], b)[d])


class ScoredBatch(NamedTuple):
    """The scratch file of a batch of datasets, with counts of their usable genes."""

    path: str
    counts_d3: np.ndarray
    """For each dataset, its genes that are usable, constant and sparse."""
    usable_2g: np.ndarray
    """For each gene, in how many control datasets and how many case datasets it is usable."""


def block_reader(view: StudyView) -> Callable[[np.ndarray], np.ndarray]:
    """A function from some of a dataset's own genes to their values, genes by samples."""
    if view.size > HELD_VALUES:
        return lambda genes: view.reader.read(genes).T
    values_gs = np.ascontiguousarray(view.reader.read().T)
    return lambda genes: values_gs[genes]


@dataclass(frozen=True)
class _PanelWriter:
    """The task: score a batch of datasets, and store it."""

    scratch: Scratch
    scoring: Scoring
    genes: np.ndarray
    block_size: int

    def __call__(self, batch: list[tuple[StudyView, SampleLevels, bool]]) -> ScoredBatch:
        counts_d3 = np.zeros((len(batch), 3), int)
        usable_2g = np.zeros((2, len(self.genes)), np.int32)
        readers = [block_reader(view) for view, _, _ in batch]

        def scores_in(block: slice) -> Iterator[np.ndarray]:
            for (view, levels, is_case), read, counts in zip(batch, readers, counts_d3, strict=True):
                own_g = view.positions[self.genes[block]]
                values_gs = read(own_g[own_g >= 0])
                scores_gs = np.full((len(own_g), len(view.rows)), np.nan, np.float32)
                scores_gs[own_g >= 0] = self.scoring(values_gs, levels)

                usable_g = usable_genes(scores_gs)
                usable_2g[int(is_case), block] += usable_g
                measured = np.count_nonzero(~np.isnan(values_gs[~usable_g[own_g >= 0]]), axis=1)
                sparse = np.count_nonzero(measured < min(MIN_SHARED, len(view.rows)))
                counts += usable_g.sum(), len(measured) - sparse, sparse
                yield scores_gs.ravel()

        blocks = (slice(first, first + self.block_size) for first in range(0, len(self.genes), self.block_size))
        path = self.scratch.put(np.concatenate(list(scores_in(block))) for block in blocks)
        return ScoredBatch(path, counts_d3, usable_2g)


def genes_to_scan(context: Context[CoexpressionSettings], datasets: Datasets) -> np.ndarray:
    """The places of the aligned genes that enough datasets of each side have."""
    present_2g = np.zeros((2, len(datasets.aligned.features)), np.int32)
    for view, is_case in zip(datasets.views, datasets.column("is_case").tolist(), strict=True):
        present_2g[int(is_case)] += view.positions >= 0
    return np.flatnonzero(_in_enough_datasets(present_2g, datasets, context.settings))


def _in_enough_datasets(counts_2g: np.ndarray, datasets: Datasets, settings: CoexpressionSettings) -> np.ndarray:
    min_cases, min_controls = min_datasets(datasets, settings)
    enough_g = (counts_2g[1] >= min_cases) & (counts_2g[0] >= min_controls)
    if enough_g.sum() < 2:
        raise InputError(
            f"No two genes vary in {min_cases} case datasets and {min_controls} others. "
            "Check that the studies share gene names, or lower --min-datasets."
        )
    return enough_g


def write_panel(
    context: Context[CoexpressionSettings], datasets: Datasets, genes: np.ndarray
) -> tuple[Panel, np.ndarray, np.ndarray]:
    """Score these aligned genes in every dataset.

    Returns
    -------
    The panel; each dataset's counts of usable, constant and sparse genes; and which genes vary in enough datasets.
    """
    settings = context.settings
    samples_d = datasets.column("samples")
    block_size = settings.block_size or _block_size(len(genes), samples_d.max(), context.lake.executors.cores)
    values_d = [max(view.size, len(genes) * len(view.rows)) for view in datasets.views]
    batches = planner.pack(values_d, HELD_VALUES)
    members = list(zip(datasets.views, datasets.levels, datasets.column("is_case").tolist(), strict=True))
    tasks = [members[batch.start : batch.stop] for batch in batches]

    scratch = Scratch(context.writer)
    scorer = _PanelWriter(scratch, Scoring.of(settings), genes, block_size)
    scored = context.map(scorer, tasks, f"Scoring {counted(len(genes), 'gene')}", SCORE_COST * sum(values_d))
    panel = Panel(scratch, [batch.path for batch in scored], batches, samples_d, genes, block_size)
    usable_2g = np.sum([batch.usable_2g for batch in scored], axis=0)
    return panel, np.vstack([batch.counts_d3 for batch in scored]), _in_enough_datasets(usable_2g, datasets, settings)


def _block_size(genes: int, max_samples: int, cores: int) -> int:
    """Reading grows with a block's width and arithmetic with its square, so blocks are as wide as can be shared out."""
    shared_out = max(MIN_BLOCK, genes / math.sqrt(2 * TASKS_PER_CORE * cores))
    return TILE * max(1, int(min(MAX_BLOCK, shared_out, BLOCK_VALUES / max_samples)) // TILE)
