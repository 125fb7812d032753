"""Known sets of genes among each cohort's hubs, and at the top of the rankings."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.tables import DERIVED
from exprlake.stats.enrichment import GeneSets, enrich
from exprlake.stats.metagene.bootstrap import TOPS, top_shares


def enrichment(
    connectivity: pd.DataFrame, genes: pd.DataFrame, seeds: list[str], gene_sets: GeneSets, hub_p: float
) -> pd.DataFrame:
    """Each list against the genes that could have entered it. Seeds would only find the sets that they came from."""
    if not len(gene_sets):
        return pd.DataFrame()
    lists = [(DERIVED, genes["gene"], genes["selected"])]
    lists += [(str(name), rows["gene"], rows["p_value"] < hub_p) for name, rows in connectivity.groupby("cohort")]
    found = [
        enrich({name: candidates[chosen]}, gene_sets.within(set(candidates.tolist()) - set(seeds)), max_p=0.05)
        for name, candidates, chosen in lists
    ]
    return pd.concat([rows for rows in found if len(rows)] or found)


def listed(lists: GeneSets, genes: np.ndarray) -> np.ndarray:
    """Lists by genes, which must be of their universe."""
    return lists.members.toarray().astype(bool)[:, pd.Index(lists.universe).get_indexer(pd.Index(genes))]


def literature_shares(scores_g: np.ndarray, lists: list[str], listed_lg: np.ndarray) -> dict[str, Any]:
    return {
        "gene_set": np.repeat(np.array(lists, dtype=object), len(TOPS)),
        "top": np.tile(np.minimum(TOPS, len(scores_g)), len(lists)),
        "share": top_shares(scores_g, listed_lg).ravel(),
        "expected": np.repeat(listed_lg.mean(axis=1), len(TOPS)),
    }


def common_literature(genes: pd.DataFrame, lists: GeneSets) -> pd.DataFrame:
    """The rows of ``LITERATURE`` for the ranking over all cohorts."""
    others = genes[~genes["seed"]]
    shares = literature_shares(others["score"].to_numpy(), list(lists.names), listed(lists, others["gene"].to_numpy()))
    error = np.sqrt(shares["share"] * (1 - shares["share"]) / shares["top"])
    return pd.DataFrame(shares).assign(cohort=DERIVED, std_error=error)
