"""Storing a study of CEL files: its record, and its files of values, a run of arrays at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.intake import Intake
from exprlake.compendium.arrays.joint import Normalised, runs_of
from exprlake.compendium.arrays.quality import spread
from exprlake.compendium.blocks import write_blocks
from exprlake.compendium.genes import GeneNames
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.store import Stored, StudyWriter
from exprlake.compendium.studies import Study, fingerprint
from exprlake.compendium.tables import EXPRESSION, GENE_EXPRESSION
from exprlake.lake.schema import Table
from exprlake.lake.storage import DataFile
from exprlake.paths import folder_of
from exprlake.stats.arrays import median_polish, nuse, rle

ARRAYS_PER_FILE = 128
MIN_ARRAYS_TO_COMPARE = 3
"""Fewer arrays have no majority from which one could stand out."""


Measures = list[dict[str, float]]
"""Each array's, relative to the study's other arrays."""


def describe(intake: Intake, base: Study) -> Stored:
    """The study's record and labels, with no files yet. ``base`` gives all that the arrays do not decide."""
    arrays = intake.stored
    recipe = intake.plan.recipe
    paths = {array.file.path for array in arrays}
    study = replace(
        base,
        scale="log2",
        scale_origin=recipe.normalization,
        platform=base.platform or next((array.chip for array in arrays if array.chip), None),
        samples=[array.sample for array in arrays],
        features=len(intake.plan.source.layout.names_g),
        source=min(paths) if len(paths) == 1 else folder_of(min(paths)),
        source_fingerprint=fingerprint([array.file_fingerprint for array in arrays]),
        values_fingerprint=fingerprint(vars(recipe), [(array.sample, array.content_hash) for array in arrays]),
    )
    scan_dates = {array.sample: array.scan_date for array in arrays if array.scan_date}
    return Stored(study, descriptions={"scan_date": scan_dates})


def store(
    intake: Intake,
    described: Stored,
    writer: StudyWriter,
    stated: Sequence[str],
    names: GeneNames,
    kept_genes: Callable[[Study], list[DataFile]],
) -> Stored:
    """Write the fresh arrays' values. ``kept_genes`` gives the kept arrays' gene values under a study's gene map."""
    plan = intake.plan
    scratch = intake.scratch
    layout = intake.plan.source.layout
    assert scratch is not None
    files = [scan.values for scan in intake.fresh]
    values: Values
    if plan.vectors:
        values = SingleValues(scratch, files, plan.vectors.typical(layout.names_g))
    elif files:
        values = JointValues.of(intake.executors, scratch, files, layout.sizes_g)
    else:  # only verdicts or genes change
        values = SingleValues(scratch, [], np.zeros((1, len(layout.names_g))))
    stored, columns = writer.index(described.study, layout.names_g, values.typical_sg, stated, names)
    samples = [scan.array.sample for scan in intake.fresh]
    slot = stored.study.slot
    written, measures = store_values(intake.executors, values, stored.study, samples, columns)
    if intake.kept:
        written[EXPRESSION.name][:0] = plan.snapshot.files(EXPRESSION.name, slot)
        written[GENE_EXPRESSION.name][:0] = kept_genes(stored.study)
    stored.files |= {table: {slot: files} for table, files in written.items()}
    intake.fresh = [
        scan._replace(array=replace(scan.array, measures=scan.array.measures | relative))
        for scan, relative in zip(intake.fresh, measures, strict=True)
    ]
    return replace(stored, descriptions=described.descriptions)


@dataclass(frozen=True)
class SingleValues:
    """Expression that was worked out for each array by itself, with a scratch file for each."""

    scratch: Scratch
    files: Sequence[str]
    typical_sg: np.ndarray
    """By which each gene's probe set is chosen."""

    def read(self, rows: slice) -> tuple[np.ndarray, Measures]:
        """One run of arrays, as (arrays, sets). They have no measures relative to each other."""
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
        """Normalise and summarise arrays together, from the scratch files of their ``corrected`` intensities."""
        normalised, _ = Normalised.of(executors, scratch, corrected, sizes_g)
        files, means = zip(*normalised.map(executors, partial(_summarise, scratch), "Summarising"), strict=True)
        return cls(scratch, files, np.concatenate(means)[None], len(corrected))

    def read(self, rows: slice) -> tuple[np.ndarray, Measures]:
        """One run of arrays, as (arrays, sets), with each one's RLE and NUSE."""
        part = rows.start // ARRAYS_PER_FILE
        count = len(range(self.arrays)[rows])
        blocks = [self.scratch.get(path, part).reshape(3, count, -1) for path in self.files]
        values_sg, rle_sg, nuse_sg = np.concatenate(blocks, axis=2)
        if self.arrays < MIN_ARRAYS_TO_COMPARE:
            return values_sg, [{} for _ in values_sg]
        measures = [
            spread("rle", rle_g) | spread("nuse", nuse_g) for rle_g, nuse_g in zip(rle_sg, nuse_sg, strict=True)
        ]
        return values_sg, measures


Values = SingleValues | JointValues


def store_values(
    executors: Executors, values: Values, study: Study, samples: Sequence[str], columns: dict[Table, np.ndarray]
) -> tuple[dict[str, list[DataFile]], Measures]:
    """Write each table's ``columns`` of the values.

    Returns the new files by table, and each array's measures relative to the others.
    """

    def store_run(rows: slice) -> tuple[dict[Table, list[DataFile]], Measures]:
        values_sg, measures = values.read(rows)
        writer = values.scratch.writer
        names = samples[rows]
        written = {
            table: write_blocks(writer, table, study, names, values_sg, chosen) for table, chosen in columns.items()
        }
        return written, measures

    answers = executors.map(store_run, list(runs_of(len(samples), ARRAYS_PER_FILE)), "Storing arrays")
    files = {table.name: [file for written, _ in answers for file in written[table]] for table in columns}
    return files, [own for _, measures in answers for own in measures]


def _summarise(scratch: Scratch, y_ps: np.ndarray, sizes_g: np.ndarray) -> tuple[str, np.ndarray]:
    """Put one block's expression, RLE and NUSE in scratch. Return their path, and each set's mean."""
    expression_gs = median_polish(y_ps, sizes_g)
    results = np.stack([expression_gs.T, rle(expression_gs).T, nuse(y_ps, sizes_g).T])
    parts = (results[:, rows] for rows in runs_of(y_ps.shape[1], ARRAYS_PER_FILE))
    return scratch.put(parts), expression_gs.mean(axis=1)
