"""Cox models of scores: their rows in one cohort, and their estimates over cohorts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.scoring import Scored
from exprlake.analyses.metagene.validation.clinical import Design, Untestable
from exprlake.stats import survival

EVENTS_PER_PARAMETER = 10
_NO_ESTIMATE = {
    "aliased": "The score is constant, or the covariates explain it",
    "monotone_likelihood": "The score separates the events perfectly, so its hazard ratio is 0 or infinite",
    "not_converged": "The fit did not converge",
}


def unfitted(model: str, problem: Untestable, scored: Scored) -> pd.DataFrame:
    """The rows of ``MODELS`` for a model that cannot be fitted."""
    why = {"status": problem.status, "remark": problem.remark}
    return pd.DataFrame({"signature": scored.names, "model": model, "coverage": scored.coverage_b} | why)


def fit_scores(model: str, design: Design, scored: Scored) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One model's rows of ``MODELS`` and ``TERMS``, for every signature."""
    models = pd.DataFrame({"signature": scored.names, "model": model, "coverage": scored.coverage_b})
    follow_up, covered = design.follow_up, np.flatnonzero(~np.isnan(scored.score_bs[:, 0]))
    scores_bs, base = scored.score_bs[covered][:, design.rows], survival.fit_cox(follow_up, design.covariates_sp)
    fits = survival.fit_each(follow_up, design.covariates_sp, scores_bs, base)
    term_p = [*design.term_p, ""]
    drift = survival.proportional_hazards_p(follow_up, design.covariates_sp, scores_bs, fits.reached, term_p)
    drift_bp = np.where(fits.status == "ok", np.column_stack([drift[term] for term in term_p]), np.nan)
    columns_bp = survival.hazard_ratios(fits.coefficients, fits.std_errors)
    columns_bp |= {"proportional_p": drift_bp, "status": fits.status}

    terms = pd.DataFrame({name: values.ravel() for name, values in columns_bp.items()}).assign(
        signature=np.repeat(np.array(scored.names, dtype=object)[covered], len(term_p)),
        model=model,
        term=[*design.label_p, "score"] * len(covered),
    )
    own = pd.DataFrame({name: values[:, -1] for name, values in columns_bp.items()}, index=covered).assign(
        log_ratio=fits.coefficients[:, -1],
        std_error=fits.std_errors[:, -1],
        likelihood_ratio_p=survival.likelihood_ratio_p(fits, base),
    )
    covariates = ", ".join(dict.fromkeys(design.term_p)) or None
    models = models.join(own).assign(samples=len(design.rows), events=follow_up.events, covariates=covariates)
    models["status"] = models["status"].astype(object).fillna("low_coverage")
    return models.assign(remark=[_remark(row, design, base) for row in models.itertuples()]), terms


def _remark(row: Any, design: Design, base: survival.CoxFit) -> str | None:
    if row.status == "low_coverage":
        return "Too few of the signature's genes are measured; see --min-coverage"
    if row.status != "ok":
        return _NO_ESTIMATE[row.status]
    remarks = list(design.remarks)
    remarks += [
        f"{label} has no finite estimate"
        for label, status in zip(design.label_p, base.status, strict=True)
        if status != "ok"
    ]
    if row.events < EVENTS_PER_PARAMETER * (base.parameters + 1):
        remarks.append(f"Under {EVENTS_PER_PARAMETER} events per parameter")
    if row.proportional_p < 0.05:
        remarks.append("The hazard ratio changes with time")
    return "; ".join(remarks) or None


def pool(models: pd.DataFrame, followed: pd.DataFrame, ties: Any) -> pd.DataFrame:
    """The rows of ``POOLED``. ``followed`` has the scores of the patients with follow-up, with their time and event."""
    rows = []
    for (signature, model), fitted in models[models["status"] == "ok"].groupby(["signature", "model"], sort=False):
        for part in _with_and_without_overlap(fitted):
            pooled = survival.random_effects(part["log_ratio"].to_numpy(float), part["std_error"].to_numpy(float))
            counts = {"samples": part["samples"].sum(), "events": part["events"].sum(), "i_squared": pooled.i_squared}
            rows.append(_pooled_row(signature, model, "random effects", part, pooled[:2]) | counts)
    for signature, scored in followed.dropna(subset="score").groupby("signature", sort=False):
        for part in _with_and_without_overlap(scored):
            follow_up = survival.FollowUp.of(part["time"], part["event"], part["cohort"].factorize()[0], ties)
            fit = survival.fit_cox(follow_up, part[["score"]])
            row = _pooled_row(signature, "alone", "stratified", part, (fit.coefficients[0], fit.std_errors[0]))
            rows.append(row | {"samples": len(part), "events": follow_up.events, "i_squared": np.nan})
    return pd.DataFrame(rows)


def _with_and_without_overlap(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    yield rows
    if 0 < rows["overlap"].count() < len(rows):
        yield rows[rows["overlap"].isna()]


def _pooled_row(
    signature: Any, model: Any, method: str, part: pd.DataFrame, estimate: Sequence[float]
) -> dict[str, Any]:
    ratios = {name: float(value) for name, value in survival.hazard_ratios(*estimate).items()}
    counts = {"cohorts": part["cohort"].nunique(), "overlapping": part["cohort"][part["overlap"].notna()].nunique()}
    return {"signature": signature, "model": model, "method": method} | ratios | counts
