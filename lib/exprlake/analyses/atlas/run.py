"""The job: learn from the studies' profiles, make a few passes on executors, and build trees on the driver."""

import math
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.atlas import groups, tables
from exprlake.analyses.atlas.passes import UNFIT_SCALES, Moments, Passes, Preparation, Tile, tiles_of
from exprlake.analyses.atlas.reference import ReferenceProfiles, build_reference, reference_samples, validate
from exprlake.analyses.atlas.settings import DEFAULT_COMPONENTS, AtlasSettings
from exprlake.analyses.atlas.stored import long_form, usable_labels
from exprlake.analyses.atlas.summary import summarise
from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.label_columns import label_columns
from exprlake.analyses.names import feature_table, measured_genes
from exprlake.compendium.align import Aligned
from exprlake.errors import counted
from exprlake.lake.schema import Table
from exprlake.stats.anova import explained_shares
from exprlake.stats.enrichment import GeneSets
from exprlake.stats.pca.krylov import check_count
from exprlake.stats.quantile import QuantileSum, pooled_target, quantile_sum, quantile_target
from exprlake.stats.similarity import GroupSums, Views


def run(context: Context[AtlasSettings]) -> Outcome:
    """Find the principal components of all samples, and cluster their groups and the most variable features."""
    settings = context.settings
    aligned = _select(context)
    samples = aligned.samples
    sample_count, feature_count = aligned.reader.shape
    components = settings.components or max(1, min(DEFAULT_COMPONENTS, sample_count - 1, feature_count))
    check_count(components, sample_count, feature_count)
    context.lake.executors.warm_up(sample_count * feature_count)
    names, columns = groups.group_names(context, samples)
    scopes = groups.scopes_of(context, samples, names)
    gene_sets = context.gene_sets(settings.gene_sets, measured_genes(aligned))

    results: dict[Table, Any] = {}
    facts: dict[str, Any] = {"level": aligned.level, "group_by": columns}
    reference = None
    if settings.correct:
        chosen = reference_samples(context, aligned)
        reference = build_reference(context, chosen)
        validation = validate(context, chosen, reference)
        results |= {tables.PROFILES: reference.rows(), tables.VALIDATION: validation.rows}
        facts |= validation.facts | {"replicates": label_columns(samples, settings, "replicates")}
    preparation = _preparation(context, aligned, reference)

    group_s = scopes[0].group_s if scopes else np.zeros(sample_count, int)
    passes = Passes(context, aligned, preparation, components, group_s)
    moments = passes.find_moments(scopes[-1].member_s if scopes else np.ones(sample_count, bool))
    passes.converge()
    solver = passes.solver
    if not settings.components:
        components = max(1, min(solver.rank, max(solver.settled, solver.required)))
    loadings_gk = solver.loadings(components)
    views = _views(context, scopes, moments)
    groupings = [(own, scope.group_s) for own, scope in zip(views, scopes, strict=False)]
    score_files, scores_sk, sums = passes.score(loadings_gk, groupings)

    variance_g = moments.squares / (sample_count - 1)
    features = feature_table(aligned).assign(mean=moments.means, variance=variance_g, missing=moments.missing)
    variance_k = scores_sk.var(axis=0, ddof=1)
    shares = {"variance": variance_k, "variance_explained": variance_k / variance_g.sum()}
    results |= {
        tables.FEATURES: features,
        tables.COMPONENTS: pd.DataFrame(shares).assign(component=np.arange(len(variance_k)) + 1),
        tables.SCORES: score_files,
        tables.LOADINGS: long_form(features[["feature"]], loadings_gk, "loading"),
        tables.TARGET: pd.DataFrame({"position": np.arange(len(preparation.target)), "value": preparation.target}),
        tables.SAMPLES: samples[["study", "sample"]].assign(group_name=names),
        tables.ANNOTATIONS: _annotation_shares(samples, scores_sk),
    }
    if views:
        results |= _group_tables(scopes, views, sums, samples, features, gene_sets, settings)

    facts |= {
        "features": feature_count,
        "normalized": bool(len(preparation.target)),
        "imputed": preparation.correction is not None,
        "directions": len(preparation.correction.directions_kg) if preparation.correction else 0,
        "passes": passes.count,
        "missing": int(moments.missing.sum()),
    }
    _add_notes(context, facts, sample_count * feature_count, solver.converged)
    return Outcome(results, summarise(results, facts, settings), facts)


def _select(context: Context[AtlasSettings]) -> Aligned:
    settings = context.settings
    samples = context.select(settings.where, UNFIT_SCALES)
    studies = samples["study"].nunique()
    bare_majority = math.nextafter((studies // 2 + 1) / studies, 0)
    return context.align(samples, settings.level, settings.shared or bare_majority, settings.covered)


def _preparation(context: Context[AtlasSettings], aligned: Aligned, reference: ReferenceProfiles | None) -> Preparation:
    """One study has no batch effects to learn, and no other distribution to match."""
    settings = context.settings
    several = len(aligned.studies) > 1
    if settings.normalize == "none" or (settings.normalize == "auto" and not several):
        target = np.empty(0)
    elif reference:
        target = quantile_target(reference.profiles_pg)
    else:
        tiles = tiles_of(aligned.reader, pd.factorize(aligned.samples["study"])[0])
        sizes = [tile.size for tile in tiles]
        target = pooled_target(context.map(_sum_sorted, tiles, "Finding the mean distribution", sizes))
    if reference and several:
        return Preparation(target, reference.correction(target, settings.directions))
    return Preparation(target, None)


def _sum_sorted(tile: Tile) -> QuantileSum:
    return quantile_sum(tile.reader.read())


def _views(context: Context[AtlasSettings], scopes: list[groups.Scope], moments: Moments) -> list[Views]:
    """For each scope, the features that vary most in it. There are none if too few were measured."""
    if scopes and np.count_nonzero(~np.isnan(moments.means)) < groups.MIN_FEATURES:
        context.notes.append(f"Groups were not clustered: a correlation needs {groups.MIN_FEATURES} features.")
        return []
    squares = {"all": moments.squares, "subset": moments.subset_squares}
    return [groups.views_of(moments.means, squares[scope.name], context.settings) for scope in scopes]


def _group_tables(
    scopes: list[groups.Scope],
    views: list[Views],
    sums: list[GroupSums],
    samples: pd.DataFrame,
    features: pd.DataFrame,
    gene_sets: GeneSets,
    settings: AtlasSettings,
) -> dict[Table, pd.DataFrame]:
    """The trees of every scope, and the clusters of features in the narrowest."""
    by_scope = [groups.tree_tables(*own, samples["study"]) for own in zip(scopes, views, sums, strict=True)]
    trees = {table: pd.concat([frames[table] for frames in by_scope]) for table in by_scope[0]}
    return trees | groups.cluster_tables(scopes[-1], views[-1], sums[-1], features, gene_sets, settings)


def _annotation_shares(samples: pd.DataFrame, scores_sk: np.ndarray) -> pd.DataFrame:
    """What each component owes to study and to each label, the best label first."""
    study_s = pd.factorize(samples["study"])[0]
    numbers = range(1, scores_sk.shape[1] + 1)
    parts = [
        explained_shares(scores_sk, column, study_s).assign(annotation=name, component=numbers)
        for name, column in usable_labels(samples).items()
    ]
    if not parts:
        return pd.DataFrame()
    return pd.concat(parts).sort_values(["component", "adjusted_share"], ascending=[True, False], ignore_index=True)


def _add_notes(context: Context[AtlasSettings], facts: dict[str, Any], values: int, converged: bool) -> None:
    if facts["missing"]:
        fate = "were predicted from each sample's other features" if facts["imputed"] else "took the feature's mean"
        share = 100 * facts["missing"] / values
        context.notes.append(f"{counted(facts['missing'], 'missing value')} ({share:.2g}%) {fate}.")
    if facts["imputed"] and context.settings.directions and not facts["directions"]:
        labels = ", ".join(context.settings.replicates)
        context.notes.append(
            f"No batch effect could be learnt, since no two studies have samples with the same labels ({labels}). "
            "The components may follow study."
        )
    if not converged:
        context.notes.append(f"After {facts['passes']} passes the last components are still approximate.")
