"""Writing a table, or the stored matrix, to a file. No JVM is started."""

import pandas as pd

from exprlake.compendium.align import Aligned, align, stored_union
from exprlake.compendium.conditions import filter_rows
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.compendium.tables import EXPRESSION, GENE_EXPRESSION, INGESTED
from exprlake.errors import InputError
from exprlake.formats.matrix_writer import write_matrix
from exprlake.formats.table_writer import ending_of, write_table
from exprlake.lake.snapshot import Snapshot

_TILE_BYTES = 2**28
"""A whole block of 65,536 samples. Narrower tiles would read each block several times."""


def export_table(
    snapshot: Snapshot,
    table: str,
    path: str,
    where: str | None = None,
    name: str | None = None,
    matrix: str = INGESTED,
) -> None:
    if table == EXPRESSION.name:
        _write_matrix(path, stored_union(snapshot, select_samples(snapshot, where, matrix), matrix))
    elif table == GENE_EXPRESSION.name:
        _write_matrix(path, align(snapshot, select_samples(snapshot, where, matrix), matrix, "gene"))
    elif (ending := ending_of(path)) in ("gct", "h5ad"):
        raise InputError(f"{path}: only {EXPRESSION.name} and {GENE_EXPRESSION.name} can be written as {ending}.")
    else:
        write_table(path, [filter_rows(snapshot.read(table, name), where)])


def _write_matrix(path: str, aligned: Aligned) -> None:
    samples, reader = aligned.samples, aligned.reader
    names = list(samples["sample"] if samples["sample"].is_unique else samples["study"] + ":" + samples["sample"])
    if ending_of(path) == "h5ad":
        from exprlake.formats.h5ad import write_h5ad

        var = pd.DataFrame({"gene": [gene or None for gene in aligned.genes]}, index=aligned.features, dtype=object)
        tiles = ((rows, reader.read(samples=rows)) for rows in reader.sample_tiles())
        write_h5ad(path, samples.set_axis(names), var, tiles, _scale(aligned))
    else:
        tiles = ((features, reader.read(features)) for features in reader.feature_tiles(_TILE_BYTES))
        write_matrix(path, aligned.features, aligned.genes, names, tiles)


def _scale(aligned: Aligned) -> str | None:
    """The scale on which the values are stored, if all studies share it."""
    given = {study.scale for study in aligned.studies.values()}
    stored = {"log-ratio" if scale in RATIO_SCALES else scale if scale == "z-score" else "log2" for scale in given}
    return stored.pop() if len(stored) == 1 else None
