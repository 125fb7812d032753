"""The data behind the gene page: an index of names, and what is known of each gene, in shards that load on demand."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.pages import GeneForest, GeneSentences, GeneTable
from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import FEATURES, GENES
from exprlake.formats.symbols import SEVERAL
from exprlake.lake.snapshot import Snapshot
from exprlake.report.entry import Entry
from exprlake.report.grids import grid_data, plain_columns
from exprlake.report.levels import level_forest
from exprlake.report.packing import packed_script
from exprlake.report.render import Renderer

GENES_PER_SHARD = 256
MISSING = np.iinfo(np.int16).min
"""A forest's numbers travel as 16-bit counts of hundredths. This one stands for none."""
_MARK_COLUMNS = ["group", "pooled", "label", "series"]
"""These tell a forest's marks apart, and order them."""


class _Block:
    """Something that the page shows for each gene. Its rows are kept in order of gene, to be cut into shards."""

    about: dict[str, Any]
    """What is the same for all genes."""

    def __init__(self, gene_of_row: Any) -> None:
        self._codes, self.genes = pd.factorize(gene_of_row)

    def arrange(self, genes: pd.Index) -> None:
        """Learn the order of all the site's genes."""
        place_by_code = np.append(genes.get_indexer(pd.Index(self.genes)), -1)  # null has the code -1
        places = place_by_code[self._codes].astype(np.int32)
        self._order = places.argsort(kind="stable")
        self._places = places[self._order]

    def shard(self, first: int) -> dict[str, Any]:
        """The data of the ``GENES_PER_SHARD`` genes from this one on."""
        start, stop = np.searchsorted(self._places, np.array([first, first + GENES_PER_SHARD], np.int32))
        places = (self._places[start:stop] - first).astype(np.int16)
        return self._data(self._order[start:stop], places)

    def _data(self, rows: np.ndarray, places: np.ndarray) -> dict[str, Any]:
        """``rows`` are numbers of the block's rows, and ``places`` those of their genes within the shard."""
        raise NotImplementedError


class _Sentences(_Block):
    def __init__(self, block: GeneSentences) -> None:
        sentences = block.sentences.dropna()
        super().__init__(sentences.index)
        self._sentences = sentences.to_numpy(object)
        self.about = {"kind": "sentence"}

    def _data(self, rows: np.ndarray, places: np.ndarray) -> dict[str, Any]:
        return {"places": places, "sentences": self._sentences[rows]}


class _Table(_Block):
    def __init__(
        self,
        block: GeneTable,
        entry: Entry,
        page_files: Mapping[str, str],
        page_titles: Mapping[str, str],
        study_files: Mapping[str, str],
    ) -> None:
        super().__init__(block.rows["gene"])
        self._columns = plain_columns(block.rows)
        del self._columns["gene"]
        if block.page_column:
            keys = [None if key is None else str(key) for key in self._columns[block.page_column].tolist()]
            self._columns[block.page_column] = np.array([key and page_titles.get(key, key) for key in keys], object)
        files_by_title = {page_titles[key]: file for key, file in page_files.items()}
        self._context = (entry.result.job.tables, block.page_column, files_by_title, study_files)
        self.about = {"kind": "table", "caption": block.caption}

    def _data(self, rows: np.ndarray, places: np.ndarray) -> dict[str, Any]:
        columns = {name: column[rows] for name, column in self._columns.items()}
        return grid_data(columns, *self._context) | {"places": places}


class _Forest(_Block):
    """A forest plot for each gene. A mark is one estimate with its limits, such as a study's, in every gene's plot."""

    def __init__(self, block: GeneForest, study_files: Mapping[str, str]) -> None:
        rows = block.rows
        super().__init__(rows["gene"])
        keys = [column for column in _MARK_COLUMNS if column in rows]
        self._mark_of_row = rows.groupby(keys, observed=True, dropna=False).ngroup().to_numpy(np.int32)
        self._numbers = np.stack([_hundredths(rows[column]) for column in ("estimate", "lower", "upper")])

        self._mark_count = int(self._mark_of_row.max(initial=-1)) + 1
        # A mark's rows differ only in gene and numbers, so any of them can describe it.
        example_rows = np.empty(self._mark_count, int)
        example_rows[self._mark_of_row] = np.arange(len(rows))
        marks = rows.take(example_rows).reindex(columns=[*_MARK_COLUMNS, "detail"]).astype(object)
        marks["href"] = marks["label"].map(study_files)
        self.about = {
            "kind": "forest",
            "title": block.title,
            "axis": block.axis,
            "caption": block.caption,
            "reference": 1 if block.ratios else block.reference,
            "ratios": block.ratios,
            "marks": marks.astype(object).where(marks.notna(), None).to_dict("records"),
        }

    def _data(self, rows: np.ndarray, places: np.ndarray) -> dict[str, Any]:
        """Three arrays of marks by genes."""
        numbers = np.full((3, self._mark_count, GENES_PER_SHARD), MISSING, np.int16)
        numbers[:, self._mark_of_row[rows], places] = self._numbers[:, rows]
        return dict(zip(("estimate", "lower", "upper"), numbers, strict=True))


def _hundredths(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float, na_value=np.nan)
    limit = np.iinfo(np.int16).max
    counts = np.clip(np.rint(100 * values), -limit, limit)
    return np.nan_to_num(counts, nan=MISSING).astype(np.int16)


class GenePages:
    """Gathers what each analysis says of single genes, and writes it."""

    def __init__(self, snapshot: Snapshot, renderer: Renderer) -> None:
        self._snapshot = snapshot
        self._renderer = renderer
        self._blocks: list[_Block] = []
        self._analyses: list[dict[str, Any]] = []

    def add(self, entry: Entry, page_files: Mapping[str, str], page_titles: Mapping[str, str]) -> None:
        """Take in one analysis, given its pages' files and titles by key."""
        gene_blocks = getattr(entry.result.job.module("pages"), "gene_blocks", None)
        if not gene_blocks:
            return
        study_files = self._renderer.study_files
        for given in gene_blocks(entry.result) if entry.is_drawable else []:
            block: _Block
            if isinstance(given, GeneSentences):
                block = _Sentences(given)
            elif isinstance(given, GeneTable):
                block = _Table(given, entry, page_files, page_titles, study_files)
            else:
                block = _Forest(given, study_files)
            block.about["analysis"] = len(self._analyses)
            self._blocks.append(block)
        self._analyses.append(
            {"title": entry.title, "file": entry.file(), "staleness": entry.staleness, "isDrawn": entry.is_drawable}
        )

    def write(self) -> None:
        """Write the page, its index and its shards."""
        blocks = list(self._blocks)
        levels = level_forest(self._snapshot)
        if levels:
            blocks.append(_Forest(levels, self._renderer.study_files))

        studies = studies_of(self._snapshot).values()
        measured_in = self._measured_in(Counter(study.gene_list for study in studies if study.genes))
        named = set(measured_in.index.tolist()).union(*(block.genes.tolist() for block in blocks))
        genes = pd.Index(sorted(gene for gene in named if gene and SEVERAL not in gene))
        for block in blocks:
            block.arrange(genes)

        site = self._renderer.site
        for number, first in enumerate(range(0, len(genes), GENES_PER_SHARD)):
            site.write(f"genes-{number}.js", packed_script([block.shard(first) for block in blocks]))
        index = {
            "genes": genes.tolist(),
            **self._other_names(genes),
            "measuredIn": measured_in.reindex(genes, fill_value=0).to_numpy(),
            "studies": len(studies),
            "genesPerShard": GENES_PER_SHARD,
            "analyses": self._analyses,
            "blocks": [block.about for block in blocks],
        }
        site.write("gene-index.js", packed_script(index))
        self._renderer.write_gene_page()

    def _measured_in(self, studies_by_list: Mapping[str, int]) -> pd.Series:
        """In how many studies each gene is measured."""
        counts = pa.table({"feature": pa.array([], pa.string()), "studies": pa.array([], pa.int64())})
        for name, studies in studies_by_list.items():
            own = self._snapshot.read(FEATURES, name, ["feature"])
            counts = pa.concat_tables([counts, own.append_column("studies", pa.repeat(studies, len(own)))])
            counts = counts.group_by("feature").aggregate([("studies", "sum")]).rename_columns(counts.column_names)
        return counts.to_pandas().set_index("feature")["studies"]

    def _other_names(self, genes: pd.Index) -> dict[str, list[str]]:
        """Each gene's aliases, and its Entrez and Ensembl ids. Joined by tabs, they load quicker than lists."""
        aliases = {}
        ids = {}
        for row in self._snapshot.read(GENES).to_pylist():
            aliases[row["symbol"]] = "\t".join(row["aliases"])
            ids[row["symbol"]] = "\t".join(filter(None, [row["entrez"], *row["ensembl"]]))
        symbols = genes.tolist()
        return {"aliases": [aliases.get(gene, "") for gene in symbols], "ids": [ids.get(gene, "") for gene in symbols]}
