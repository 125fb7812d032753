"""The first pass: each dataset's scores, and the moments of its correlations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.panel import Panel, read_scores, write_scores
from exprlake.analyses.coexpression.settings import EdgeSettings
from exprlake.analyses.coexpression.tables import DATASETS
from exprlake.analyses.context import Context
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.errors import counted, few
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import Writer
from exprlake.stats.coexpression import to_scores, z_moments
from exprlake.stats.coexpression.moments import ZMoments
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.scores import MIN_SHARED, usable_genes

BLOCK_VALUES = 2**23


class Prepared(NamedTuple):
    path: str
    usable: np.ndarray
    """For each of the dataset's own genes."""
    sparse: int
    moments: ZMoments


def platform_of(reader: Reader, rows: np.ndarray) -> int:
    """Which of the reader's gene lists a dataset has."""
    return int(reader.list_of_file[reader.file_s[rows[0]]])


def own_genes(reader: Reader, rows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(reader.positions[platform_of(reader, rows)] >= 0)


def stored_moments(snapshot: Snapshot) -> dict[str, ZMoments]:
    """By fingerprint, from all of the lake's analyses."""
    stored = snapshot.frame(DATASETS, columns=["fingerprint", *ZMoments._fields])
    return {mark: ZMoments(*moments) for mark, *moments in stored.itertuples(index=False)}


def informative(context: Context[Any], datasets: pd.DataFrame) -> np.ndarray:
    """Which datasets have correlations that differ, as they must to be standardised."""
    keep = (datasets["z_sd"] > 1e-3).to_numpy()
    if not keep.all():
        names = datasets.loc[~keep, "dataset"]
        context.notes.append(f"Left out {counted(len(names), 'dataset')} with too few genes that vary: {few(names)}.")
    return keep


@dataclass(frozen=True)
class Preparer:
    """It sees a dataset's own genes only, so its moments are the same whatever else is selected."""

    reader: Reader
    writer: Writer
    settings: EdgeSettings

    def __call__(self, task: tuple[np.ndarray, ZMoments | None]) -> Prepared:
        rows, known = task
        genes, step = own_genes(self.reader, rows), TILE * max(1, BLOCK_VALUES // (TILE * len(rows)))
        usable, sparse = np.zeros(len(genes), bool), np.zeros(len(genes), bool)
        blocks = [slice(first, first + step) for first in range(0, len(genes), step)]

        def scores_of(block: slice) -> np.ndarray:
            values_sg = self.reader.read(genes[block], rows)
            scores_gs = to_scores(values_sg.T, self.settings.correlation, self.settings.beta)
            usable[block] = usable_genes(scores_gs)
            sparse[block][~usable[block]] = (~np.isnan(values_sg[:, ~usable[block]])).sum(axis=0) < MIN_SHARED
            return scores_gs

        path = write_scores(self.writer, map(scores_of, blocks))
        return Prepared(path, usable, int(sparse.sum()), known or self._moments(path, usable, len(rows), step))

    def _moments(self, path: str, usable: np.ndarray, samples: int, step: int) -> ZMoments:
        file, rows = self.writer.storage.open(path), np.flatnonzero(usable)
        blocks = np.split(rows, rows.searchsorted(range(step, len(usable), step)))
        return z_moments(lambda number: read_scores(file, blocks[number], samples), len(blocks))


def prepare(context: Context[Any], aligned: Aligned, datasets: pd.DataFrame) -> pd.DataFrame:
    """``datasets`` with their moments, counts of genes, ``usable`` genes and the ``path`` of their scores."""
    stored, order = stored_moments(context.snapshot), np.argsort(-datasets["samples"].to_numpy(), kind="stable")
    tasks = [(dataset.rows, stored.get(dataset.fingerprint)) for dataset in datasets.iloc[order].itertuples()]
    preparer = Preparer(aligned.reader, context.writer, context.settings)
    prepared = pd.DataFrame(context.map(preparer, tasks, f"Preparing {counted(len(tasks), 'dataset')}"), order)
    datasets = datasets.join(prepared).join(pd.DataFrame(prepared["moments"].tolist(), order))
    datasets["genes"] = datasets["usable"].map(np.count_nonzero)
    datasets["constant"] = datasets["usable"].map(len) - datasets["genes"] - datasets["sparse"]
    if reused := sum(known is not None for _, known in tasks):
        context.notes.append(f"Reused the stored moments of {counted(reused, 'dataset')}.")
    context.notes += _flaws(datasets)
    datasets = datasets[informative(context, datasets)].reset_index(drop=True)
    return datasets.assign(position=datasets.index)


def _flaws(datasets: pd.DataFrame) -> Iterator[str]:
    flaws = {
        "constant": ("constant gene", "", "have no correlations there"),
        "sparse": ("gene", f" with under {MIN_SHARED} values", "have no correlations there"),
        "duplicates": ("pair", " of duplicate probes or genes", "are held just under a correlation of 1"),
    }
    for column, (noun, detail, fate) in flaws.items():
        if total := int(datasets[column].sum()):
            worst = datasets.loc[datasets[column].idxmax()]
            yield (
                f"Found {counted(total, noun)}{detail}, summed over {counted((datasets[column] > 0).sum(), 'dataset')} "
                f"({worst[column]:,} in {worst['dataset']}); they {fate}."
            )


def open_panel(reader: Reader, datasets: pd.DataFrame, min_cases: int, min_controls: int) -> Panel:
    """The prepared datasets over the genes that vary in enough of them to have an edge."""
    counts = np.zeros((2, reader.shape[1]), int)
    for dataset in datasets.itertuples():
        counts[int(dataset.is_case), own_genes(reader, dataset.rows)] += dataset.usable
    genes = np.flatnonzero((counts[1] >= min_cases) & (counts[0] >= min_controls))
    present = reader.positions >= 0
    rows = np.where(present, np.cumsum(present, axis=1, dtype=np.int32) - 1, -1)[:, genes]
    platform_d = np.array([platform_of(reader, own) for own in datasets["rows"]])
    return Panel(reader.storage, datasets["path"].tolist(), datasets["samples"].to_numpy(), platform_d, rows, genes)
