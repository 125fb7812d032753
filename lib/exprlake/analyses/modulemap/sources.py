"""The gene sets that a map starts from: files, an ontology, each study's clusters and a panel of tissues."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.analyses.context import Context
from exprlake.analyses.modulemap.arrays import UNFIT_SCALES
from exprlake.analyses.modulemap.settings import ModuleMapSettings
from exprlake.analyses.names import sample_names
from exprlake.compendium.align import StudyView
from exprlake.compendium.genes import match_sets
from exprlake.compendium.reader import Reader
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.compendium.summaries import SummaryKind, content_hash
from exprlake.errors import InputError, counted, few
from exprlake.formats.gaf import propagate, read_gaf
from exprlake.formats.obo import read_obo
from exprlake.paths import base_name
from exprlake.stats.centring import less_means
from exprlake.stats.enrichment import GeneSets
from exprlake.stats.modulemap.derived import GENES_PER_CLUSTER, MIN_ARRAYS, coexpressed, moving_genes, tissue_specific
from exprlake.stats.streams import stream

STUDY_CLUSTER = "study cluster"
MAX_CLUSTERED_STUDIES = 100


class StudyClusters(NamedTuple):
    """One study's clusters of co-expressed genes."""

    cluster_g: np.ndarray
    """For each of the study's own genes, its cluster from 1, or 0 for none."""


CLUSTERS = SummaryKind("modulemap clusters", StudyClusters)


@dataclass(frozen=True)
class Library:
    """Gene sets, and where each came from."""

    table: pd.DataFrame
    """A row per set: gene_set, source, and made_from (the study whose values gave it, if any)."""
    members: sparse.csr_array
    """Sets by the alignment's genes."""

    @classmethod
    def of(cls, sets: GeneSets, source: str, made_from: Iterable[str] | None = None) -> Self:
        columns = {"gene_set": sets.names, "source": source, "made_from": made_from and list(made_from)}
        return cls(pd.DataFrame(columns), sets.members)

    def genes_of(self, index: int) -> np.ndarray:
        return self.members.indices[self.members.indptr[index] : self.members.indptr[index + 1]]

    def fingerprint(self) -> str:
        return content_hash((self.table.to_csv(), self.members.indptr, self.members.indices))

    def hidden(self, views: list[StudyView]) -> np.ndarray:
        """The start and stop of the arrays that each set was made from, where scoring it would be circular."""
        ranges = {view.study: (view.rows[0], view.rows[-1] + 1) for view in views}
        return np.array([ranges.get(study, (0, 0)) for study in self.table["made_from"]])


def given_sets(context: Context[ModuleMapSettings], genes: np.ndarray) -> list[Library]:
    """All that need no pass over the selected studies."""
    settings = context.settings
    universe = genes.tolist()
    parts = [Library.of(context.gene_sets(sorted(settings.gene_sets), universe), "file")]
    if settings.ontology:
        parts.append(_ontology_sets(context, settings.ontology, universe))
    if settings.tissue_panel:
        parts.append(_tissue_sets(context, settings.tissue_panel, universe))
    return parts


def study_clusters(context: Context[ModuleMapSettings], views: list[StudyView], genes: np.ndarray) -> Library:
    """The clusters of co-expressed genes in each of the largest studies, if the settings ask for any."""
    settings = context.settings
    largest = sorted(views, key=lambda view: -len(view.rows))[:MAX_CLUSTERED_STUDIES]
    views = largest if settings.clusters_per_study else []
    method = settings.clusters_per_study, settings.threshold, settings.seed
    names = [view.study for view in views]
    summaries = context.cache.summarise(
        CLUSTERS, partial(_cluster_study, *method), views, "Clustering each study's genes", names, method, passes=10
    )
    sets = {}
    studies = []
    for view, summary in zip(views, summaries.load(), strict=True):
        cluster_g = view.on_common_features(summary.cluster_g, fill=0)
        for number in range(1, cluster_g.max() + 1):
            sets[f"{view.study} cluster {number}"] = genes[cluster_g == number]
            studies.append(view.study)
    return Library.of(GeneSets.over(sets, genes), STUDY_CLUSTER, studies or None)


def _cluster_study(clusters: int, threshold: float, seed: int, view: StudyView, study: str) -> StudyClusters:
    centred_ag = less_means(view.reader.read())
    genes = moving_genes(np.count_nonzero(np.abs(centred_ag) > threshold, axis=0))
    groups = coexpressed(centred_ag[:, genes], clusters, stream(seed, "study clusters", study))
    cluster_g = np.zeros(centred_ag.shape[1], np.int16)
    for number, group in enumerate(groups, start=1):
        cluster_g[genes[group]] = number
    return StudyClusters(cluster_g)


def combine(context: Context[ModuleMapSettings], parts: list[Library]) -> Library:
    """The sets of a usable size, in order of name."""
    least = context.settings.min_set_size
    most = context.settings.max_set_size
    table = pd.concat([part.table for part in parts], ignore_index=True)
    members = sparse.vstack([part.members for part in parts], format="csr")
    table["genes"] = np.diff(members.indptr)
    usable = table[table["genes"].between(least, most)].sort_values(["gene_set", "source"])
    if table.empty:
        raise InputError(
            f"No study gives a cluster, which takes {MIN_ARRAYS} arrays and {GENES_PER_CLUSTER} genes that move. "
            "Give sets with --gene-sets, or lower --threshold."
        )
    if usable.empty:
        raise InputError(
            f"No gene set has from {least:,} to {most:,} measured genes, of {len(table):,} in all. "
            "Give others with --gene-sets, or change --min-set-size and --max-set-size."
        )
    for unfit, size in ((table["genes"] < least, f"under {least:,}"), (table["genes"] > most, f"over {most:,}")):
        if unfit.any():
            context.notes.append(f"Left out {counted(int(unfit.sum()), 'set')} with {size} measured genes.")
    names = usable["gene_set"].astype(str)
    usable["gene_set"] = names.mask(names.duplicated(), names + " (" + usable["source"].astype(str) + ")")
    return Library(usable.reset_index(drop=True), members[usable.index.to_numpy()])


def _ontology_sets(context: Context[ModuleMapSettings], path: str, universe: list[str]) -> Library:
    ontology = read_obo(path)
    direct: dict[str, set[str]] = {}
    for gaf in context.settings.gaf:
        for term, genes in read_gaf(gaf).items():
            direct.setdefault(term, set()).update(genes)
    sets = {f"{ontology.terms[term].name} ({term})": genes for term, genes in propagate(direct, ontology).items()}
    files = few(map(base_name, context.settings.gaf))
    if not sets:
        raise InputError(f"{files}: names no term of {path}. It has {few(direct)}; that has {few(ontology.terms)}.")
    matched, note = match_sets(sets, universe, context.gene_names, files)
    unknown = sum(ontology.get(term) is None for term in direct)
    context.notes += [
        f"{base_name(path)} ({ontology.version or 'no version'}): {counted(len(sets), 'term')} have genes; "
        f"{unknown:,} of {len(direct):,} annotated terms are obsolete or not in it.",
        note,
    ]
    return Library.of(GeneSets.over(matched, universe), "ontology")


def _tissue_sets(context: Context[ModuleMapSettings], where: str, universe: list[str]) -> Library:
    panel = context.align(context.select(where, (*UNFIT_SCALES, *RATIO_SCALES)), "gene")
    context.selection.assign(panel.samples, "tissue panel")
    find = partial(_expressed, panel.reader, np.log2(context.settings.tissue_level))
    label = f"Reading {counted(len(panel.samples), 'panel array')}"
    tiles = context.map(find, panel.reader.sample_tiles(), label, len(panel.samples) * len(panel.features))
    expressed_by_array = [genes for tile, _ in tiles for genes in tile]
    measured_g = np.sum([counts_g for _, counts_g in tiles], axis=0)
    specific = tissue_specific(expressed_by_array, measured_g)
    tissues = panel.samples.reindex(columns=["tissue"])["tissue"].astype(object).fillna("tissue")
    names = tissues.astype(str) + " genes (" + sample_names(panel.samples) + ")"
    sets = {name: panel.features[genes] for name, genes in zip(names, specific, strict=True)}
    return Library.of(GeneSets.over(sets, universe), "tissue panel", panel.samples["study"].tolist())


def _expressed(reader: Reader, level: float, rows: slice) -> tuple[list[np.ndarray], np.ndarray]:
    """Each array's genes above ``level``, and how many of these arrays measure each gene."""
    values_ag = reader.read(samples=rows)
    return [np.flatnonzero(values > level).astype(np.int32) for values in values_ag], (~np.isnan(values_ag)).sum(axis=0)
