"""One gene against all others, and the stored network for other tools."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression import JOB
from exprlake.analyses.coexpression.cohorts import criteria_for, select_datasets
from exprlake.analyses.coexpression.genes import module_genes
from exprlake.analyses.coexpression.preparing import informative, own_genes, stored_moments
from exprlake.analyses.coexpression.scanning import describe_pairs
from exprlake.analyses.coexpression.settings import EdgeSettings, NetworkSettings, PartnersSettings
from exprlake.analyses.context import Context, query_context
from exprlake.analyses.result import Result
from exprlake.analyses.settings import inheriting
from exprlake.compendium.handle import Handle
from exprlake.compendium.reader import Reader
from exprlake.errors import InputError, counted, did_you_mean
from exprlake.formats.gene_sets import write_gmt
from exprlake.formats.graphml import write_graphml
from exprlake.lake.snapshot import Snapshot
from exprlake.progress import log
from exprlake.stats.coexpression import Criteria, Pairs, to_scores, z_moments
from exprlake.stats.coexpression.edges import evaluate
from exprlake.stats.coexpression.moments import ZMoments, comparable
from exprlake.stats.coexpression.scores import pair_correlations, usable_genes
from exprlake.stats.streams import stream

SAMPLED_GENES = 4096
_COLUMNS = [
    *("partner", "edge", "rms", "p_value", "direction", "case_mean", "control_mean"),
    *("measured_p", "case_datasets", "control_datasets"),
]


class Probed(NamedTuple):
    moments: ZMoments
    is_estimate: bool
    """Whether the moments come from a sample of the genes."""
    genes: np.ndarray
    """Those that have a correlation with the gene, as places among the aligned ones."""
    correlations: np.ndarray
    profiles: np.ndarray


@dataclass(frozen=True)
class Prober:
    """Correlates one gene with the others of a dataset."""

    reader: Reader
    settings: EdgeSettings
    gene: int

    def __call__(self, task: tuple[str, np.ndarray, ZMoments | None]) -> Probed:
        name, rows, moments = task
        own, settings, is_estimate = own_genes(self.reader, rows), self.settings, False
        scores_gs = to_scores(self.reader.read(own, rows).T, settings.correlation, settings.beta)
        if moments is None:
            usable = np.flatnonzero(usable_genes(scores_gs))
            sample = np.sort(stream(settings.seed, name).permutation(usable)[:SAMPLED_GENES])
            moments, is_estimate = z_moments(lambda _: scores_gs[sample]), len(sample) < len(usable)
        others = np.flatnonzero((own != self.gene) & (self.gene in own)).astype(np.int32)
        r, shared = pair_correlations(scores_gs, scores_gs, np.full_like(others, own.searchsorted(self.gene)), others)
        return Probed(moments, is_estimate, own[others], r, comparable(r, shared, moments.z_mean, moments.z_sd))


def partners(lake: Handle, given: PartnersSettings) -> pd.DataFrame:
    """The gene's edges, then its strongest other partners, with their comparable correlation in each dataset."""
    with query_context(lake, _with_stored_settings(lake.snapshot(), given)) as context:
        return _partners(context)


def _partners(context: Context[PartnersSettings]) -> pd.DataFrame:
    settings = context.settings
    aligned, datasets = select_datasets(context)
    name = context.gene_names.match([settings.gene], aligned.features).get(settings.gene)
    if name is None:
        raise InputError(f"No selected study has {settings.gene}.{did_you_mean(settings.gene, aligned.features)}")
    gene, stored = aligned.features.tolist().index(name), stored_moments(context.snapshot)
    tasks = [(dataset.dataset, dataset.rows, stored.get(dataset.fingerprint)) for dataset in datasets.itertuples()]
    probed = context.map(Prober(aligned.reader, settings, gene), tasks, f"Correlating {name}")
    if estimated := sum(one.is_estimate for one in probed):
        context.notes.append(
            f"The scale of {counted(estimated, 'dataset')} is estimated from {SAMPLED_GENES:,} genes, "
            "so values may differ slightly from a full run's."
        )

    datasets = datasets.join(pd.DataFrame([one.moments for one in probed]))
    datasets = datasets[informative(context, datasets)]
    criteria = criteria_for(datasets, settings)
    pairs = _strongest(gene, [probed[d] for d in datasets.index], len(aligned.features), criteria, settings.top)
    if pairs is None:
        raise InputError(
            f"{name} has correlations in too few datasets: a pair needs {criteria.min_cases} case datasets and "
            f"{criteria.min_controls} others. Lower --min-datasets."
        )
    table = describe_pairs(pairs, criteria).assign(
        partner=aligned.features[pairs.b_e], edge=(pairs.rms_e >= settings.min_rms) & (pairs.p_e <= settings.max_p)
    )
    table = table.sort_values(["edge", "rms"], ascending=False)[: max(settings.top, table["edge"].sum())]
    profiles = pd.DataFrame(pairs.profiles_ed[table.index], table.index, datasets["dataset"].tolist())
    return table[_COLUMNS].join(profiles).reset_index(drop=True)


def _strongest(gene: int, probed: list[Probed], genes: int, criteria: Criteria, top: int) -> Pairs | None:
    """The pairs that reach ``min_rms`` or are among the ``top``, tested; or None if no pair has enough datasets."""
    correlations_dg, profiles_dg = np.full((2, len(probed), genes), np.nan)
    for d, one in enumerate(probed):
        correlations_dg[d, one.genes], profiles_dg[d, one.genes] = one.correlations, one.profiles
    others = np.flatnonzero(criteria.enough_datasets(profiles_dg.T))
    if not len(others):
        return None
    rms = criteria.rms(profiles_dg.T)[others]
    others = others[rms >= np.sort(rms)[::-1][:top].min(initial=criteria.min_rms)]
    by_dataset = correlations_dg[:, others].T, profiles_dg[:, others].T
    return evaluate(np.full_like(others, gene), others, *by_dataset, replace(criteria, min_rms=0))


def _with_stored_settings(snapshot: Snapshot, given: PartnersSettings) -> PartnersSettings:
    runs = {name: run for (job, name), run in snapshot.analyses.items() if job == JOB.name}
    if given.name not in runs:
        if given.name != "default":
            raise InputError(f"There is no coexpression analysis '{given.name}'.{did_you_mean(given.name, runs)}")
        return given
    return inheriting(given, runs[given.name].settings, EdgeSettings)


def network(lake: Handle, settings: NetworkSettings) -> pd.DataFrame:
    """Write the files that are named, and return the edges."""
    result = Result(JOB, lake, lake.snapshot(), settings.name)
    edges = _edges_of(result, settings.module)
    if settings.graphml:
        genes = result.frame("genes").astype({"module": "Int64"}).set_index("gene")
        genes = genes[genes.index.isin(edges["gene_a"]) | genes.index.isin(edges["gene_b"])]
        write_graphml(settings.graphml, genes, edges.set_index(["gene_a", "gene_b"]))
        log.info("Wrote %s to %s.", counted(len(edges), "edge"), settings.graphml)
    if settings.gmt:
        members = module_genes(edges)
        write_gmt(settings.gmt, {f"MODULE_{module}": genes for module, genes in members.items()})
        log.info("Wrote %s to %s.", counted(len(members), "module"), settings.gmt)
    return edges


def _edges_of(result: Result, module: int | None) -> pd.DataFrame:
    edges = result.frame("edges")
    chosen = edges if module is None else edges[edges["module"] == module]
    if module is not None and chosen.empty:
        raise InputError(f"'{result.name}' has no module {module}; it has {edges['module'].nunique()}, from 1.")
    return chosen.astype({"module": "Int64"}).reset_index(drop=True)
