"""Each cohort's seed network, with its bootstrap and its test for hubs: as a cached summary, and as tables.

Axes are ``k`` seeds, ``p`` pairs of seeds, ``e`` links, ``c`` connected features, ``b`` replicates or random seed sets,
and ``l`` the literature's lists.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene import tables
from exprlake.analyses.metagene.cohorts import COHORT_SETTINGS, CohortLabels, CohortReader
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.signatures.cohorts import Cohort, Cohorts
from exprlake.compendium.align import Aligned, StudyView
from exprlake.compendium.summaries import Summaries, SummaryKind
from exprlake.errors import InputError, counted
from exprlake.lake.schema import Table
from exprlake.stats import metagene as stats
from exprlake.stats.enrichment import GeneSets
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.metagene.bootstrap import TOPS
from exprlake.stats.ranks import fractional_ranks
from exprlake.stats.streams import stream

MAX_LISTS = 50
LIMITS = (2.5, 97.5)
_SETTINGS = COHORT_SETTINGS | {"direction", "membership", "alpha", "threshold", "bootstraps", "seed_sets", "pool"}
_NONE = np.empty(0)


class CohortNetwork(NamedTuple):
    """One cohort's network. Arrays by ``g`` follow ``columns``. With under two seeds, only the counts are given."""

    samples: int
    filled: int
    columns: np.ndarray
    """The usable features, as columns of the study's own list."""
    seeds: np.ndarray
    """For each seed, its first place in ``columns``."""
    threshold: float = np.nan
    connectivity_g: np.ndarray = _NONE
    sign_g: np.ndarray = _NONE
    mean_rank_g: np.ndarray = _NONE
    rank_variance_g: np.ndarray = _NONE
    p_g: np.ndarray = _NONE
    limits_4c: np.ndarray = _NONE
    """For the connected features: the lower and upper limits of connectivity, and then of its rank."""
    link_ends_2e: np.ndarray = _NONE
    """Each link's seed and member, as places in ``columns``."""
    link_correlation_e: np.ndarray = _NONE
    shared_kk: np.ndarray = _NONE
    sign_kk: np.ndarray = _NONE
    resampled_3p: np.ndarray = _NONE
    """For each pair of seeds: the mean and the limits of their shared neighbourhood."""
    shared_p: float = np.nan
    seed_p_k: np.ndarray = _NONE
    share_errors_lk: np.ndarray = _NONE
    """For each list of the literature and each of ``TOPS``."""


def literature_lists(context: Context[MetageneSettings], aligned: Aligned) -> tuple[list[str], np.ndarray]:
    """The names of the literature's lists, and which of the alignment's features each has."""
    settings = context.settings
    genes = pd.unique(aligned.genes)
    lists: GeneSets = context.gene_sets([settings.literature] if settings.literature else [], genes.tolist())
    if len(lists) > MAX_LISTS:
        raise InputError(f"{settings.literature}: has {len(lists):,} lists, and the limit is {MAX_LISTS}.")
    if settings.pool == "literature" and not len(lists):
        raise InputError("--pool literature needs a --literature file.")
    columns = pd.Index(lists.universe).get_indexer(pd.Index(aligned.genes))
    return list(lists.names), lists.members.toarray().astype(bool)[:, columns]


def summarise_networks(
    context: Context[MetageneSettings], cohorts: Cohorts, reader: CohortReader, listed_lg: np.ndarray
) -> Summaries[CohortNetwork]:
    """The network of each of these cohorts, from the cache where it is there."""
    settings = context.settings
    genes = cohorts.aligned.genes
    inputs = settings.model_dump(include=_SETTINGS), sorted(set(genes[reader.is_seed_g])), [genes[g] for g in listed_lg]
    return context.cache.summarise(
        SummaryKind("seed network", CohortNetwork),
        _NetworkBuilder(reader, listed_lg),
        cohorts.views,
        f"Resampling the seed networks of {counted(len(cohorts), 'cohort')}",
        arguments=CohortLabels.of(cohorts, settings.within),
        settings=inputs,
        passes=settings.bootstraps / 20 + settings.seed_sets / 200,
    )


def places_of(view: StudyView, columns: np.ndarray) -> np.ndarray:
    """Where columns of a study's own list stand among the alignment's features."""
    measured = np.flatnonzero(view.positions >= 0)
    places = np.full(view.reader.shape[1], -1)
    places[view.positions[measured]] = measured
    return places[columns]


@dataclass(frozen=True)
class _NetworkBuilder:
    """The task: summarise one cohort."""

    reader: CohortReader
    listed_lg: np.ndarray

    def __call__(self, view: StudyView, design: CohortLabels) -> CohortNetwork:
        settings = self.reader.settings
        values_gs, features, patient_s, filled = self.reader.read(view, design)
        _, first_feature, gene_g = np.unique(self.reader.gene_g[features], return_index=True, return_inverse=True)
        seeds = np.unique(gene_g[self.reader.is_seed_g[features]])
        counts = len(patient_s), filled, view.positions[features], first_feature[seeds]
        if len(seeds) < 2:
            return CohortNetwork(*counts)
        moments = [values_gs.mean(axis=1), values_gs.var(axis=1)] if settings.pool == "matched" else []
        ranked = stats.Ranked.of(values_gs, gene_g)
        del values_gs

        def generator(*keys: int | str) -> np.random.Generator:
            return stream(settings.seed, view.study, *keys)

        if settings.threshold == "t":
            threshold = stats.t_threshold(patient_s.max() + 1, len(features), settings.alpha)
        else:
            threshold = stats.permutation_threshold(ranked, seeds, settings.alpha, generator("threshold"))
        network = stats.SeedNetwork(ranked, seeds, stats.Rule(threshold, settings.direction, settings.membership))
        listed_lg = self.listed_lg[:, features]
        try:
            pools_kg = self._seed_pools(network, listed_lg, moments)
            sets_bk = stats.draw_seed_sets(pools_kg, settings.seed_sets, generator("seed sets"))
        except InputError as error:
            raise InputError(f"{view.study}: {error}") from None
        null = stats.random_seed_counts(network, sets_bk)
        counts_bs = stats.resample_counts(patient_s, (generator("bootstrap", b) for b in range(settings.bootstraps)))
        replicates = stats.bootstrap(network, counts_bs, listed_lg)

        observed = network.observed
        links = network.members()
        votes_e = links.membership * np.sign(links.correlation) / np.bincount(gene_g)[gene_g[links.seed]]
        sign_g = network.rule.sign or np.sign(np.bincount(links.feature, votes_e, len(features)))
        draws = replicates.connectivity_bc, replicates.rank_bc
        shared_p, seed_p_k = null.shared_p(observed.shared_kk)
        mean_shared_p = replicates.shared_bp.mean(axis=0, dtype=np.float64)
        return CohortNetwork(
            *counts,
            threshold=threshold,
            connectivity_g=observed.connectivity_g,
            sign_g=(sign_g * (observed.connectivity_g > 0)).astype(np.int8),
            mean_rank_g=replicates.mean_rank_g,
            rank_variance_g=replicates.rank_variance_g,
            p_g=null.connectivity_p,
            limits_4c=np.vstack([np.percentile(each_bc, LIMITS, axis=0).reshape(2, -1) for each_bc in draws]),
            link_ends_2e=np.array([links.seed, links.feature], np.int32),
            link_correlation_e=links.correlation,
            shared_kk=observed.shared_kk,
            sign_kk=observed.sign_kk,
            resampled_3p=np.vstack([mean_shared_p, np.percentile(replicates.shared_bp, LIMITS, axis=0)]),
            shared_p=shared_p,
            seed_p_k=seed_p_k,
            share_errors_lk=replicates.shares_blk.std(axis=0, ddof=1),
        )

    def _seed_pools(self, network: stats.SeedNetwork, listed_lg: np.ndarray, moments: list[np.ndarray]) -> np.ndarray:
        """For each seed, the genes that may stand in for it."""
        choice = self.reader.settings.pool
        gene_g = network.ranked.gene_g
        is_eligible_g = ~network.is_seed_g
        if choice == "literature":
            is_eligible_g &= listed_lg.any(axis=0)
        pool = np.unique(gene_g[is_eligible_g])
        if choice != "matched":
            return np.broadcast_to(pool, (len(network.seeds), len(pool)))
        means_g, variances_g = (np.bincount(gene_g, moment) / np.bincount(gene_g) for moment in moments)
        return stats.matched_pools(means_g, variances_g, network.seeds, pool)


def network_tables(
    cohorts: Cohorts,
    networks: Sequence[CohortNetwork],
    lists: list[str],
    listed_lg: np.ndarray,
    settings: MetageneSettings,
) -> dict[Table, pd.DataFrame]:
    """The rows of ``tables.NETWORK_TABLES``, and the networks' columns of ``tables.COHORTS``."""
    names = pd.DataFrame({"gene": cohorts.aligned.genes, "feature": cohorts.aligned.features})
    parts = [
        _rows(names, cohort, network, lists, listed_lg, settings)
        for cohort, network in zip(cohorts.members, networks, strict=True)
        if len(network.seeds) > 1
    ]
    return {table: pd.concat([part[table] for part in parts], ignore_index=True) for table in parts[0]}


def literature_rows(scores_g: np.ndarray, lists: list[str], listed_lg: np.ndarray) -> pd.DataFrame:
    """Each list's share of the genes with the highest positive scores: a row for each list and each of ``TOPS``.

    ``listed_lg`` tells which of the genes each of the named ``lists`` has.
    """
    return pd.DataFrame(
        {
            "gene_set": np.repeat(np.array(lists, dtype=object), len(TOPS)),
            "top": np.tile(np.minimum(TOPS, len(scores_g)), len(lists)),
            "share": stats.top_shares(scores_g, listed_lg).ravel(),
            "expected": np.repeat(listed_lg.mean(axis=1), len(TOPS)),
        }
    )


def _rows(
    names: pd.DataFrame,
    cohort: Cohort,
    network: CohortNetwork,
    lists: list[str],
    listed_lg: np.ndarray,
    settings: MetageneSettings,
) -> dict[Table, pd.DataFrame]:
    places = places_of(cohort.view, network.columns)
    gene_g = names["gene"].array.take(places)
    feature_g = names["feature"].array.take(places)
    seed_k = gene_g[network.seeds]
    limits_4g = np.full((4, len(places)), np.nan)
    limits_4g[:, network.connectivity_g > 0] = network.limits_4c
    seed_e, member_e = network.link_ends_2e
    power = stats.Rule(network.threshold, membership=settings.membership).power
    a, b = np.triu_indices(len(seed_k), 1)
    total_k = np.nansum(network.shared_kk, axis=1)
    sign_k = np.nansum(network.shared_kk * network.sign_kk, axis=1) / np.where(total_k > 0, total_k, np.nan)
    is_other_g = ~gene_g.isin(seed_k)

    columns: dict[Table, Any] = {}
    columns[tables.COHORTS] = {
        "threshold": [network.threshold],
        "connected": np.count_nonzero(network.connectivity_g),
        "shared": np.nanmean(network.shared_kk),
        "shared_p": network.shared_p,
    }
    columns[tables.CONNECTIVITY] = {
        "gene": gene_g,
        "feature": feature_g,
        "connectivity": network.connectivity_g,
        "sign": network.sign_g,
        "rank": fractional_ranks(network.connectivity_g),
        "mean_rank": network.mean_rank_g,
        "rank_variance": network.rank_variance_g,
        "p_value": network.p_g,
        "q_value": benjamini_hochberg(network.p_g),
        **dict(zip(("lower", "upper", "rank_lower", "rank_upper"), limits_4g, strict=True)),
    }
    columns[tables.MEMBERS] = {
        "seed": gene_g[seed_e],
        "gene": gene_g[member_e],
        "feature": feature_g[member_e],
        "correlation": network.link_correlation_e,
        "membership": np.abs(network.link_correlation_e) ** power,
    }
    columns[tables.PAIRS] = {
        "gene_a": seed_k[a],
        "gene_b": seed_k[b],
        "shared": network.shared_kk[a, b],
        "sign": network.sign_kk[a, b],
        **dict(zip(("mean", "lower", "upper"), network.resampled_3p, strict=True)),
    }
    columns[tables.SEEDS] = {
        "gene": seed_k,
        "members": np.bincount(np.searchsorted(network.seeds, seed_e, "right") - 1, minlength=len(seed_k)),
        "shared": np.nanmean(network.shared_kk, axis=1),
        "p_value": network.seed_p_k,
        "sign": sign_k,
        "flag": np.select([sign_k < 0, network.seed_p_k > 0.05], ["opposite", "isolated"], np.array(None)),
    }
    shares = literature_rows(network.connectivity_g[is_other_g], lists, listed_lg[:, places[is_other_g]])
    columns[tables.LITERATURE] = shares.assign(std_error=network.share_errors_lk.ravel())
    return {table: pd.DataFrame(own).assign(cohort=cohort.name) for table, own in columns.items()}
