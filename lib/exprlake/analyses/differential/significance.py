"""From each feature's own tests to those over all features, and to the ranking."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from exprlake.analyses.differential.fitting import Fitted, Fitter
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.stats.fdr import benjamini_hochberg, plug_in_fdr
from exprlake.stats.mixed.null import Permuted
from exprlake.stats.moderation import moderate

CAUTION = 0.1
"""A cautious p-value under this share of the false discovery rate bears a feature out."""
MOST_BORROWED_DF = 4


def cautious_p(effects: pd.DataFrame) -> np.ndarray:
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


def add_permutation_tests(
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


def ranked(effects: pd.DataFrame, settings: DifferentialSettings) -> pd.DataFrame:
    if settings.call_by == "permutation":
        effects["significant"] = effects["permutation_q"] <= settings.fdr
    else:
        confirmed = effects["cautious_p"] <= np.maximum(effects["p_value"], CAUTION * settings.fdr)
        effects["significant"] = (effects["q_value"] <= settings.fdr) & confirmed
    # A t test on two or three tissues can be sure by luck, which a permutation of tissues cannot.
    effects["doubt"] = effects[["p_value", "pooled_p"]].max(axis=1)
    effects = effects.sort_values(["significant", "doubt", "p_value", "feature"], ascending=[False, True, True, True])
    return effects.assign(rank=np.where(effects["status"] == "ok", np.arange(1, len(effects) + 1), np.nan))
