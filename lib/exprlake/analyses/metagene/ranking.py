"""From the cohorts to one ranking of genes. Executors sum the cohorts' summaries within each tumour type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.chance import Null, directed
from exprlake.analyses.metagene.cohorts import COHORT_SETTINGS, CohortLabels, CohortReader
from exprlake.analyses.metagene.networks import CohortNetwork, places_of
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.signatures.cohorts import Cohorts
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import Summaries, SummaryBatch, SummaryKind
from exprlake.errors import InputError, counted, few
from exprlake.stats import metagene as stats

PROFILED_GENES = 100
MIN_COHORTS_TO_SPARE_ONE = 3


class Excess(NamedTuple):
    """One cohort's excess correlations. Its first fields are those of ``CohortNetwork``."""

    samples: int
    filled: int
    columns: np.ndarray
    seeds: np.ndarray
    excess_g: np.ndarray
    weight: float
    variance: float
    """Of the excess correlation of a gene that is unrelated to the seeds."""


class Vote(NamedTuple):
    """What one cohort says of the features in its summary's ``columns``."""

    value_g: np.ndarray
    weight_g: np.ndarray | float
    signed_connectivity_g: np.ndarray | float = 0.0
    is_connected_g: np.ndarray | bool = False


class TypeTotals(NamedTuple):
    """Over some cohorts of one tumour type, for each feature of the alignment."""

    sums_5g: np.ndarray
    """The number of cohorts, their weight, their weighted values, the signed connectivity, and the connections."""
    lowest_g: np.ndarray
    highest_g: np.ndarray

    def plus(self, other: "TypeTotals") -> "TypeTotals":
        lowest_g = np.fmin(self.lowest_g, other.lowest_g)
        return TypeTotals(self.sums_5g + other.sums_5g, lowest_g, np.fmax(self.highest_g, other.highest_g))


def summarise_excess(context: Context[MetageneSettings], cohorts: Cohorts, reader: CohortReader) -> Summaries[Excess]:
    """Each cohort's excess correlations, from the cache where they are there."""
    settings = context.settings
    return context.cache.summarise(
        SummaryKind("excess correlation", Excess),
        partial(_excess, reader),
        cohorts.views,
        f"Correlating genes with the seeds in {counted(len(cohorts), 'cohort')}",
        arguments=CohortLabels.of(cohorts, settings.within),
        settings=(settings.model_dump(include=COHORT_SETTINGS), cohorts.aligned.genes[reader.is_seed_g]),
        passes=3,
    )


def _excess(reader: CohortReader, view: StudyView, design: CohortLabels) -> Excess:
    values_gs, features, patient_s, filled = reader.read(view, design)
    seeds = np.flatnonzero(reader.is_seed_g[features])
    patients = patient_s.max() + 1
    counts = len(patient_s), filled, view.positions[features].astype(np.int32), seeds
    if len(seeds) < 2:
        return Excess(*counts, np.empty(0), 0.0, 0.0)
    excess_g, variance = stats.excess_correlation(stats.unit_ranks(values_gs), seeds, patients)
    return Excess(*counts, excess_g, stats.cohort_weight(patients), variance)


def vote_of(weights: str, summary: Excess | CohortNetwork) -> Vote | str:
    """A cohort's vote, or the status that says why it has none."""
    if len(summary.seeds) < 2:
        return "too_few_seeds"
    if isinstance(summary, Excess):
        return Vote(summary.excess_g, summary.weight)
    is_connected_g = summary.connectivity_g > 0
    if not is_connected_g.any():
        return "no_connections"
    weight_g: np.ndarray | float = float(summary.samples)
    if weights != "samples":
        weight_g = stats.inverse_variance_weights(summary.rank_variance_g, is_connected_g, weights == "moderated")
    return Vote(summary.mean_rank_g, weight_g, summary.connectivity_g * summary.sign_g, is_connected_g)


_Answer = tuple[dict[str, TypeTotals], dict[int, dict[str, Any]]]
"""The totals by tumour type, and a record by number of cohort."""


@dataclass(frozen=True)
class _CorrelationSummer:
    """The task: sum one batch of summaries."""

    vote_of: Callable[[Any], Vote | str]
    type_by_cohort: list[str]
    places_by_cohort: list[np.ndarray]
    """For each column of the study's own list, its place among the alignment's features."""
    gene_g: np.ndarray
    seeds: list[str]

    def __call__(self, batch: SummaryBatch[Any]) -> _Answer:
        totals: dict[str, TypeTotals] = {}
        records = {}
        for cohort, summary in batch.load().items():
            places = self.places_by_cohort[cohort][summary.columns]
            vote = self.vote_of(summary)
            measured = set(self.gene_g[places[summary.seeds]])
            records[cohort] = {
                "samples": summary.samples,
                "features": len(places),
                "filled": summary.filled,
                "missing_seeds": ", ".join(seed for seed in self.seeds if seed not in measured) or None,
                "status": vote if isinstance(vote, str) else "ok",
                "weight": getattr(summary, "weight", np.nan),
                "variance": getattr(summary, "variance", np.nan),
            }
            if isinstance(vote, str):
                continue
            name = self.type_by_cohort[cohort]
            if name not in totals:
                features = len(self.gene_g)
                totals[name] = TypeTotals(np.zeros((5, features)), np.full(features, np.nan), np.full(features, np.nan))
            sums_5g, lowest_g, highest_g = totals[name]
            terms = (1, vote.weight_g, vote.weight_g * vote.value_g, vote.signed_connectivity_g, vote.is_connected_g)
            for sums_g, term in zip(sums_5g, terms, strict=True):
                if np.any(term):
                    sums_g[places] += term
            lowest_g[places] = np.fmin(lowest_g[places], vote.value_g)
            highest_g[places] = np.fmax(highest_g[places], vote.value_g)
        return totals, records


def _merge(first: _Answer, second: _Answer) -> _Answer:
    totals = dict(first[0])
    for name, more in second[0].items():
        totals[name] = totals[name].plus(more) if name in totals else more
    return totals, first[1] | second[1]


class Ranking:
    """The cohorts' votes, summed within each tumour type. Arrays are features by types (``t``).

    A vote's value is a feature's excess correlation in the cohort or, by connectivity, its mean rank.
    """

    def __init__(
        self, context: Context[MetageneSettings], cohorts: Cohorts, summaries: Summaries[Any], seeds: list[str]
    ) -> None:
        self._settings = context.settings
        self._aligned = cohorts.aligned
        self._seeds = seeds
        by_list = {view.feature_list: view for view in cohorts.views}
        places = {name: places_of(view, np.arange(view.reader.shape[1])) for name, view in by_list.items()}
        summer = _CorrelationSummer(
            partial(vote_of, self._settings.weights),
            [cohort.tumour_type for cohort in cohorts.members],
            [places[view.feature_list] for view in cohorts.views],
            cohorts.aligned.genes,
            seeds,
        )
        sizes = [4 * len(cohorts.aligned.features)] * len(cohorts)
        totals, records = context.reduce(summer, summaries.batches(sizes), _merge, "Combining the cohorts", sum(sizes))
        self.cohorts = cohorts.labels().join(pd.DataFrame.from_dict(records, orient="index"))
        """A row for each cohort."""
        if (self.cohorts["status"] == "too_few_seeds").all():
            raise InputError(f"No cohort has two seeds that vary: {few(self.cohorts['cohort'])}.")
        if not totals:
            raise InputError(
                f"No gene is correlated strongly enough with a seed in any cohort ({few(self.cohorts['cohort'])}). "
                "Choose larger cohorts or other seeds, or raise --alpha."
            )

        self.types = sorted(totals)
        self.min_types = len(self.types) if self._settings.types == "all" else len(self.types) // 2 + 1
        sums_5gt, self._lowest_gt, self._highest_gt = (
            np.stack(arrays, axis=-1) for arrays in zip(*(totals[name] for name in self.types), strict=True)
        )
        self._cohorts_gt, self._weight_gt, self._weighted_gt, self._signed_gt, self._connected_gt = sums_5gt
        is_measured_gt = self._cohorts_gt > 0
        self._used = self.cohorts[self.cohorts["status"] == "ok"]
        if self._settings.by_connectivity:
            # A feature must be measured by half of a type's cohorts.
            cohorts_t = self._used["tumour_type"].value_counts()[self.types].to_numpy()
            is_measured_gt = 2 * self._cohorts_gt >= cohorts_t
        self._mean_gt = self._weighted_gt / np.where(is_measured_gt, self._weight_gt, np.nan)

    def by_excess(self, null: Null) -> pd.DataFrame:
        """The rows of ``GENES``, cut against random seeds.

        Coherent seeds average out their own noise, so an unrelated gene strays further from 0 with them than with
        random seeds. A gene's p-value is therefore the larger of that against random seeds and that against
        sampling error, by Bonferroni's rule. It must also reach half of the cut in most of the types that measure
        it, and the whole cut without its best cohort, so that no module peculiar to one type or study gets in.
        """
        settings = self._settings
        total_weight = self._used["weight"].sum()
        excess_g = stats.pooled_excess(self._weighted_gt.sum(axis=1), self._weight_gt.sum(axis=1), total_weight)
        score_g = directed(excess_g / null.spread_g, settings.direction)
        std_error = np.sqrt(np.sum(self._used["weight"] ** 2 * self._used["variance"])) / total_weight
        tests = np.count_nonzero(~np.isnan(excess_g)) * (2 if settings.direction == "both" else 1)
        sampling_p_g = np.minimum(tests * ndtr(-directed(excess_g, settings.direction) / std_error), 1)
        p_g = np.maximum(null.p_values(score_g), sampling_p_g)
        aligned_gt = self._mean_gt * (np.sign(excess_g * score_g) / null.spread_g)[:, None]
        cut = null.cut(settings.cut_p)
        following_g = np.count_nonzero(aligned_gt > cut / 2, axis=1)
        needed_g = self.min_types if settings.types == "all" else np.count_nonzero(self._cohorts_gt, axis=1) // 2 + 1
        selected_g = (p_g <= settings.cut_p) & (following_g >= needed_g)
        if len(self._used) >= MIN_COHORTS_TO_SPARE_ONE:
            without_best_g = np.abs(excess_g) * self._share_without_best(excess_g)
            selected_g &= without_best_g > cut * null.spread_g
        return self._genes(score_g, selected_g, np.sign(excess_g), following_g, excess=excess_g, p_value=p_g)

    def _share_without_best(self, excess_g: np.ndarray) -> np.ndarray:
        """About how much of each gene's mean remains without its most favourable cohort, taken at the mean weight."""
        cohorts_g = self._cohorts_gt.sum(axis=1)
        best_g = np.where(
            excess_g > 0, np.fmax.reduce(self._highest_gt, axis=1), np.fmin.reduce(self._lowest_gt, axis=1)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            mean_g = self._weighted_gt.sum(axis=1) / self._weight_gt.sum(axis=1)
            return np.where(cohorts_g > 1, (cohorts_g - best_g / mean_g) / (cohorts_g - 1), 0)

    def by_connectivity(self) -> pd.DataFrame:
        """The rows of ``GENES``, by the paper's product over types and its fixed cut."""
        score_g = stats.common_score(self._mean_gt, self.min_types)
        connected_g = np.count_nonzero((self._connected_gt > 0) & ~np.isnan(self._mean_gt), axis=1)
        selected_g = (score_g > stats.passing_score(len(self.types))) & (connected_g >= self.min_types)
        sign_g = np.sign(self._signed_gt.sum(axis=1))
        return self._genes(score_g, selected_g, sign_g, connected_g, excess=np.nan, p_value=np.nan)

    def by_type(self) -> pd.DataFrame:
        """The rows of ``TYPES``."""
        best_first_tg = np.argsort(-self._mean_gt.T, axis=1, kind="stable")
        t, place = np.nonzero(~np.isnan(np.take_along_axis(self._mean_gt.T, best_first_tg, axis=1)))
        g = best_first_tg[t, place]
        return pd.DataFrame(
            {
                "tumour_type": pd.Index(self.types).take(t),
                "gene": pd.Index(self._aligned.genes).take(g),
                "feature": pd.Index(self._aligned.features).take(g),
                "meta_connectivity": self._mean_gt[g, t],
                "cohorts": self._cohorts_gt[g, t],
                "lowest": self._lowest_gt[g, t],
                "highest": self._highest_gt[g, t],
            }
        )

    def profiles(
        self, genes: pd.DataFrame, cohorts: Cohorts, summaries: Sequence[Excess | CohortNetwork]
    ) -> pd.DataFrame:
        """The rows of ``PROFILES``, for these cohorts."""
        top = pd.Index(self._aligned.features).get_indexer(pd.Index(genes["feature"][:PROFILED_GENES]))
        parts = []
        for cohort, summary in zip(cohorts.members, summaries, strict=True):
            vote = vote_of(self._settings.weights, summary)
            if isinstance(vote, Vote):
                value_g = np.full(cohort.view.reader.shape[1], np.nan)
                value_g[summary.columns] = vote.value_g
                values = cohort.view.on_common_features(value_g)[top]
                parts.append(pd.DataFrame({"cohort": cohort.name, "gene": self._aligned.genes[top], "value": values}))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def _genes(
        self, score_g: np.ndarray, selected_g: np.ndarray, sign_g: np.ndarray, types_g: np.ndarray, **more: Any
    ) -> pd.DataFrame:
        genes = pd.DataFrame(
            {
                "gene": self._aligned.genes,
                "feature": self._aligned.features,
                "score": score_g,
                **more,
                "selected": selected_g,
                "sign": sign_g,
                "connected_types": types_g,
                "cohorts": self._cohorts_gt.sum(axis=1),
                "lowest": np.fmin.reduce(self._lowest_gt, axis=1),
                "highest": np.fmax.reduce(self._highest_gt, axis=1),
                "tie_breaker": np.abs(self._signed_gt.sum(axis=1)),
            }
        ).dropna(subset="score")
        genes = genes.sort_values(["score", "tie_breaker", "feature"], ascending=[False, False, True])
        genes = genes.drop_duplicates("gene", ignore_index=True)
        genes["rank"] = genes.index + 1
        genes["seed"] = genes["gene"].isin(self._seeds)
        if self._settings.size:
            genes["selected"] = genes["rank"] <= self._settings.size
        return genes
