"""One cohort's seed network, as rows of the tables."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.derivation import tables
from exprlake.analyses.metagene.derivation.gene_sets import literature_shares
from exprlake.analyses.metagene.derivation.networks import Observed, Part, Plan
from exprlake.lake.schema import Table
from exprlake.stats import metagene as stats
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.ranks import fractional_ranks

LIMITS = (2.5, 97.5)


def rows_of(plan: Plan, parts: list[Part]) -> dict[Table, Any]:
    """The cohort's rows of ``tables.PER_COHORT``, but for the columns that name it. No parts means too few seeds."""
    record = {"samples": len(plan.cohort.samples), "status": "too_few_seeds"}
    if not parts:
        return {tables.COHORTS: [record]}
    observed, null = parts[0].observed, stats.NullCounts.join([part.null for part in parts])
    replicates, tally = stats.Replicates.join([part.replicates for part in parts]), observed.tally
    genes, features, members = plan.cohort.genes[observed.kept], plan.cohort.features[observed.kept], observed.members
    shared_p, seed_p = null.shared_p(tally.shared_kk)
    record |= {
        "features": len(features),
        "filled": observed.filled,
        "missing_seeds": ", ".join(sorted(set(plan.seeds) - set(observed.seeds))) or None,
        "threshold": observed.threshold,
        "connected": np.count_nonzero(tally.connectivity_g),
        "shared": np.nanmean(tally.shared_kk),
        "shared_p": shared_p,
        "status": "ok" if tally.connectivity_g.any() else "no_connections",
    }
    edges = {"seed": genes[members.seed], "gene": genes[members.feature], "feature": features[members.feature]}
    measures = _connectivity(plan, observed, genes, replicates, null.connectivity_p)
    return {
        tables.COHORTS: [record],
        tables.CONNECTIVITY: {"gene": genes, "feature": features} | measures,
        tables.MEMBERS: edges | {"correlation": members.correlation, "membership": members.membership},
        tables.PAIRS: _pairs(observed, replicates),
        tables.SEEDS: _seeds(observed, edges["seed"], seed_p),
        tables.LITERATURE: _literature(plan, observed, replicates),
    }


def _connectivity(
    plan: Plan, observed: Observed, genes: np.ndarray, replicates: stats.Replicates, p_g: np.ndarray
) -> dict[str, Any]:
    connectivity_g, members = observed.tally.connectivity_g, observed.members
    limits = np.full((4, len(genes)), np.nan)
    if connectivity_g.any():
        draws = replicates.connectivity_bc, replicates.rank_bc
        limits[:, connectivity_g > 0] = np.vstack([np.percentile(each_bc, LIMITS, axis=0) for each_bc in draws])
    gene_g = pd.factorize(genes)[0]
    votes = members.membership * np.sign(members.correlation) / np.bincount(gene_g)[gene_g[members.seed]]
    sign_g = plan.rule(0).sign or np.sign(np.bincount(members.feature, votes, len(genes)))
    return dict(zip(("lower", "upper", "rank_lower", "rank_upper"), limits, strict=True)) | {
        "connectivity": connectivity_g,
        "sign": sign_g * (connectivity_g > 0),
        "rank": fractional_ranks(connectivity_g),
        "mean_rank": replicates.mean_rank_g,
        "rank_variance": replicates.rank_variance_g,
        "p_value": p_g,
        "q_value": benjamini_hochberg(p_g),
    }


def _pairs(observed: Observed, replicates: stats.Replicates) -> dict[str, Any]:
    a, b = np.triu_indices(len(observed.seeds), 1)
    lower, upper = np.percentile(replicates.shared_bp, LIMITS, axis=0)
    resampled = {"mean": replicates.shared_bp.mean(axis=0, dtype=np.float64), "lower": lower, "upper": upper}
    measures = {"shared": observed.tally.shared_kk[a, b], "sign": observed.tally.sign_kk[a, b]}
    return {"gene_a": observed.seeds[a], "gene_b": observed.seeds[b]} | measures | resampled


def _seeds(observed: Observed, seed_of_edge: np.ndarray, p_k: np.ndarray) -> dict[str, Any]:
    _, shared_kk, sign_kk = observed.tally
    total_k = np.nansum(shared_kk, axis=1)
    sign_k = np.nansum(shared_kk * sign_kk, axis=1) / np.where(total_k > 0, total_k, np.nan)
    return {
        "gene": observed.seeds,
        "members": [np.count_nonzero(seed_of_edge == seed) for seed in observed.seeds],
        "shared": np.nanmean(shared_kk, axis=1),
        "p_value": p_k,
        "sign": sign_k,
        "flag": [
            "opposite" if sign < 0 else "isolated" if p > 0.05 else None for sign, p in zip(sign_k, p_k, strict=True)
        ],
    }


def _literature(plan: Plan, observed: Observed, replicates: stats.Replicates) -> dict[str, Any]:
    others = ~pd.Index(plan.cohort.genes[observed.kept]).isin(plan.seeds)
    shares = literature_shares(
        observed.tally.connectivity_g[others], plan.lists, plan.listed_lg[:, observed.kept[others]]
    )
    return shares | {"std_error": replicates.shares_blk.std(axis=0, ddof=1).ravel()}
