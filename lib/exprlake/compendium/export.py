"""Writing a table, or the stored matrix, to a file. No JVM is started."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.compendium.align import Aligned, align, stored_union
from exprlake.compendium.conditions import filter_rows
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.compendium.tables import EXPRESSION, GENE_EXPRESSION, INGESTED
from exprlake.errors import InputError
from exprlake.formats.gct import write_gct
from exprlake.formats.table_writer import ending_of, write_table
from exprlake.lake.snapshot import Snapshot

_TILE_BYTES = 2**24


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
    features, genes, reader = aligned.features, aligned.genes, aligned.reader
    if ending_of(path) == "gct":
        write_gct(path, len(features), _parts(aligned, feature=features, gene=np.where(genes == "", "na", genes)))
    elif ending_of(path) == "h5ad":
        from exprlake.formats.h5ad import write_h5ad

        var = pd.DataFrame({"gene": [gene or None for gene in genes]}, index=features, dtype=object)
        tiles = ((rows, reader.read(samples=rows)) for rows in reader.sample_tiles())
        write_h5ad(path, aligned.samples.set_axis(_sample_names(aligned)), var, tiles, _scale(aligned))
    else:
        write_table(path, _parts(aligned, feature=features))


def _parts(aligned: Aligned, **leading: np.ndarray) -> Iterator[pa.Table]:
    """Ranges of features, with the ``leading`` columns and then one for each sample."""
    names = [*leading, *_sample_names(aligned)]
    for tile in aligned.reader.feature_tiles(_TILE_BYTES):
        texts = [pa.array(cells[tile], pa.string()) for cells in leading.values()]
        yield pa.table(
            [*texts, *(pa.array(values, mask=np.isnan(values)) for values in aligned.reader.read(tile))], names
        )


def _sample_names(aligned: Aligned) -> list[str]:
    studies, samples = aligned.samples["study"], aligned.samples["sample"]
    return list(samples if samples.is_unique else studies + ":" + samples)


def _scale(aligned: Aligned) -> str | None:
    """The scale on which the values are stored, if all studies share it."""
    given = {study.scale for study in aligned.studies.values()}
    stored = {"log-ratio" if scale in RATIO_SCALES else scale if scale == "z-score" else "log2" for scale in given}
    return stored.pop() if len(stored) == 1 else None
