"""The data behind the gene page: what every analysis found about each gene, in shards that load on demand."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import FEATURES, GENES
from exprlake.lake.snapshot import Snapshot
from exprlake.report.grids import grid_data, plain_columns
from exprlake.report.packing import write_packed
from exprlake.report.render import Entry

GENES_PER_SHARD = 256


class Source(NamedTuple):
    entry: Entry
    caption: str
    facts: pd.DataFrame
    files: Mapping[str, str]
    """The job's pages by key, to which a column ``module`` or ``cluster`` leads."""


class GenePages:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.sources: list[Source] = []

    def add(self, entry: Entry, files: Mapping[str, str]) -> None:
        """The docstring of a job's ``gene_facts`` is its caption, which may name settings and facts in braces."""
        result = entry.result
        if gene_facts := getattr(result.job.module("pages"), "gene_facts", None):
            caption = (gene_facts.__doc__ or "").format_map(result.run.settings | result.facts)
            self.sources.append(Source(entry, caption, gene_facts(result), files))

    def write(self, folder: Path) -> dict[str, Any]:
        """Returns what the search and the gene page must know before they load a shard."""
        studies = studies_of(self.snapshot).values()
        measured = self._measured(Counter(study.gene_list for study in studies if study.genes))
        genes = pd.Index(sorted(set(measured.index).union(*(own.facts["gene"].unique() for own in self.sources))))
        starts = range(0, len(genes) + GENES_PER_SHARD, GENES_PER_SHARD)
        shards = [_shards(source, genes, starts) for source in self.sources]
        for number in range(len(starts) - 1):
            write_packed(folder / f"genes-{number}.js", [next(own) for own in shards])
        aliases = self._aliases()
        return {
            "genes": genes.tolist(),
            "aliases": [aliases.get(gene, []) for gene in genes.tolist()],
            "measuredIn": measured.reindex(genes, fill_value=0).to_numpy(),
            "studies": len(studies),
            "genesPerShard": GENES_PER_SHARD,
            "sources": [(own.entry.title, own.entry.file(), own.caption) for own in self.sources],
        }

    def _measured(self, studies_by_list: Mapping[str, int]) -> pd.Series:
        """In how many studies each gene is measured."""
        counts = pa.table({"feature": pa.array([], pa.string()), "studies": pa.array([], pa.int64())})
        for name, studies in studies_by_list.items():
            own = self.snapshot.read(FEATURES, name, ["feature"])
            counts = pa.concat_tables([counts, own.append_column("studies", pa.repeat(studies, len(own)))])
            counts = counts.group_by("feature").aggregate([("studies", "sum")]).rename_columns(counts.column_names)
        return counts.to_pandas().set_index("feature")["studies"]

    def _aliases(self) -> dict[str, list[str]]:
        genes = self.snapshot.read(GENES).to_pydict()
        names = zip(genes["symbol"], genes["aliases"], genes["ensembl"], strict=True)
        return {symbol: aliases + ensembl for symbol, aliases, ensembl in names}


def _shards(source: Source, genes: pd.Index, starts: range) -> Iterator[dict[str, Any]]:
    """The source's grid for each run of ``genes``, with each row's place among them."""
    places = genes.get_indexer(pd.Index(source.facts["gene"]))
    order = places.argsort(kind="stable")
    places, columns = places[order], plain_columns(source.facts)
    columns.pop("gene", None)
    page_column = "module" if "module" in columns else "cluster"
    for start, stop in pairwise(np.searchsorted(places, starts)):
        rows = {name: column[order[start:stop]] for name, column in columns.items()}
        grid = grid_data(rows, source.entry.result.job.tables, page_column, source.files)
        yield grid | {"places": places[start:stop]}
