"""The job: fit tiles on executors, then correct, rank and annotate on the driver."""

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.differential import tables
from exprlake.analyses.differential.cohorts import SIDE, TISSUE, prepare
from exprlake.analyses.differential.fitting import Fitted, Fitter
from exprlake.analyses.differential.genes import enrichment, significant_genes
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.significance import add_permutation_tests, cautious_p, ranked
from exprlake.analyses.differential.summary import summarise
from exprlake.analyses.names import feature_table, measured_genes, of_one_gene
from exprlake.errors import InputError, counted
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.groups import above_whisker
from exprlake.stats.mixed import Design


def run(context: Context[DifferentialSettings]) -> Outcome:
    settings = context.settings
    if settings.call_by == "permutation" and not settings.permutations:
        raise InputError("Calling features by permutation needs --permutations above 0.")
    aligned, design = prepare(context)
    measured = measured_genes(aligned)
    gene_sets, known = (context.gene_sets(paths, measured) for paths in (settings.gene_sets, settings.known_genes))
    fitter = Fitter(aligned.reader, design, settings)
    label = f"Fitting {counted(len(aligned.features), aligned.level)} on {counted(len(design.samples), 'sample')}"
    tiles = [part for parts in context.map(fitter, aligned.reader.feature_tiles(), label) for part in parts]

    effects = pd.concat([tile.effects for tile in tiles], ignore_index=True).join(feature_table(aligned))
    effects["q_value"] = benjamini_hochberg(effects["p_value"])
    effects["cautious_p"] = cautious_p(effects.where(effects["status"] == "ok"))
    effects["variance_outlier"] = above_whisker(effects["between_group_variance"].to_numpy())
    facts = {"formula": str(design.formula), "contrast": str(design.contrast), "level": aligned.level}
    facts |= add_permutation_tests(effects, tiles, fitter, settings)
    effects = ranked(effects, settings)

    tested_genes = of_one_gene(effects[effects["status"] == "ok"])["gene"].unique()
    genes = significant_genes(effects, known)
    enriched = enrichment(genes, gene_sets.within(tested_genes), known.within(tested_genes))
    samples = design.samples[["study", "sample"]].assign(tissue=design.samples[TISSUE], side=design.samples[SIDE])
    results = {
        tables.EFFECTS: effects,
        tables.GENES: genes,
        tables.TISSUES: _tissue_effects(tiles, fitter, aligned.features),
        tables.VARIANCES: _variances(tiles, design, aligned.features),
        tables.ENRICHMENT: enriched,
        tables.SAMPLES: samples,
    }
    return Outcome(results, summarise(samples, effects, genes, enriched, facts, settings), facts)


def _variances(tiles: list[Fitted], design: Design, features: np.ndarray) -> pd.DataFrame:
    terms = np.array([*(":".join(term) for term in design.formula.random), "residual"], dtype=object)
    variances = np.vstack([np.column_stack([tile.fit.variances, tile.fit.residual_variance]) for tile in tiles])
    feature, term = np.nonzero(~np.isnan(variances))
    return pd.DataFrame({"feature": features[feature], "term": terms[term], "variance": variances[feature, term]})


def _tissue_effects(tiles: list[Fitted], fitter: Fitter, features: np.ndarray) -> pd.DataFrame:
    if fitter.tissue_weights is None:
        return pd.DataFrame()
    estimates = np.vstack([tile.fit.other_estimates for tile in tiles])
    errors = np.vstack([tile.fit.other_std_errors for tile in tiles])
    at = np.nonzero(np.vstack([tile.both_sides_gt for tile in tiles]) & ~np.isnan(estimates))
    names = {"feature": features[at[0]], "tissue": fitter.tissues[at[1]]}
    return pd.DataFrame(names | {"estimate": estimates[at], "std_error": errors[at]})
