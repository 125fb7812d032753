"""Writing a table, or the stored matrix, to a file. No JVM is started."""

import tempfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from exprlake.cluster.executors import NO_SPARK, Executors
from exprlake.compendium.access import sample_names
from exprlake.compendium.align import Aligned, align, stored_union
from exprlake.compendium.conditions import filter_rows
from exprlake.compendium.counts import count_reader
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.compendium.tables import EXPRESSION, GENE_EXPRESSION, INGESTED
from exprlake.errors import InputError
from exprlake.formats.matrix_writer import write_matrix
from exprlake.formats.table_writer import ending_of, write_table
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import Storage, Writer

COUNTS = "counts"
"""No stored table, but the values of count studies turned back into counts."""
_MATRICES = (EXPRESSION.name, GENE_EXPRESSION.name, COUNTS)
_TILE_BYTES = 2**28
"""A whole block of 65,536 samples. More samples are first transposed into a temporary folder."""


def export_table(
    snapshot: Snapshot,
    table: Table | str,
    path: str,
    where: str | None = None,
    name: str | None = None,
    matrix: str = INGESTED,
) -> None:
    """Write a table's rows that meet ``where``, or a matrix of the samples that do."""
    if path.startswith(f"{snapshot.storage.uri}/") and "/" in path.removeprefix(f"{snapshot.storage.uri}/"):
        raise InputError(f"{path}: is among the lake's own files. Export to another folder.")
    ending = ending_of(path)
    if table in _MATRICES:
        samples = select_samples(snapshot, where, matrix)
        if table == GENE_EXPRESSION.name:
            aligned = align(snapshot, samples, matrix, "gene")
        else:
            aligned = stored_union(snapshot, samples, matrix)
        _write_matrix(snapshot, path, aligned, as_counts=table == COUNTS)
    elif ending in ("gct", "h5ad"):
        raise InputError(f"{path}: only {', '.join(_MATRICES[:-1])} and {COUNTS} can be written as {ending}.")
    else:
        write_table(path, [filter_rows(snapshot.read(table, name), where)])


def _write_matrix(snapshot: Snapshot, path: str, aligned: Aligned, as_counts: bool) -> None:
    def reading(source: Aligned) -> Callable[..., np.ndarray]:
        return count_reader(snapshot, source) if as_counts else source.reader.read

    samples = aligned.samples
    names = list(sample_names(samples))
    read = reading(aligned)
    if ending_of(path) == "h5ad":
        from exprlake.formats.h5ad import write_h5ad

        var = pd.DataFrame({"gene": [gene or None for gene in aligned.genes]}, index=aligned.features, dtype=object)
        tiles = ((rows, read(samples=rows)) for rows in aligned.reader.sample_tiles())
        write_h5ad(path, samples.set_axis(names), var, tiles, COUNTS if as_counts else _scale(aligned))
        return
    with tempfile.TemporaryDirectory() as scratch:
        writer = Writer(Storage(scratch), "export")
        reader = aligned.reader.feature_major(writer, Executors(master=NO_SPARK), _TILE_BYTES)
        if reader is not aligned.reader:
            read = reading(replace(aligned, reader=reader))
        tiles = ((features, read(features)) for features in reader.feature_tiles(_TILE_BYTES))
        write_matrix(path, aligned.features, aligned.genes, names, tiles)


def _scale(aligned: Aligned) -> str | None:
    """The scale on which the values are stored, if all studies share it."""
    given = {study.scale for study in aligned.studies.values()}
    stored = {"log-ratio" if scale in RATIO_SCALES else scale if scale == "z-score" else "log2" for scale in given}
    return stored.pop() if len(stored) == 1 else None
