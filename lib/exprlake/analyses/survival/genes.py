"""A Cox model for every gene of every cohort, pooled over cohorts on the executors.

Axes are ``m`` the two models (alone, then adjusted), ``g`` genes and ``q`` the terms of ``survival.pooling_terms``.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.signatures.clinical import Clinical, CoxDesign, clinical_of
from exprlake.analyses.signatures.cohorts import Cohorts
from exprlake.analyses.signatures.hazards import FIT_PASSES, designs_of, pools_of, set_up_passes
from exprlake.analyses.signatures.scoring import SCALES
from exprlake.analyses.signatures.settings import FollowUpSettings
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import SummaryBatch, SummaryKind
from exprlake.errors import InputError, counted, few
from exprlake.stats import survival
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.scoring import fill_gaps, rescale

_STATUSES = ("ok", "constant_or_missing", "aliased", "monotone_likelihood", "not_converged")
_VALUES_AT_ONCE = 2**20
_SETTINGS = {"per", "ties", "model", "p_remove", "forced"}
_COHORT_FIELDS = ("samples", "events", "covariates", "status", "remark")
"""The fields of ``GeneFits`` that describe the cohort as a whole."""


class GeneFits(NamedTuple):
    """Every gene of one cohort, on the study's own list."""

    log_ratio_mg: np.ndarray
    std_error_mg: np.ndarray
    likelihood_ratio_p_g: np.ndarray
    status_g: np.ndarray
    """A place in ``_STATUSES``, for the gene alone."""
    samples: int
    events: int
    covariates: str
    status: str
    remark: str
    """Why the cohort has no fits, if it has none."""


class _Sums(NamedTuple):
    """Over some cohorts of one pool."""

    terms_qmg: np.ndarray
    counts_2g: np.ndarray
    """Patients and events."""


class GeneScreen:
    """The fits of all cohorts. They stay in the cache; only sums over cohorts come to the driver."""

    def __init__(self, context: Context[Any], cohorts: Cohorts) -> None:
        settings = context.settings
        self._context = context
        self._cohorts = cohorts
        self._summaries = context.cache.summarise(
            SummaryKind("gene hazards", GeneFits),
            partial(_fit_genes, settings),
            cohorts.views,
            f"Fitting every gene in {counted(len(cohorts), 'cohort')}",
            arguments=clinical_of(cohorts, settings),
            settings=settings.model_dump(include=_SETTINGS),
            passes=5 * FIT_PASSES + set_up_passes(cohorts),
        )
        self._pools = pools_of(cohorts.labels())
        self._fixed, records = self._sum_cohorts({})
        self.cohorts = cohorts.labels().join(pd.DataFrame.from_dict(records, orient="index"))
        """A row for each cohort, with its ``samples``, ``events``, ``covariates``, ``status`` and ``remark``."""

        failed = self.cohorts[self.cohorts["status"] != "ok"].groupby("remark")["cohort"]
        notes = [f"Not screened: {few(names, 8)}. {remark}." for remark, names in failed]
        if not self._fixed:
            raise InputError(f"Nothing could be tested. {' '.join(notes)}")
        context.notes += notes

    def pooled(self) -> pd.DataFrame:
        """The rows of ``survival_genes``, best first within each pool."""
        between = {pool: survival.between_variance(sums.terms_qmg) for pool, sums in self._fixed.items()}
        random, _ = self._sum_cohorts(between)
        parts = []
        for number, fixed in sorted(self._fixed.items()):
            pooled = survival.pooled_from_sums(fixed.terms_qmg, random[number].terms_qmg)
            pool = self._pools[number]
            rows = self._rows(pooled.estimate, pooled.std_error).assign(
                endpoint=pool.endpoint,
                tumour_type=pool.tumour_type,
                i_squared=pooled.i_squared[0],
                cohorts=pooled.cohorts[0],
                samples=fixed.counts_2g[0],
                events=fixed.counts_2g[1],
            )
            parts.append(rows[rows["cohorts"] > 0].sort_values("p_value", kind="stable"))
        return pd.concat(parts, ignore_index=True)

    def by_cohort(self) -> pd.DataFrame:
        """A row for each gene of each cohort, best first; or one row for a cohort that could not be screened."""
        parts = []
        for cohort, fits in zip(self._cohorts.members, self._summaries.load(), strict=True):
            view = cohort.view
            if fits.status == "ok":
                rows = self._rows(
                    view.on_common_features(fits.log_ratio_mg), view.on_common_features(fits.std_error_mg)
                )
                rows["likelihood_ratio_p"] = view.on_common_features(fits.likelihood_ratio_p_g)
                rows["status"] = np.array(_STATUSES, dtype=object)[fits.status_g[view.positions]]
                rows = rows[view.positions >= 0].sort_values("p_value", kind="stable")
            else:
                rows = pd.DataFrame({"status": [fits.status]})
            labels = {"cohort": cohort.name, "endpoint": cohort.endpoint, "tumour_type": cohort.tumour_type}
            parts.append(rows.assign(**labels, samples=fits.samples, events=fits.events))
        return pd.concat(parts, ignore_index=True)

    def _rows(self, log_ratio_mg: np.ndarray, std_error_mg: np.ndarray) -> pd.DataFrame:
        alone = survival.hazard_ratios(log_ratio_mg[0], std_error_mg[0])
        adjusted = survival.hazard_ratios(log_ratio_mg[1], std_error_mg[1])
        columns = {"gene": self._cohorts.aligned.features, **alone, "q_value": benjamini_hochberg(alone["p_value"])}
        return pd.DataFrame(columns | {f"adjusted_{name}": values for name, values in adjusted.items()})

    def _sum_cohorts(self, between: dict[int, np.ndarray]) -> tuple[dict[int, _Sums], dict[int, dict[str, Any]]]:
        """One pass over the cohorts: for fixed effects or, given each pool's variance ``between``, random ones."""
        views = self._cohorts.views
        pools_by_cohort: list[list[int]] = [[] for _ in views]
        for number, pool in enumerate(self._pools):
            for cohort in pool.cohorts:
                pools_by_cohort[cohort].append(number)
        summer = _HazardSummer(pools_by_cohort, [view.positions for view in views], between)
        sizes = [20 * len(self._cohorts.aligned.features)] * len(views)
        return self._context.reduce(summer, self._summaries.batches(sizes), _merge, "Pooling the genes", sum(sizes))


def _fit_genes(settings: FollowUpSettings, view: StudyView, clinical: Clinical) -> GeneFits:
    """The task: summarise one cohort, a tile of genes at a time, so that its size does not matter."""
    designs = designs_of(clinical, settings)
    samples, genes = view.reader.shape
    log_ratio_mg = np.full((2, genes), np.nan, np.float32)
    std_error_mg = np.full((2, genes), np.nan, np.float32)
    p_g = np.full(genes, np.nan)
    status_g = np.full(genes, _STATUSES.index("constant_or_missing"), np.int8)
    arrays = log_ratio_mg, std_error_mg, p_g, status_g
    events = int(clinical.event_s.sum())
    if not isinstance(designs[0], CoxDesign):
        return GeneFits(*arrays, samples, events, "", designs[0].status, designs[0].remark)

    models: list[tuple[CoxDesign, survival.FollowUp, survival.CoxFit]] = []
    for design in designs:
        if isinstance(design, CoxDesign) and (design.term_p or not models):
            follow_up = design.follow_up()
            models.append((design, follow_up, survival.fit_cox(follow_up, design.covariates_sp)))
    for tile in view.reader.feature_tiles():
        values_gs = np.ascontiguousarray(view.reader.read(tile).T)
        usable = np.flatnonzero(fill_gaps(values_gs)[0])
        step = max(1, _VALUES_AT_ONCE // samples)
        for rows in (usable[start : start + step] for start in range(0, len(usable), step)):
            score_gs = rescale(values_gs[rows].astype(np.float64), SCALES[settings.per])
            for m, (design, follow_up, base) in enumerate(models):
                fits = survival.fit_each(follow_up, design.covariates_sp, score_gs[:, design.rows], base)
                log_ratio_mg[m, tile.start + rows] = fits.coefficients[:, -1]
                std_error_mg[m, tile.start + rows] = fits.std_errors[:, -1]
                if m == 0:
                    p_g[tile.start + rows] = survival.likelihood_ratio_p(fits, base)
                    status_g[tile.start + rows] = [_STATUSES.index(status) for status in fits.status[:, -1]]
    if isinstance(designs[1], CoxDesign) and not designs[1].term_p:
        log_ratio_mg[1] = log_ratio_mg[0]
        std_error_mg[1] = std_error_mg[0]
    return GeneFits(*arrays, samples, events, models[-1][0].covariates, "ok", "")


_Answer = tuple[dict[int, _Sums], dict[int, dict[str, Any]]]
"""The sums by number of pool, and a record by number of cohort."""


@dataclass(frozen=True)
class _HazardSummer:
    """The task: sum one batch of summaries."""

    pools_by_cohort: list[list[int]]
    positions_by_cohort: list[np.ndarray]
    between: dict[int, np.ndarray]
    """By pool, the variance between cohorts, as models by genes. Empty for fixed effects."""

    def __call__(self, batch: SummaryBatch[GeneFits]) -> _Answer:
        sums: dict[int, _Sums] = {}
        records = {}
        for cohort, fits in batch.load().items():
            records[cohort] = {name: getattr(fits, name) for name in _COHORT_FIELDS}
            if fits.status != "ok":
                continue
            positions = self.positions_by_cohort[cohort]
            log_ratio_mg = np.where(positions >= 0, fits.log_ratio_mg[:, positions], np.nan)
            counts_2g = np.outer([fits.samples, fits.events], ~np.isnan(log_ratio_mg[0]))
            for pool in self.pools_by_cohort[cohort]:
                terms = survival.pooling_terms(log_ratio_mg, fits.std_error_mg[:, positions], self.between.get(pool, 0))
                _add(sums, pool, _Sums(terms, counts_2g))
        return sums, records


def _add(sums: dict[int, _Sums], pool: int, more: _Sums) -> None:
    earlier = sums.get(pool)
    sums[pool] = _Sums(earlier.terms_qmg + more.terms_qmg, earlier.counts_2g + more.counts_2g) if earlier else more


def _merge(first: _Answer, second: _Answer) -> _Answer:
    sums = dict(first[0])
    for pool, more in second[0].items():
        _add(sums, pool, more)
    return sums, first[1] | second[1]
