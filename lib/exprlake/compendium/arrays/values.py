"""From scanned arrays to a study's files of values, a run of arrays at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.joint import Normalised, runs_of
from exprlake.compendium.arrays.quality import spread
from exprlake.compendium.blocks import write_blocks
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.studies import Study
from exprlake.lake.schema import Table
from exprlake.lake.storage import DataFile
from exprlake.stats.arrays import median_polish, nuse, rle

ARRAYS_PER_FILE = 128
MIN_FELLOWS = 3
"""Fewer arrays have no majority from which one could stand out."""


Measures = list[dict[str, float]]
"""Each array's, relative to the study's other arrays."""


@dataclass(frozen=True)
class SingleValues:
    """Expression that was worked out for each array by itself, with a scratch file for each."""

    scratch: Scratch
    files: Sequence[str]
    typical_sg: np.ndarray
    """By which each gene's probe set is chosen."""

    def read(self, rows: slice) -> tuple[np.ndarray, Measures]:
        return np.stack([self.scratch.get(path) for path in self.files[rows]]), [{} for _ in self.files[rows]]


@dataclass(frozen=True)
class JointValues:
    """Expression from all arrays together, with a scratch file for each block of sets and a part for each run."""

    scratch: Scratch
    files: Sequence[str]
    typical_sg: np.ndarray
    arrays: int

    @classmethod
    def of(cls, executors: Executors, scratch: Scratch, corrected: Sequence[str], sizes_g: np.ndarray) -> Self:
        normalised, _ = Normalised.of(executors, scratch, corrected, sizes_g)
        files, means = zip(*normalised.map(executors, partial(_summarise, scratch), "Summarising"), strict=True)
        return cls(scratch, files, np.concatenate(means)[None], len(corrected))

    def read(self, rows: slice) -> tuple[np.ndarray, Measures]:
        part = rows.start // ARRAYS_PER_FILE
        count = len(range(self.arrays)[rows])
        blocks = [self.scratch.get(path, part).reshape(3, count, -1) for path in self.files]
        values_sg, rle_sg, nuse_sg = np.concatenate(blocks, axis=2)
        if self.arrays < MIN_FELLOWS:
            return values_sg, [{} for _ in values_sg]
        return values_sg, [spread("rle", r) | spread("nuse", n) for r, n in zip(rle_sg, nuse_sg, strict=True)]


Values = SingleValues | JointValues


def store_values(
    executors: Executors, values: Values, study: Study, samples: Sequence[str], columns: dict[Table, np.ndarray]
) -> tuple[dict[str, list[DataFile]], Measures]:
    """Write each table's ``columns``. Returns its new files."""

    def store_run(rows: slice) -> tuple[dict[Table, list[DataFile]], Measures]:
        values_sg, measures = values.read(rows)
        writer = values.scratch.writer
        names = samples[rows]
        return {t: write_blocks(writer, t, study, names, values_sg, chosen) for t, chosen in columns.items()}, measures

    answers = executors.map(store_run, list(runs_of(len(samples), ARRAYS_PER_FILE)), "Storing arrays")
    files = {table.name: [file for written, _ in answers for file in written[table]] for table in columns}
    return files, [own for _, measures in answers for own in measures]


def _summarise(scratch: Scratch, y_ps: np.ndarray, sizes_g: np.ndarray) -> tuple[str, np.ndarray]:
    expression_gs = median_polish(y_ps, sizes_g)
    results = np.stack([expression_gs.T, rle(expression_gs).T, nuse(y_ps, sizes_g).T])
    parts = (results[:, rows] for rows in runs_of(y_ps.shape[1], ARRAYS_PER_FILE))
    return scratch.put(parts), expression_gs.mean(axis=1)
