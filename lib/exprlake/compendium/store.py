"""Writing one study's values and its genes, in a task."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from exprlake.compendium.blocks import write_blocks
from exprlake.compendium.genes import GeneNames
from exprlake.compendium.lists import CHIPS_REMEMBERED, GeneMap, gene_map, in_stored_order, list_name
from exprlake.compendium.studies import Study, values_digest
from exprlake.compendium.tables import EXPRESSION, FEATURES, GENE_EXPRESSION, GENE_MAPS
from exprlake.lake.runs import Changes
from exprlake.lake.schema import Table
from exprlake.lake.storage import DataFile, Writer

_NO_NAMES = GeneNames()


@dataclass
class Stored:
    """A study that is written but not yet published. Pass it to ``catalog_changes``."""

    study: Study
    files: Changes = field(default_factory=dict)
    descriptions: dict[str, dict[str, str]] | None = None
    """The file's own labels (key, then sample, then value), or None to keep those that are stored."""


@dataclass(frozen=True)
class StudyWriter:
    """Writes studies' values, feature lists and gene maps as files of one run."""

    writer: Writer
    known: Container[str] = frozenset()
    """Hashes of lists and maps that the lake has, and that need no writing."""

    def store(
        self,
        study: Study,
        features: Sequence[str],
        values_sg: np.ndarray,
        stated: Sequence[str] | None = None,
        names: GeneNames | None = None,
    ) -> Stored:
        """Write log2 values for ``study.samples``. ``stated`` is each feature's gene, by default its own name."""
        stored, columns = self.index(study, features, values_sg, stated, names)
        digest = values_digest(stored.study)
        missing = 0
        for values in values_sg:
            digest.update(values[columns[EXPRESSION]].astype(np.float32, copy=False))
            missing += int(np.isnan(values).sum())
        stored.study = replace(stored.study, missing=missing, values_fingerprint=digest.hexdigest()[:20])
        for table, chosen in columns.items():
            blocks = write_blocks(self.writer, table, study, study.samples, values_sg, chosen)
            stored.files[table.name] = {study.slot: blocks}
        return stored

    def index(
        self,
        study: Study,
        features: Sequence[str],
        typical_sg: np.ndarray,
        stated: Sequence[str] | None = None,
        names: GeneNames | None = None,
    ) -> tuple[Stored, dict[Table, np.ndarray]]:
        """All of ``store`` but the values: the study's lists and map, and the columns that each table is to hold.

        ``typical_sg`` decides which feature stands for a gene.
        """
        labels, order = in_stored_order(tuple(features))
        stored = Stored(study)
        stored.study = replace(study, features=len(labels), feature_list=self._keep_list(stored, labels))
        in_order = np.array(features if stated is None else stated, dtype=object)[order]
        genes = gene_map(labels, tuple(in_order), names or _NO_NAMES)
        self._keep_genes(stored, genes)
        chosen = genes.best_features(typical_sg, order) if genes.collapses else order[:0]
        return stored, {EXPRESSION: order, GENE_EXPRESSION: order[chosen]}

    def map_genes(
        self,
        stored: Stored,
        features: list[str],
        stated: list[str],
        names: GeneNames,
        load: Callable[[], np.ndarray],
        typical_sg: np.ndarray | None = None,
    ) -> None:
        """Give a stored study this gene map, unless it has it. ``load`` gives its values."""
        study = stored.study
        genes = gene_map(tuple(features), tuple(stated), names)
        blocks = []
        if genes.name == study.gene_map:
            return
        self._keep_genes(stored, genes)
        if genes.collapses:
            values_sg = load()
            chosen = genes.best_features(values_sg if typical_sg is None else typical_sg, np.arange(len(features)))
            blocks = write_blocks(self.writer, GENE_EXPRESSION, study, study.samples, values_sg, chosen)
        stored.files[GENE_EXPRESSION.name] = {study.slot: blocks}

    def _keep_genes(self, stored: Stored, genes: GeneMap) -> None:
        if genes.name not in self.known:
            stored.files[GENE_MAPS.name] = {genes.name: [_write_map(self.writer, genes)]}
        stored.study = replace(
            stored.study,
            genes=len(genes.symbols),
            gene_list=self._keep_list(stored, genes.symbols),
            gene_map=genes.name,
            has_probes=genes.has_probes,
        )

    def _keep_list(self, stored: Stored, features: tuple[str, ...]) -> str:
        name = list_name(features)
        if name not in self.known:
            stored.files.setdefault(FEATURES.name, {})[name] = [_write_list(self.writer, features)]
        return name


@lru_cache(2 * CHIPS_REMEMBERED)
def _write_list(writer: Writer, features: tuple[str, ...]) -> DataFile:
    """Once in each process of a run, however many of its studies have the list."""
    rows = {"position": np.arange(len(features)), "feature": features}
    return writer.write_groups(FEATURES.name, [FEATURES.to_arrow(rows, feature_list=list_name(features))], {})


@lru_cache(CHIPS_REMEMBERED)
def _write_map(writer: Writer, genes: GeneMap) -> DataFile:
    rows = {"position": np.arange(len(genes.stated)), "stated": genes.stated, "gene": genes.resolved}
    return writer.write_groups(GENE_MAPS.name, [GENE_MAPS.to_arrow(rows, gene_map=genes.name)], {})
