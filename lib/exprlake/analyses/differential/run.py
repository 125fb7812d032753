"""The job: fit tiles on executors, then correct, rank and annotate on the driver."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.differential import tables
from exprlake.analyses.differential.cohorts import SIDE, TISSUE, prepare
from exprlake.analyses.differential.fitting import Fitted, Fitter
from exprlake.analyses.differential.genes import enrichment, significant_genes
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.summary import summarise
from exprlake.analyses.names import feature_table, measured_genes, of_one_gene
from exprlake.errors import InputError, counted
from exprlake.stats.fdr import benjamini_hochberg, plug_in_fdr
from exprlake.stats.groups import above_whisker
from exprlake.stats.mixed import Design
from exprlake.stats.mixed.null import Permuted
from exprlake.stats.moderation import moderate

CAUTION = 0.1
MOST_BORROWED_DF = 4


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
    effects["cautious_p"] = _cautious_p(effects.where(effects["status"] == "ok"))
    effects["variance_outlier"] = above_whisker(effects["between_group_variance"].to_numpy())
    facts = {"formula": str(design.formula), "contrast": str(design.contrast), "level": aligned.level}
    facts |= _add_permutation_tests(effects, tiles, fitter, settings)
    effects = _ranked(effects, settings)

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


def _cautious_p(effects: pd.DataFrame) -> np.ndarray:
    """A t test that counts replicates, not samples, by itself or with the help of other features' variances.

    With few tissues the effect's variance between them often comes out as zero, and Satterthwaite's degrees of
    freedom then count samples.
    """
    estimate, error, df, replicates = effects[["estimate", "std_error", "df", "replicates"]].to_numpy(float).T
    df = np.minimum(df, replicates - 1)
    variance, prior_df = moderate(error**2 * replicates, df)
    own = special.stdtr(df, -np.abs(estimate) / error)
    helped = special.stdtr(df + min(prior_df, MOST_BORROWED_DF), -np.abs(estimate) / np.sqrt(variance / replicates))
    return np.fmax(2 * np.minimum(own, helped), effects["p_value"].to_numpy(float))


def _add_permutation_tests(
    effects: pd.DataFrame, tiles: list[Fitted], fitter: Fitter, settings: DifferentialSettings
) -> dict[str, Any]:
    """Fill the permutation columns, and return what holds for the test as a whole."""
    effects[["permutation_p", "permutation_q", "pooled_p", "draws"]] = np.nan
    blocks = [tile.permuted for tile in tiles if tile.permuted]
    if not blocks or not fitter.test:
        return {}
    permuted, tested = Permuted.join(blocks), effects["status"] == "ok"
    pooled, relabelled_gp = permuted.pooled_p(permuted.observed), permuted.pooled_p(permuted.whole_gp)
    effects.loc[tested, "permutation_p"], effects.loc[tested, "draws"] = permuted.p_value, permuted.draws
    effects.loc[tested, "pooled_p"] = pooled
    effects["permutation_q"] = benjamini_hochberg(effects["permutation_p"])
    shares = np.geomspace(1 / len(pooled), 1, 200)
    return {
        "test": fitter.test_name,
        "draws": int(permuted.draws.max()),
        "floor": fitter.test.floor,
        "plug_in_fdr": plug_in_fdr(pooled, relabelled_gp, settings.fdr),
        "pooled_calls": int(np.sum(benjamini_hochberg(pooled) <= settings.fdr)),
        "relabelled_shares": shares,
        "relabelled_quantiles": np.nanquantile(relabelled_gp, shares),
    }


def _ranked(effects: pd.DataFrame, settings: DifferentialSettings) -> pd.DataFrame:
    if settings.call_by == "permutation":
        effects["significant"] = effects["permutation_q"] <= settings.fdr
    else:
        confirmed = effects["cautious_p"] <= np.maximum(effects["p_value"], CAUTION * settings.fdr)
        effects["significant"] = (effects["q_value"] <= settings.fdr) & confirmed
    # A t test on two or three tissues can be sure by luck, which a permutation of tissues cannot.
    effects["doubt"] = effects[["p_value", "pooled_p"]].max(axis=1)
    effects = effects.sort_values(["significant", "doubt", "p_value", "feature"], ascending=[False, True, True, True])
    return effects.assign(rank=np.where(effects["status"] == "ok", np.arange(1, len(effects) + 1), np.nan))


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
