"""Cox models of signatures: in each cohort, as a cached summary, and then pooled within each end point.

Axes are ``d`` cohorts, ``m`` the two models (alone, then adjusted), ``k`` signatures, ``p`` a model's columns,
``r`` random signatures and ``q`` the ``_QUANTITIES``.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.signatures.clinical import (
    Clinical,
    CoxDesign,
    Untestable,
    adjusted,
    clinical_of,
    unadjusted,
)
from exprlake.analyses.signatures.cohorts import EVENT, TIME, Cohorts, dependence
from exprlake.analyses.signatures.scoring import RANKING_PASSES, SCALES, CohortScorer, gene_hashes, method_for
from exprlake.analyses.signatures.settings import ModelSettings
from exprlake.analyses.signatures.sources import Signatures, deriving_samples
from exprlake.analyses.signatures.tables import ALL_TYPES
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import SummaryKind
from exprlake.errors import InputError, counted
from exprlake.stats import survival
from exprlake.stats.permutation import empirical_p
from exprlake.stats.scoring import rescale

MAX_SIGNATURES = 1000
MAX_SCORES = 20_000_000
EVENTS_PER_PARAMETER = 10
MANY_TESTS = 200
"""Beyond so many pairs of a signature and a cohort, each is compared with fewer random signatures by default."""
FIT_PASSES = 4
"""What a Cox fit costs for each patient, in the planner's units."""
SET_UP_VALUES = 500_000
NO_ESTIMATE = {
    "low_coverage": "Too few of the signature's genes are measured (see --min-coverage)",
    "aliased": "The score is constant, or the covariates explain it",
    "monotone_likelihood": "The score separates the events perfectly, so its hazard ratio is 0 or infinite",
    "not_converged": "The fit did not converge",
}
_QUANTITIES = ("log_ratio", "std_error", "likelihood_ratio_p", "proportional_p", "c_index", "samples", "events")
_LOG_RATIO, _STD_ERROR, _, _, _C_INDEX, _SAMPLES, _EVENTS = range(len(_QUANTITIES))
MODEL_SETTINGS = {"scoring", "min_coverage", "per", "ties", "model", "p_remove", "forced", "seed"}
"""The settings, beside a cohort's labels, on which its models depend."""


class Hazards(NamedTuple):
    """The rows of ``tables.HazardTables``, and what was done to get them."""

    models: pd.DataFrame
    pooled: pd.DataFrame
    terms: pd.DataFrame
    scores: pd.DataFrame
    facts: dict[str, Any]


class CohortFits(NamedTuple):
    """All signatures in one cohort."""

    level_ks: np.ndarray
    score_ks: np.ndarray
    coverage_ks: np.ndarray
    fits_mkq: np.ndarray
    status_mk: np.ndarray
    remark_mk: np.ndarray
    covariates: str
    label_p: np.ndarray
    terms_kp3: np.ndarray
    """Each column of the adjusted model: its coefficient, standard error and proportional-hazards p-value."""
    term_status_kp: np.ndarray
    random_kr2: np.ndarray
    """The coefficient and standard error of each random signature in the primary model."""


class Pool(NamedTuple):
    """Cohorts whose estimates may be pooled."""

    endpoint: str
    tumour_type: str
    cohorts: np.ndarray


def pools_of(labels: pd.DataFrame) -> list[Pool]:
    """For each end point, the rows of ``Cohorts.labels`` of each tumour type, and of all types if there are several."""
    pools = []
    for endpoint, cohorts in labels.groupby("endpoint"):
        by_type = cohorts.groupby("tumour_type").groups
        pools += [Pool(str(endpoint), str(name), np.asarray(rows)) for name, rows in by_type.items()]
        if len(by_type) > 1:
            pools.append(Pool(str(endpoint), ALL_TYPES, cohorts.index.to_numpy()))
    return pools


def set_up_passes(cohorts: Cohorts) -> float:
    """What setting up a cohort's models costs, in passes over the values of an average one."""
    return SET_UP_VALUES * len(cohorts) / sum(view.size for view in cohorts.views)


def random_sets_for(settings: ModelSettings, tests: int) -> int:
    """How many random signatures each of so many pairs of a signature and a cohort is compared with."""
    if settings.random_sets is not None:
        return settings.random_sets
    return 999 if tests <= MANY_TESTS else 99


def fit_signatures(context: Context[Any], cohorts: Cohorts, signatures: Signatures) -> Hazards:
    """Test every signature in every cohort, alone and adjusted, and pool the estimates."""
    settings = context.settings
    if len(signatures) > MAX_SIGNATURES or len(signatures) * len(cohorts.samples) > MAX_SCORES:
        raise InputError(
            f"{len(signatures):,} signatures in {len(cohorts.samples):,} patients are too many to test at once: the "
            f"limits are {MAX_SIGNATURES:,} signatures and {MAX_SCORES:,} scores. exprlake scores can store more."
        )
    random_sets = random_sets_for(settings, len(signatures) * len(cohorts))
    fitter = _Fitter(signatures, settings, gene_hashes(signatures.genes), random_sets)
    fits = len(signatures) * (random_sets + 2)
    summaries = context.cache.summarise(
        SummaryKind("signature hazards", CohortFits),
        fitter,
        cohorts.views,
        f"Testing {counted(len(signatures), 'signature')} in {counted(len(cohorts), 'cohort')}",
        arguments=clinical_of(cohorts, settings),
        settings=(signatures.content(), settings.model_dump(include=MODEL_SETTINGS), random_sets),
        passes=RANKING_PASSES + FIT_PASSES * fits / len(signatures.genes) + set_up_passes(cohorts),
    ).load()
    results = _Results(cohorts, signatures, settings, summaries, _overlaps(context, cohorts, signatures))
    models = results.models()
    fitted = models[models["status"] == "ok"]
    tested = fitted.groupby("cohort").agg({"study": "first", "samples": "max"})
    covariates = dict.fromkeys(name for names in fitted["covariates"].dropna().unique() for name in names.split(", "))
    facts = {
        "model": settings.model,
        "per": settings.per,
        "ties": settings.ties,
        "time": settings.time_column.removeprefix("time_"),
        "scoring": sorted({method_for(size, settings) for size in signatures.sizes}),
        "covariates": list(covariates),
        "random_sets": random_sets,
        "cohorts": len(tested),
        "studies": tested["study"].nunique(),
        "patients": int(tested["samples"].sum()),
    }
    return Hazards(models, results.pooled(), results.terms(), results.scores(), facts)


def _overlaps(context: Context[Any], cohorts: Cohorts, signatures: Signatures) -> np.ndarray:
    """Cohorts by signatures: why a cohort is no independent test of a stored result, or None."""
    overlap_dk = np.full((len(cohorts), len(signatures)), None, dtype=object)
    for run in {run.run: run for run in signatures.runs if run}.values():
        deriving = deriving_samples(context.snapshot, run)
        reason_s = dependence(context, cohorts.samples, deriving, run.settings["matrix"]).fillna("").to_numpy(object)
        reason_d = np.array([max(reason_s[cohort.rows]) or None for cohort in cohorts.members], dtype=object)
        overlap_dk[:, [each is run for each in signatures.runs]] = reason_d[:, None]
    return overlap_dk


class _ModelFits:
    """One model for every signature. A signature with gaps is fitted on the patients who have its score."""

    def __init__(self, design: CoxDesign | Untestable, score_ks: np.ndarray, is_covered_k: np.ndarray) -> None:
        count = len(score_ks)
        self.label_p = [*design.label_p, "score"] if isinstance(design, CoxDesign) else []
        self.fits_kq = np.full((count, len(_QUANTITIES)), np.nan)
        self.status_k = np.full(count, "low_coverage", dtype=object)
        self.remark_k = np.full(count, NO_ESTIMATE["low_coverage"], dtype=object)
        self.terms_kp3 = np.full((count, len(self.label_p), 3), np.nan)
        self.term_status_kp = np.full((count, len(self.label_p)), "", dtype=object)
        if isinstance(design, Untestable):
            self._fail(np.arange(count), design)
            return

        score_ks = score_ks[:, design.rows]
        self.fits_kq[:, _SAMPLES] = len(design.rows)
        self.fits_kq[:, _EVENTS] = design.event_s.sum()
        by_gaps: dict[bytes, list[int]] = {}
        for k in np.flatnonzero(is_covered_k).tolist():
            by_gaps.setdefault(np.isnan(score_ks[k]).tobytes(), []).append(k)
        for rows in by_gaps.values():
            known_s = ~np.isnan(score_ks[rows[0]])
            try:
                self._fit(np.array(rows), design.among(known_s), score_ks[np.ix_(rows, known_s)])
            except Untestable as problem:
                self._fail(np.array(rows), problem)

    def _fail(self, rows: np.ndarray, problem: Untestable) -> None:
        self.status_k[rows] = problem.status
        self.remark_k[rows] = problem.remark

    def _fit(self, rows: np.ndarray, design: CoxDesign, score_ks: np.ndarray) -> None:
        follow_up = design.follow_up()
        covariates_sp = design.covariates_sp
        base = survival.fit_cox(follow_up, covariates_sp)
        fits = survival.fit_each(follow_up, covariates_sp, score_ks, base)
        term_p = [*design.term_p, ""]
        drift = survival.proportional_hazards_p(follow_up, covariates_sp, score_ks, fits.reached, term_p)
        drift_kp = np.where(fits.status == "ok", np.column_stack([drift[term] for term in term_p]), np.nan)
        risk_ks = fits.reached[:, :-1] @ covariates_sp.T + fits.reached[:, -1:] * score_ks
        is_fitted_k = fits.status[:, -1] == "ok"
        quantities = (
            fits.coefficients[:, -1],
            fits.std_errors[:, -1],
            survival.likelihood_ratio_p(fits, base),
            drift_kp[:, -1],
            np.where(is_fitted_k, survival.concordance(follow_up, risk_ks), np.nan),
            len(design.rows),
            follow_up.events,
        )
        self.fits_kq[rows] = np.column_stack(np.broadcast_arrays(*quantities))
        self.status_k[rows] = fits.status[:, -1]
        self.terms_kp3[rows] = np.stack([fits.coefficients, fits.std_errors, drift_kp], axis=-1)
        self.term_status_kp[rows] = fits.status

        remarks = list(design.remarks)
        remarks += [f"{design.label_p[p]} has no finite estimate" for p in np.flatnonzero(base.status != "ok")]
        if follow_up.events < EVENTS_PER_PARAMETER * (base.parameters + 1):
            remarks.append(f"Under {EVENTS_PER_PARAMETER} events per parameter")
        for k, status, drift_p in zip(rows, fits.status[:, -1], drift_kp[:, -1], strict=True):
            changing = ["The hazard ratio changes with time"] if drift_p < 0.05 else []
            self.remark_k[k] = "; ".join(remarks + changing) if status == "ok" else NO_ESTIMATE[status]


def designs_of(clinical: Clinical, settings: Any) -> list[CoxDesign | Untestable]:
    """The model alone and the adjusted one, or for either the reason why it cannot be fitted."""
    designs: list[CoxDesign | Untestable] = []
    try:
        designs.append(unadjusted(clinical, settings.ties))
        designs.append(adjusted(clinical, settings))
    except Untestable as problem:
        designs += [problem] * (2 - len(designs))
    return designs


def complete_scores(level_ks: np.ndarray, per: str) -> np.ndarray:
    """Levels on the scale of ``per``, with each row's mean in its gaps, so that all rows fit one design."""
    score_ks = rescale(level_ks, SCALES[per])
    known_ks = ~np.isnan(score_ks)
    if known_ks.all():
        return score_ks
    mean_k = np.nansum(score_ks, axis=1, keepdims=True) / np.maximum(known_ks.sum(axis=1, keepdims=True), 1)
    return np.where(known_ks, score_ks, mean_k)


@dataclass(frozen=True)
class _Fitter:
    """The task: summarise one cohort."""

    signatures: Signatures
    settings: ModelSettings
    hash_g: np.ndarray
    random_sets: int

    def __call__(self, view: StudyView, clinical: Clinical) -> CohortFits:
        settings = self.settings
        hash_g = self.hash_g if self.random_sets else None
        scorer = CohortScorer(view.reader, view.positions, self.signatures, settings, hash_g)
        level_ks, coverage_ks = scorer.levels()
        score_ks = rescale(level_ks, SCALES[settings.per])
        is_covered_k = np.isnan(level_ks).mean(axis=1) <= 0.5

        designs = designs_of(clinical, settings)
        alone = _ModelFits(designs[0], score_ks, is_covered_k)
        has_covariates = not isinstance(designs[1], CoxDesign) or designs[1].term_p or designs[1].remarks
        full = _ModelFits(designs[1], score_ks, is_covered_k) if has_covariates else alone

        primary, design = (alone, designs[0]) if settings.model == "alone" else (full, designs[1])
        random_kr2 = np.full((len(level_ks), self.random_sets, 2), np.nan, np.float32)
        if self.random_sets and isinstance(design, CoxDesign):
            follow_up = design.follow_up()
            base = survival.fit_cox(follow_up, design.covariates_sp)
            for k in np.flatnonzero(primary.status_k == "ok").tolist():
                score_rs = complete_scores(scorer.random_levels(k, self.random_sets), settings.per)
                fits = survival.fit_each(follow_up, design.covariates_sp, score_rs[:, design.rows], base)
                random_kr2[k] = np.column_stack([fits.coefficients[:, -1], fits.std_errors[:, -1]])
        return CohortFits(
            level_ks=level_ks,
            score_ks=score_ks,
            coverage_ks=coverage_ks,
            fits_mkq=np.stack([alone.fits_kq, full.fits_kq]),
            status_mk=np.stack([alone.status_k, full.status_k]).astype(str),
            remark_mk=np.stack([alone.remark_k, full.remark_k]).astype(str),
            covariates=designs[1].covariates if isinstance(designs[1], CoxDesign) else "",
            label_p=np.array(full.label_p, dtype=str),
            terms_kp3=full.terms_kp3,
            term_status_kp=full.term_status_kp.astype(str),
            random_kr2=random_kr2,
        )


class _Results:
    """The cohorts' summaries, as tables."""

    def __init__(
        self,
        cohorts: Cohorts,
        signatures: Signatures,
        settings: ModelSettings,
        summaries: list[CohortFits],
        overlap_dk: np.ndarray,
    ) -> None:
        self.cohorts = cohorts
        self.settings = settings
        self.summaries = summaries
        self.overlap_dk = overlap_dk
        self.labels = cohorts.labels()
        self.name_k = np.array(signatures.names, dtype=object)
        self.model_m = np.array(["alone", settings.adjusted_model], dtype=object)
        self.primary = int(settings.model != "alone")
        self.fits_dmkq = np.stack([summary.fits_mkq for summary in summaries])
        self.random_dkr2 = np.stack([summary.random_kr2 for summary in summaries])

    def models(self) -> pd.DataFrame:
        """By signature, then cohort, then model."""
        cohorts, models, signatures, _ = self.fits_dmkq.shape
        k, d, m = np.indices((signatures, cohorts, models)).reshape(3, -1)

        def texts(field: str) -> np.ndarray:
            return np.stack([getattr(summary, field).astype(object) for summary in self.summaries])[d, m, k]

        rows = self.labels.iloc[d].reset_index(drop=True)
        rows[list(_QUANTITIES)] = self.fits_dmkq[d, m, k]
        primary_dkq = self.fits_dmkq[:, self.primary]
        random_z_rdk = np.moveaxis(self.random_dkr2[..., 0] / self.random_dkr2[..., 1], 2, 0)
        random_p_dk = empirical_p(primary_dkq[..., _LOG_RATIO] / primary_dkq[..., _STD_ERROR], random_z_rdk)
        covariates_d = np.array([summary.covariates or None for summary in self.summaries], dtype=object)
        remarks = texts("remark_mk")
        return rows.astype({"samples": "Int64", "events": "Int64"}).assign(
            signature=self.name_k[k],
            model=self.model_m[m],
            **survival.hazard_ratios(rows["log_ratio"], rows["std_error"]),
            random_p=np.where(m == self.primary, random_p_dk[d, k], np.nan),
            coverage=np.stack([summary.coverage_ks.mean(axis=1) for summary in self.summaries])[d, k],
            covariates=np.where(m == 1, covariates_d[d], np.array(None)),
            overlap=self.overlap_dk[d, k],
            status=texts("status_mk"),
            remark=np.where(remarks == "", np.array(None), remarks),
        )

    def pooled(self) -> pd.DataFrame:
        """By signature. It has no row where no cohort could be fitted."""
        rows = pd.concat([part for pool in pools_of(self.labels) for part in self._pool(pool)])
        rows = rows[rows["cohorts"] > 0].sort_index(kind="stable")
        return rows.astype({"samples": int, "events": int}).reset_index(drop=True)

    def _pool(self, pool: Pool) -> Iterator[pd.DataFrame]:
        is_independent_dk = pd.isna(self.overlap_dk[pool.cohorts])
        for m, model in enumerate(self.model_m):
            fits_dkq = self.fits_dmkq[pool.cohorts, m]
            used_dk = ~np.isnan(fits_dkq[..., _LOG_RATIO])
            used_dk &= is_independent_dk | ~(used_dk & is_independent_dk).any(axis=0)
            fits_dkq = np.where(used_dk[..., None], fits_dkq, np.nan)
            pooled = survival.random_effects(fits_dkq[..., _LOG_RATIO], fits_dkq[..., _STD_ERROR])

            # A cohort whose effect goes the other way does not bear out the pooled model's order of risk.
            disagrees_dk = (fits_dkq[..., _LOG_RATIO] * pooled.estimate < 0) & (model == "alone")
            c_index_dk = np.where(disagrees_dk, 1 - fits_dkq[..., _C_INDEX], fits_dkq[..., _C_INDEX])
            events_k = np.nansum(fits_dkq[..., _EVENTS], axis=0)
            shared = {
                "signature": self.name_k,
                "model": model,
                "endpoint": pool.endpoint,
                "tumour_type": pool.tumour_type,
                "cohorts": pooled.cohorts,
                "overlapping": np.count_nonzero(used_dk & ~is_independent_dk, axis=0),
                "samples": np.nansum(fits_dkq[..., _SAMPLES], axis=0),
                "events": events_k,
            }
            yield pd.DataFrame(shared).assign(
                method="random effects",
                **survival.hazard_ratios(pooled.estimate, pooled.std_error),
                random_p=self._pooled_random_p(pool, used_dk, pooled) if m == self.primary else np.nan,
                c_index=np.nansum(c_index_dk * fits_dkq[..., _EVENTS], axis=0) / np.maximum(events_k, 1),
                i_squared=pooled.i_squared,
                heterogeneity_p=pooled.heterogeneity_p,
            )
            if model == "alone" and len(pool.cohorts) > 1:
                yield pd.DataFrame(shared).assign(method="stratified", **self._stratified(pool, used_dk))

    def _pooled_random_p(self, pool: Pool, used_dk: np.ndarray, pooled: survival.Pooled) -> np.ndarray:
        p_k = np.full(len(self.name_k), np.nan)
        for k in np.flatnonzero(pooled.cohorts):
            random_dr2 = self.random_dkr2[pool.cohorts[used_dk[:, k]], k]
            null = survival.random_effects(random_dr2[..., 0], random_dr2[..., 1])
            p_k[k] = empirical_p(pooled.estimate[k] / pooled.std_error[k], null.estimate / null.std_error)
        return p_k

    def _stratified(self, pool: Pool, used_dk: np.ndarray) -> dict[str, np.ndarray]:
        """One Cox model of all patients, in which each cohort has a baseline hazard of its own."""
        rows = [self.cohorts.members[d].rows for d in pool.cohorts]
        cohort_s = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
        time_s, event_s = self.cohorts.samples[[TIME, EVENT]].to_numpy(float)[np.concatenate(rows)].T
        score_ks = np.hstack([self.summaries[d].score_ks for d in pool.cohorts])
        fits_k2 = np.full((len(score_ks), 2), np.nan)
        for k in np.flatnonzero(used_dk.any(axis=0)):
            used_s = used_dk[cohort_s, k] & ~np.isnan(score_ks[k])
            follow_up = survival.FollowUp.of(time_s[used_s], event_s[used_s], cohort_s[used_s], self.settings.ties)
            fit = survival.fit_cox(follow_up, score_ks[k, used_s, None])
            fits_k2[k] = fit.coefficients[0], fit.std_errors[0]
        return survival.hazard_ratios(*fits_k2.T)

    def terms(self) -> pd.DataFrame:
        """Every coefficient of the adjusted models, by signature and then cohort."""
        label_p = np.concatenate([summary.label_p.astype(object) for summary in self.summaries])
        cohort_p = np.repeat(self.labels["cohort"].to_numpy(), [len(summary.label_p) for summary in self.summaries])
        terms_kp3 = np.hstack([summary.terms_kp3 for summary in self.summaries])
        status_kp = np.hstack([summary.term_status_kp.astype(object) for summary in self.summaries])
        k, p = np.nonzero(status_kp != "")
        names = {"signature": self.name_k[k], "cohort": cohort_p[p], "model": self.model_m[1], "term": label_p[p]}
        ratios = survival.hazard_ratios(terms_kp3[k, p, 0], terms_kp3[k, p, 1])
        return pd.DataFrame(names | ratios).assign(proportional_p=terms_kp3[k, p, 2], status=status_kp[k, p])

    def scores(self) -> pd.DataFrame:
        """A row for each signature and sample."""
        arrays = zip(*((own.level_ks, own.score_ks, own.coverage_ks) for own in self.summaries), strict=True)
        return self.cohorts.score_rows(list(self.name_k), *map(np.hstack, arrays))
