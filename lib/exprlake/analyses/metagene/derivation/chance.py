"""How many genes pass the cut when the seeds are random."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.derivation.networks import Plan
from exprlake.analyses.metagene.derivation.ranking import Types
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.stats.metagene import SeedNetwork
from exprlake.stats.ranks import fractional_ranks
from exprlake.stats.streams import stream

RANDOM_SEED_SETS, POOL_PER_SEED = 20, 100


def passing_by_chance(
    context: Context[MetageneSettings], plans: Sequence[Plan], cohorts: pd.DataFrame
) -> dict[str, Any]:
    """How many genes pass the cut from the seeds and from random ones, on plain ranks weighted by cohort size."""
    sets = [plans[0].seeds, *_random_sets(plans, context.settings.seed)]
    tasks = [(plan, threshold, sets) for plan, threshold in zip(plans, cohorts["threshold"], strict=True)]
    kept_d, connectivity_dbg = zip(*context.map(_connected, tasks, "Growing signatures from random seeds"), strict=True)

    features = np.concatenate([plan.cohort.features[kept] for plan, kept in zip(plans, kept_d, strict=True)])
    genes = np.concatenate([plan.cohort.genes[kept] for plan, kept in zip(plans, kept_d, strict=True)])
    row, column = pd.factorize(features)[0], np.repeat(np.arange(len(plans)), list(map(len, kept_d)))
    gene_g = genes[np.unique(row, return_index=True)[1]]
    types, weight_gd, passing = Types.of(cohorts, context.settings), cohorts["samples"].to_numpy()[None], []
    for connectivity_dg in zip(*connectivity_dbg, strict=True):
        connectivity_gd = np.full((len(gene_g), len(plans)), np.nan, np.float32)
        connectivity_gd[row, column] = np.concatenate(connectivity_dg)
        combined = types.combine(fractional_ranks(connectivity_gd, axis=0), weight_gd, connectivity_gd > 0)
        passing.append(len(set(gene_g[combined.passes_g])))
    return {"seeds_pass": passing[0], "random_seeds_pass": passing[1:]}


def _random_sets(plans: Sequence[Plan], seed: int) -> list[list[str]]:
    """Drawn from the genes that most cohorts measure."""
    seeds = plans[0].seeds
    measuring = pd.Series(np.concatenate([pd.unique(plan.cohort.genes) for plan in plans])).value_counts()
    measuring = measuring.drop(seeds, errors="ignore").sort_index()
    pool = measuring.index[measuring >= measuring.nlargest(POOL_PER_SEED * len(seeds)).min()].to_numpy(object)
    generator = stream(seed, "passing by chance")
    return [list(generator.permutation(pool)[: len(seeds)]) for _ in range(RANDOM_SEED_SETS)]


def _connected(task: tuple[Plan, float, list[list[str]]]) -> tuple[np.ndarray, np.ndarray]:
    """The cohort's kept features, and their connectivity from each set of seeds."""
    plan, threshold, sets = task
    ranked, kept, *_ = plan.prepared()
    genes = pd.Index(pd.unique(plan.cohort.genes[kept]), dtype=object)
    connectivity_bg = np.zeros((len(sets), len(kept)), np.float32)
    for index, names in enumerate(sets):
        if len(seeds := np.flatnonzero(genes.isin(names))) > 1:
            connectivity_bg[index] = SeedNetwork(ranked, seeds, plan.rule(threshold)).quick_connectivity()
    return kept, connectivity_bg
