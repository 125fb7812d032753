"""The job: align, normalise if need be, make a few passes on executors, and build trees on the driver."""

import numpy as np
import pandas as pd

from exprlake.analyses.atlas import tables
from exprlake.analyses.atlas.annotations import annotation_shares
from exprlake.analyses.atlas.clusters import cluster_tables
from exprlake.analyses.atlas.cohorts import group_names, keys_of, scopes_of, select_and_align
from exprlake.analyses.atlas.normalising import normalise
from exprlake.analyses.atlas.passes import Passes, started_solver
from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.analyses.atlas.stored import by_component, long_form
from exprlake.analyses.atlas.summary import summarise
from exprlake.analyses.atlas.survey import compare_groups
from exprlake.analyses.atlas.trees import group_tables
from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.names import feature_table, measured_genes
from exprlake.errors import counted
from exprlake.stats.pca.krylov import check_count

FEWEST_TO_CORRELATE = 3


def run(context: Context[AtlasSettings]) -> Outcome:
    settings = context.settings
    aligned = select_and_align(context)
    samples, (height, width) = aligned.samples, aligned.reader.shape
    check_count(settings.components, height, width)
    names, columns = group_names(context, samples)
    scopes = scopes_of(context, samples, names)
    gene_sets = context.gene_sets(settings.gene_sets, measured_genes(aligned))

    reader, target = normalise(context, aligned)
    passes = Passes(context, reader, started_solver(context, reader, _earlier_scores(context, samples)))
    moments = passes.find_moments(scopes[-1].member_s if scopes else np.ones(height, bool))
    features = feature_table(aligned).assign(
        mean=moments.means, variance=moments.squares / (height - 1), missing=moments.missing
    )
    results = {tables.FEATURES: features}
    if scopes and features["mean"].count() >= FEWEST_TO_CORRELATE:
        comparisons, means = compare_groups(passes, scopes, moments, settings)
        results |= group_tables(comparisons, samples["study"])
        results |= cluster_tables(means, features, gene_sets, settings)
    elif scopes:
        context.notes.append(f"Groups were not clustered: a correlation needs {FEWEST_TO_CORRELATE} features.")

    found = passes.components()
    shares = {"variance": found.variances, "variance_explained": found.variances / features["variance"].sum()}
    results |= {
        tables.COMPONENTS: pd.DataFrame(shares).assign(component=np.arange(settings.components) + 1),
        tables.SCORES: long_form(samples[["study", "sample"]], found.scores_sc, "score"),
        tables.LOADINGS: long_form(features[["feature"]], found.loadings_gc, "loading"),
        tables.TARGET: pd.DataFrame({"position": np.arange(len(target)), "value": target}),
        tables.SAMPLES: samples[["study", "sample"]].assign(group_name=names),
        tables.ANNOTATIONS: annotation_shares(samples, found.scores_sc),
    }
    if missing := int(moments.missing.sum()):
        share = 100 * missing / (height * width)
        context.notes.append(f"{counted(missing, 'missing value')} ({share:.2g}%) took the feature's mean.")
    if not passes.solver.converged:
        context.notes.append(f"After {passes.count} passes the last components are still approximate.")
    facts = {
        "level": aligned.level,
        "group_by": columns,
        "normalized": bool(len(target)),
        "passes": passes.count,
        "missing": missing,
    }
    return Outcome(results, summarise(results, facts, settings), facts)


def _earlier_scores(context: Context[AtlasSettings], samples: pd.DataFrame) -> np.ndarray | None:
    """From this analysis's last run, with NaN for samples that are new; None unless it had most of them."""
    settings = context.settings
    if not settings.warm_start or not context.snapshot.files(tables.SCORES.name, settings.name):
        return None
    earlier = by_component(context.snapshot.frame(tables.SCORES, settings.name), "score").reindex(keys_of(samples))
    return earlier.to_numpy()[:, : settings.components] if 2 * earlier[1].count() > len(samples) else None
