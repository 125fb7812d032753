"""From the cohorts' connectivity to the common metagene."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.stats import metagene as stats


class Combined(NamedTuple):
    meta_gt: np.ndarray
    """Meta-connectivity within each tumour type."""
    score_g: np.ndarray
    connected_g: np.ndarray
    """In how many types."""
    passes_g: np.ndarray


@dataclass(frozen=True)
class Types:
    """Which cohorts are of which tumour type, and the rule that joins the types."""

    names: np.ndarray
    has_td: np.ndarray
    least: int

    @classmethod
    def of(cls, cohorts: pd.DataFrame, settings: MetageneSettings) -> "Types":
        names = np.unique(cohorts["tumour_type"].to_numpy(object))
        least = len(names) if settings.types == "all" else len(names) // 2 + 1
        return cls(names, names[:, None] == cohorts["tumour_type"].to_numpy(object), least)

    def combine(self, rank_gd: np.ndarray, weight_gd: np.ndarray, connected_gd: np.ndarray) -> Combined:
        meta_gt = np.column_stack([stats.meta_connectivity(rank_gd[:, own], weight_gd[:, own]) for own in self.has_td])
        score_g = stats.common_score(meta_gt, self.least)
        connected_g = np.count_nonzero((connected_gd @ self.has_td.T) & ~np.isnan(meta_gt), axis=1)
        passes_g = (score_g > stats.passing_score(len(self.names))) & (connected_g >= self.least)
        return Combined(meta_gt, score_g, connected_g, passes_g)


def rank_genes(
    connectivity: pd.DataFrame, cohorts: pd.DataFrame, seeds: list[str], settings: MetageneSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of ``GENES`` and ``TYPES``, from those of the usable cohorts."""
    row, features = pd.factorize(connectivity["feature"], sort=True)
    column = pd.Index(cohorts["cohort"]).get_indexer(pd.Index(connectivity["cohort"]))
    names = pd.DataFrame({"gene": connectivity["gene"].groupby(row).first(), "feature": features})

    def wide(name: str) -> np.ndarray:
        values_gd = np.full((len(features), len(cohorts)), np.nan)
        values_gd[row, column] = connectivity[name]
        return values_gd

    rank_gd, connectivity_gd, types = wide("mean_rank"), wide("connectivity"), Types.of(cohorts, settings)
    if settings.weights == "samples":
        weight_gd = cohorts["samples"].to_numpy()[None]
    else:
        moderated = settings.weights == "moderated"
        weight_gd = stats.inverse_variance_weights(wide("rank_variance"), connectivity_gd > 0, moderated)
    meta_gt, score_g, connected_g, passes_g = types.combine(rank_gd, weight_gd, connectivity_gd > 0)

    genes = names.assign(
        score=score_g,
        selected=passes_g,
        seed=names["gene"].isin(seeds),
        connectivity=np.nanmean(connectivity_gd, axis=1),
        sign=np.sign(np.nansum(connectivity_gd * wide("sign"), axis=1)),
        connected_types=connected_g,
        hub_cohorts=np.count_nonzero(wide("p_value") < settings.hub_p, axis=1),
        **_range(rank_gd),
    ).dropna(subset="score")
    genes = genes.sort_values(["score", "connectivity", "feature"], ascending=[False, False, True])
    genes = genes.drop_duplicates("gene", ignore_index=True)
    genes["rank"] = genes.index + 1
    if settings.size:
        genes["selected"] = genes["rank"] <= settings.size

    by_type = pd.concat(
        names.assign(tumour_type=name, meta_connectivity=meta_g, **_range(rank_gd[:, own]))
        for name, own, meta_g in zip(types.names, types.has_td, meta_gt.T, strict=True)
    ).dropna(subset="meta_connectivity")
    return genes, by_type.sort_values(["tumour_type", "meta_connectivity", "feature"], ascending=[True, False, True])


def _range(rank_gd: np.ndarray) -> dict[str, np.ndarray]:
    extremes = {"lowest": np.fmin.reduce(rank_gd, axis=1), "highest": np.fmax.reduce(rank_gd, axis=1)}
    return {"cohorts": np.count_nonzero(~np.isnan(rank_gd), axis=1)} | extremes
