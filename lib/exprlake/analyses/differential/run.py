"""The job: reduce each study to its effects on the executors, then pool, test, rank and annotate them."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.differential import pooled, tables
from exprlake.analyses.differential.cohorts import SIDE, TISSUE, Comparison, select_comparison
from exprlake.analyses.differential.genes import overlaps, ranked_sets, significant_genes
from exprlake.analyses.differential.sample_level import apply_sample_model
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.studies import FILES_FACT, ObservedEffects, observe_effects, write_studies
from exprlake.analyses.differential.summary import summarise
from exprlake.analyses.names import feature_table, measured_genes, of_one_gene
from exprlake.errors import InputError
from exprlake.stats.enrichment import GeneSets


def run(context: Context[DifferentialSettings]) -> Outcome:
    """Estimate each feature's effect in each study, pool and test the effects, and test the gene sets."""
    settings = context.settings
    if settings.call_by == "permutation" and settings.permutations == 0:
        raise InputError("Calling features by permutation needs --permutations above 0.")
    comparison = select_comparison(context)
    aligned = comparison.aligned
    measured = measured_genes(aligned) if settings.gene_sets or settings.known_genes else []
    gene_sets = context.gene_sets(settings.gene_sets, measured)
    known = context.gene_sets(settings.known_genes, measured)

    observed = observe_effects(context, comparison)
    features = pa.array(aligned.features, pa.string())
    estimates = pooled.pool_estimates(observed, features, settings)
    _test(context, comparison, observed, estimates)
    effects = estimates.effects.join(feature_table(aligned))
    effects = pooled.ranked(effects.reindex(columns=tables.EFFECTS.schema.names), settings)

    genes = significant_genes(effects, known)
    tested_genes = of_one_gene(effects[effects["status"] == "ok"])["gene"].unique() if measured else []
    by_rank = len(gene_sets) and settings.set_test == "ranked"
    sets = ranked_sets(context, observed, effects, gene_sets) if by_rank else pd.DataFrame()
    counted_sets = GeneSets.over({}, []) if by_rank else gene_sets.within(tested_genes)
    enrichment = overlaps(genes, counted_sets, known.within(tested_genes))

    study_files, file_names = write_studies(context, observed, aligned.features)
    facts = estimates.facts | _design_facts(comparison, observed, settings) | {FILES_FACT: file_names}
    results: dict[Any, Any] = {
        tables.EFFECTS: effects,
        tables.GENES: genes,
        tables.STUDIES: study_files,
        tables.TISSUES: estimates.tissues,
        tables.AGREEMENT: estimates.agreement,
        tables.VARIANCES: _variance_rows(estimates.variances_g, features),
        tables.GENE_SETS: sets,
        tables.ENRICHMENT: enrichment,
    }
    return Outcome(results, summarise(effects, genes, sets, enrichment, estimates.agreement, facts, settings), facts)


def _test(
    context: Context[DifferentialSettings],
    comparison: Comparison,
    observed: ObservedEffects,
    estimates: pooled.Estimates,
) -> None:
    """Run the default test, the sample-level model where it is wanted, and the permutation test of the deciding one."""
    settings = context.settings
    draws = settings.draws(len(observed.views))
    permutation = pooled.apply_default_test(context, observed, estimates, 0 if settings.tests_samples else draws)
    if settings.tests_samples:
        permutation = apply_sample_model(context, comparison, estimates, draws)
    elif settings.variances or (settings.formula and comparison.formula.random):
        apply_sample_model(context, comparison, estimates, draws=0)
    if permutation:
        pooled.add_permutation_test(estimates, permutation, settings.fdr)


def _design_facts(comparison: Comparison, observed: ObservedEffects, settings: DifferentialSettings) -> dict[str, Any]:
    """What was compared, for the summary and the report."""
    contrast = comparison.contrast
    side_names = [_side_name(contrast.column, side) for side in contrast.sides]
    samples = comparison.samples
    if not settings.tests_samples:
        samples = samples.iloc[np.concatenate([view.rows for view in observed.views])]
    models = observed.studies["model"].str.split(", ").explode().value_counts()
    side_counts = samples[SIDE].value_counts()
    return {
        "contrast": str(contrast) if contrast.is_numeric else " against ".join(side_names),
        "sides": contrast.sides,
        "side_names": side_names,
        "level": comparison.aligned.level,
        "fixed_terms": observed.fitter.fixed,
        "covariates": [name for name in observed.labels[0].covariates if name != contrast.column],
        "min_group": comparison.min_group,
        "side_counts": {str(side): int(count) for side, count in side_counts.items()},
        "study_count": int(samples["study"].nunique()),
        "tissue_names": sorted(samples[TISSUE].unique()),
        "study_models": {str(model): int(count) for model, count in models.items()},
        "centred": observed.studies.loc[observed.studies["centred"].astype(bool), "study"].tolist(),
    }


def _side_name(column: str, side: str) -> str:
    """A level such as ``1`` or ``yes`` means nothing without its column."""
    is_code = re.fullmatch(r"(non-)?(.|[-+\d.]+|[IV]+|yes|no|true|false|pos(itive)?|neg(ative)?)", side, re.IGNORECASE)
    return f"{column} = {side}" if is_code else side


def _variance_rows(variances_g: dict[str, np.ndarray], features: pa.Array) -> dict[str, Any]:
    variances_gk = np.column_stack(list(variances_g.values()))
    feature, term = np.nonzero(~np.isnan(variances_gk))
    terms = pa.array(list(variances_g))
    return {"feature": features.take(feature), "term": terms.take(term), "variance": variances_gk[feature, term]}
