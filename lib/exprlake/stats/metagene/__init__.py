"""Seed-based metagenes (Buffa et al. 2010): seed networks, their resampling, and a ranking of genes over cohorts.

    ranked = Ranked.of(values_gs)
    network = SeedNetwork(ranked, seeds, Rule(t_threshold(samples, features)))
    network.observed.connectivity_g

Here the axis ``k`` is the seed genes, ``b`` the replicates or sets of seeds, and ``t`` the tumour types.
"""

from exprlake.stats.metagene.bootstrap import Replicates, bootstrap, resample_counts, top_shares
from exprlake.stats.metagene.montecarlo import NullCounts, draw_seed_sets, matched_pools, random_seed_counts
from exprlake.stats.metagene.network import Rule, SeedNetwork, permutation_threshold, t_threshold
from exprlake.stats.metagene.ranking import (
    agreeing_seeds,
    chance_spread,
    cohort_weight,
    common_score,
    excess_correlation,
    inverse_variance_weights,
    passing_score,
    pooled_excess,
    seed_profiles,
)
from exprlake.stats.metagene.spearman import Ranked, unit_ranks

__all__ = [
    "NullCounts",
    "Ranked",
    "Replicates",
    "Rule",
    "SeedNetwork",
    "agreeing_seeds",
    "bootstrap",
    "chance_spread",
    "cohort_weight",
    "common_score",
    "draw_seed_sets",
    "excess_correlation",
    "inverse_variance_weights",
    "matched_pools",
    "passing_score",
    "permutation_threshold",
    "pooled_excess",
    "random_seed_counts",
    "resample_counts",
    "seed_profiles",
    "t_threshold",
    "top_shares",
    "unit_ranks",
]
