"""Values for users' own work: as a pandas frame, as an AnnData, or gene by gene to their own function."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exprlake.cluster.executors import Executors
from exprlake.compendium.align import Aligned, align
from exprlake.compendium.genes import gene_names
from exprlake.compendium.reader import Reader
from exprlake.compendium.selection import select_samples
from exprlake.compendium.tables import GENES
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.lake.snapshot import Snapshot

if TYPE_CHECKING:
    from anndata import AnnData

GeneFunction = Callable[[pd.Series, pd.DataFrame], Any]
"""From one gene's values and the samples' labels to a number, a dictionary of numbers, or None."""
MAX_VALUES_IN_MEMORY = 2_000_000_000
VALUES_PER_CALL = 100_000
"""What a call of a user's function is taken to cost, in sizing its stage."""


def select_genes(snapshot: Snapshot, where: str | None, genes: str | Iterable[str] | None, matrix: str) -> Aligned:
    """The samples that meet ``where`` on these genes, in the order given, or on all genes. Aliases are understood."""
    aligned = align(snapshot, select_samples(snapshot, where, matrix), matrix, "gene")
    if genes is None:
        return aligned
    wanted = [genes] if isinstance(genes, str) else list(genes)
    official = gene_names(snapshot.storage, tuple(snapshot.files(GENES.name))).match(wanted, aligned.features)
    if missing := [name for name in wanted if name not in official]:
        hint = did_you_mean(missing[0], aligned.features)
        raise InputError(f"No selected study measures {few(missing, 10)}.{hint}")
    places = pd.Index(aligned.features).get_indexer(pd.Index(official.values()).unique())
    symbols = aligned.features[places]
    return replace(aligned, features=symbols, genes=symbols, reader=aligned.reader.reindexed(places))


def sample_names(samples: pd.DataFrame) -> pd.Index:
    """The samples' own names, or ``study:sample`` if two studies use one name."""
    names = samples["sample"] if samples["sample"].is_unique else samples["study"] + ":" + samples["sample"]
    return pd.Index(names.tolist())


def as_frame(aligned: Aligned) -> pd.DataFrame:
    """Genes by samples."""
    genes = pd.Index(aligned.features, name="gene")
    return pd.DataFrame(
        _read_whole(aligned.reader).T, genes, sample_names(aligned.samples).rename("sample"), copy=False
    )


def as_anndata(aligned: Aligned) -> "AnnData":
    """Samples by genes, with the samples' labels in ``obs``."""
    from anndata import AnnData

    obs = aligned.samples.set_axis(sample_names(aligned.samples))
    return AnnData(_read_whole(aligned.reader), obs=obs, var=pd.DataFrame(index=pd.Index(aligned.features)))


def _read_whole(reader: Reader) -> np.ndarray:
    samples, genes = reader.shape
    if samples * genes > MAX_VALUES_IN_MEMORY:
        raise InputError(
            f"{samples:,} samples by {genes:,} genes would take {4e-9 * samples * genes:,.0f} GB here. "
            "Narrow them by `where` or `genes`, or use lake.map_genes or lake.values, which work on the executors."
        )
    return reader.read()


def map_genes(executors: Executors, aligned: Aligned, function: GeneFunction) -> pd.DataFrame:
    """A row for each gene for which ``function`` gives an answer, indexed by gene."""
    samples, genes = aligned.reader.shape
    tiles = aligned.reader.feature_tiles()
    tasks = [(tile, aligned.features[tile]) for tile in tiles]
    task = partial(_map_tile, function, aligned.reader, aligned.samples)
    size = genes * (samples + VALUES_PER_CALL)
    answers = executors.map(task, tasks, f"Working through {counted(genes, 'gene')}", size)
    rows = {gene: row for answer in answers for gene, row in answer.items()}
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="gene"))


def _map_tile(
    function: GeneFunction, reader: Reader, samples: pd.DataFrame, task: tuple[slice, np.ndarray]
) -> dict[str, dict[str, Any]]:
    tile, genes = task
    rows = {}
    for gene, values_s in zip(genes, reader.read(tile).T, strict=True):
        answer = function(pd.Series(values_s, samples.index, dtype=float, name=gene), samples)
        if isinstance(answer, Mapping | pd.Series):
            rows[gene] = dict(answer.items())
        elif answer is not None:
            rows[gene] = {"value": answer}
    return rows
