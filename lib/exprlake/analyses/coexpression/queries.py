"""One gene against all others, and the stored network for other tools."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression import JOB
from exprlake.analyses.coexpression.activation import side_means
from exprlake.analyses.coexpression.cohorts import (
    HELD_VALUES,
    SCORE_COST,
    Datasets,
    Scoring,
    blind_screen,
    check_design,
    rank_sum_criteria,
    split_into_datasets,
    summarise_datasets,
)
from exprlake.analyses.coexpression.modules import both_ends
from exprlake.analyses.coexpression.settings import EdgeSettings, NetworkSettings, PartnersSettings
from exprlake.analyses.context import Context, query_context
from exprlake.analyses.inputs import why_stale
from exprlake.analyses.result import Result
from exprlake.analyses.settings import inheriting
from exprlake.compendium.align import StudyView
from exprlake.compendium.handle import Handle
from exprlake.errors import InputError, counted, did_you_mean
from exprlake.formats.gene_sets import write_gmt
from exprlake.formats.graphml import write_graphml
from exprlake.progress import log
from exprlake.stats.coexpression import compare_sides, significance
from exprlake.stats.coexpression.difference import pooled
from exprlake.stats.coexpression.edges import evaluate
from exprlake.stats.coexpression.moments import comparable
from exprlake.stats.coexpression.scores import SampleLevels, pair_correlations
from exprlake.stats.fdr import benjamini_hochberg

GENES_AT_ONCE = 1024
_TEST_COLUMNS = ["direction", "p_value", "q_value"]
_COLUMNS = [
    *("partner", "correlation", "datasets", "edge", "direction"),
    *("case_correlation", "control_correlation", "p_value", "q_value"),
]


def partners(lake: Handle, given: PartnersSettings) -> pd.DataFrame:
    """The gene's best correlates in the selection and then its other edges, with each dataset's correlation."""
    stored = _stored_analysis(lake, given.name)
    settings = inheriting(given, stored.run.settings, EdgeSettings) if stored else given
    with query_context(lake, settings) as context:
        datasets = _datasets(context, asked_for_sides=bool({"contrast", "case", "control"} & given.model_fields_set))
        features = datasets.aligned.features
        name = context.gene_names.match([settings.gene], features).get(settings.gene)
        if name is None:
            raise InputError(f"No selected study has {settings.gene}.{did_you_mean(settings.gene, features)}")
        correlations_gd, shared_gd = _correlate(context, datasets, name)
        table = _pooled_table(name, correlations_gd, datasets)

        if not _can_be_tested(context, datasets):
            tests = pd.DataFrame(columns=_TEST_COLUMNS).astype({"p_value": float, "q_value": float})
        elif stored and _answers_for(stored, settings):
            edges = both_ends(stored.frame("edges"))
            tests = edges[edges["gene"] == name].set_index("partner")[_TEST_COLUMNS]
            context.notes.append(f"Edges are those of the analysis '{stored.name}'.")
        else:
            tests = _test(correlations_gd, shared_gd, table.index.to_numpy(), datasets, settings)

    table = table.join(tests, on="partner").sort_values("correlation", ascending=settings.opposite, kind="stable")
    table["edge"] = table["direction"].notna()
    table = table[(np.arange(len(table)) < settings.top) | table["edge"]]
    listed_gd = correlations_gd[table.index]
    design = datasets.design
    for side, members_d in (("case", design.case_d), ("control", ~design.case_d)):
        means = pooled(listed_gd[:, members_d], design.weight_d[members_d])
        table[f"{side}_correlation"] = means if datasets.sides else np.nan
    by_dataset = pd.DataFrame(listed_gd, table.index, datasets.table["dataset"].tolist())
    order = datasets.table.sort_values(["is_case", "tissue", "dataset"], ascending=[False, True, True])["dataset"]
    return table[_COLUMNS].join(by_dataset[order]).reset_index(drop=True)


def _stored_analysis(lake: Handle, name: str) -> Result | None:
    """The analysis whose settings hold, unless an older version of the method stored it."""
    snapshot = lake.snapshot()
    runs = {own: run for (job, own), run in snapshot.analyses.items() if job == JOB.name}
    if name not in runs and name != "default":
        raise InputError(f"There is no coexpression analysis '{name}'.{did_you_mean(name, runs)}")
    if name in runs and runs[name].inputs["method"] == str(JOB.version):
        return Result(JOB, lake, snapshot, name)
    return None


def _answers_for(stored: Result, settings: PartnersSettings) -> bool:
    """Whether the stored network is up to date, and has the settings that are asked for."""
    same = all(getattr(settings, name) == getattr(stored.settings, name) for name in EdgeSettings.model_fields)
    return same and not why_stale(JOB, stored.snapshot, stored.settings)


def _datasets(context: Context[PartnersSettings], asked_for_sides: bool) -> Datasets:
    """Those of the two sides or, if the selection lacks a side, all of it."""
    settings = context.settings
    try:
        samples, contrast = context.select_sides(settings.where, settings.contrast, settings.case, settings.control)
    except InputError:
        if asked_for_sides:
            raise
        samples = context.select(settings.where)
        contrast = None
    if contrast and contrast.is_numeric:
        raise InputError(f"Name a level of {contrast.column} by --case: co-expression is compared between two sides.")
    aligned, table, views = split_into_datasets(context, samples, contrast)
    return summarise_datasets(context, aligned, table, views, contrast.sides if contrast else [])


def _can_be_tested(context: Context[PartnersSettings], datasets: Datasets) -> bool:
    try:
        check_design(datasets.table, context.settings)
    except InputError:
        context.notes.append("No pair is marked as an edge, as too few datasets can be compared between two sides.")
        return False
    return True


@dataclass(frozen=True)
class _Correlator:
    """The task: correlate one aligned gene with all others in a dataset."""

    scoring: Scoring
    gene: int

    def __call__(self, task: tuple[StudyView, SampleLevels]) -> tuple[np.ndarray, np.ndarray]:
        view, levels = task
        samples, genes = view.reader.shape
        own_1s = self.scoring(view.reader.read(view.positions[[self.gene]]).T, levels)
        correlations = []
        shared = []
        step = max(1, HELD_VALUES // samples)
        for first in range(0, genes, step):
            scores_gs = self.scoring(view.reader.read(slice(first, first + step)).T, levels)
            r_g, shared_g = pair_correlations(own_1s, scores_gs, np.zeros(len(scores_gs)), np.arange(len(scores_gs)))
            correlations.append(r_g.astype(np.float32))
            shared.append(np.minimum(shared_g, 2**16 - 1).astype(np.uint16))
        return view.on_common_features(np.concatenate(correlations)), view.on_common_features(np.concatenate(shared), 0)


def _correlate(context: Context[Any], datasets: Datasets, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Aligned genes by datasets: each one's correlation with the named gene, and its number of samples."""
    features = datasets.aligned.features
    gene = features.tolist().index(name)
    having = [d for d, view in enumerate(datasets.views) if view.positions[gene] >= 0]
    tasks = [(datasets.views[d], datasets.levels[d]) for d in having]
    sizes = [SCORE_COST * view.size for view, _ in tasks]
    answers = context.map(_Correlator(Scoring.of(context.settings), gene), tasks, f"Correlating {name}", sizes)

    correlations_dg = np.full((len(datasets.views), len(features)), np.nan, np.float32)
    shared_dg = np.zeros(correlations_dg.shape, np.uint16)
    for d, (r_g, shared_g) in zip(having, answers, strict=True):
        correlations_dg[d] = r_g
        shared_dg[d] = shared_g
    correlations_dg[:, gene] = np.nan
    return correlations_dg.T, shared_dg.T


def _pooled_table(name: str, correlations_gd: np.ndarray, datasets: Datasets) -> pd.DataFrame:
    """The genes that share a third of the weight of the named gene's datasets, indexed by place."""
    weight_d = datasets.design.weight_d
    valid_gd = ~np.isnan(correlations_gd)
    if not valid_gd.any():
        raise InputError(f"{name} has no correlations: in every dataset, most of its values are equal or missing.")
    blocks = [slice(first, first + GENES_AT_ONCE) for first in range(0, len(valid_gd), GENES_AT_ONCE)]
    weight_g = np.concatenate([valid_gd[block] @ weight_d for block in blocks])
    columns = {
        "partner": datasets.aligned.features,
        "correlation": np.concatenate([pooled(correlations_gd[block], weight_d) for block in blocks]),
        "datasets": valid_gd.sum(axis=1),
    }
    return pd.DataFrame(columns)[weight_g >= weight_g.max() / 3]


def _test(
    correlations_gd: np.ndarray, shared_gd: np.ndarray, genes: np.ndarray, datasets: Datasets, settings: EdgeSettings
) -> pd.DataFrame:
    """Test one gene's strong pairs as the job would, with q-values among them alone. The index is the partner."""
    screen = blind_screen(datasets, settings)
    criteria = rank_sum_criteria(datasets, settings) if settings.by_ranks else None

    def profiles_of(rows: np.ndarray) -> np.ndarray:
        return comparable(correlations_gd[rows], shared_gd[rows].astype(float), screen.z_mean_d, screen.z_sd_d)

    counted_d = criteria.test.case_d if criteria else screen.counts_d
    blocks = np.array_split(genes, 1 + len(genes) // GENES_AT_ONCE)
    squares_g = np.concatenate([pooled(profiles_of(rows)[:, counted_d] ** 2) for rows in blocks])
    strong = genes[squares_g >= settings.min_rms**2]
    correlations_ed = correlations_gd[strong]

    if criteria:
        ranked = evaluate(strong, strong, correlations_ed, profiles_of(strong), criteria)
        strong = ranked.b_e
        p_e = ranked.p_e
        q_e = benjamini_hochberg(p_e)
        gained_e = ranked.gained_e
    else:
        differences = compare_sides(correlations_ed, datasets.design)
        p_e, q_e = significance(differences, settings.min_difference)
        gained_e = differences.adjusted * sum(side_means(correlations_ed, datasets.design).values()) > 0
    tests = pd.DataFrame({"p_value": p_e, "q_value": q_e}, datasets.aligned.features[strong])
    direction = pd.Series(np.where(gained_e, "gained", "lost"), tests.index, object)
    return tests.assign(direction=direction.where((q_e <= settings.fdr) & (p_e <= settings.p_limit)))


def network(lake: Handle, settings: NetworkSettings) -> pd.DataFrame:
    """Write the files that are named, and return the edges."""
    result = Result(JOB, lake, lake.snapshot(), settings.name)
    edges = result.frame("edges").astype({"module": "Int64"})
    overview = result.frame("overview")
    if settings.module is not None:
        if settings.module not in set(overview["module"]):
            raise InputError(f"'{result.name}' has no module {settings.module}; it has {len(overview)}, from 1.")
        edges = edges[edges["module"].isin([settings.module])].reset_index(drop=True)
        overview = overview[overview["module"] == settings.module]

    if settings.graphml:
        genes = result.frame("genes").astype({"module": "Int64"}).set_index("gene")
        genes = genes[genes.index.isin(edges["gene_a"]) | genes.index.isin(edges["gene_b"])]
        write_graphml(settings.graphml, genes, edges.set_index(["gene_a", "gene_b"]))
        log.info("Wrote %s to %s.", counted(len(edges), "edge"), settings.graphml)
    if settings.gmt:
        write_gmt(settings.gmt, {f"MODULE_{row.module}": row.members.split(", ") for row in overview.itertuples()})
        log.info("Wrote %s to %s.", counted(len(overview), "module"), settings.gmt)
    return edges
