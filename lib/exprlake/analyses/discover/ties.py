"""How the discovered subtypes go with the samples' labels and with survival. Neither helped to find them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from exprlake.compendium.labels import as_numbers
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.labels import label_text
from exprlake.stats.survival import FollowUp, fit_cox, hazard_ratios, random_effects

MAX_LEVELS = 20
"""A label with more values is free text."""
MIN_EVENTS = 5


def label_ties(
    labels: pd.DataFrame, calls: pd.DataFrame, subtypes: pd.DataFrame, columns: Sequence[str]
) -> pd.DataFrame:
    """Rows of ``discover_labels``, strongest first. ``labels`` and ``calls`` have a row for each called sample."""
    rows = []
    for tissue, own in subtypes.groupby("tissue", sort=False):
        of_tissue = calls["tissue"] == tissue
        for name, value_s in _as_numbers(labels[of_tissue], columns):
            known = value_s.dropna()
            for subtype in own["subtype"]:
                inside = calls["subtype"][known.index] == subtype
                if test := _stratified_rank_test(known, inside, calls["study"][known.index]):
                    rows.append({"subtype": subtype, "label": name, **test})
    if not rows:
        return pd.DataFrame()
    ties = pd.DataFrame(rows).sort_values("p_value", kind="stable")
    return ties.assign(q_value=benjamini_hochberg(ties["p_value"]))


def _as_numbers(labels: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, pd.Series]]:
    """A numeric label as it is, and any other as one indicator for each value."""
    for column in columns:
        given = labels[column].dropna()
        if pd.api.types.is_numeric_dtype(given):
            yield column, given.astype(float)
        elif given.nunique() <= MAX_LEVELS:
            for level in sorted(given.unique()):
                yield f"{column} = {label_text(level)}", (given == level).astype(float)


def _stratified_rank_test(value: pd.Series, inside: pd.Series, study: pd.Series) -> dict[str, float] | None:
    """Van Elteren's test, which adds up a Mann-Whitney test in each study. None if no study can tell."""
    size = study.groupby(study).transform("size")
    centred_rank = value.groupby(study).rank() - (size + 1) / 2
    by_study = pd.DataFrame({"inside": inside, "excess": centred_rank * inside, "squares": centred_rank**2, "size": 1})
    by_study = by_study.groupby(study).sum()
    by_study["pairs"] = by_study["inside"] * (by_study["size"] - by_study["inside"])
    by_study = by_study[(by_study["pairs"] > 0) & (by_study["squares"] > 0)]
    if by_study.empty:
        return None

    weight = 1 / (by_study["size"] + 1)
    variance = by_study["pairs"] * by_study["squares"] / (by_study["size"] * (by_study["size"] - 1))
    excess = weight @ by_study["excess"]
    compared = study.isin(by_study.index)
    return {
        "auc": 0.5 + excess / (weight @ by_study["pairs"]),
        "inside": value[compared & inside].mean(),
        "outside": value[compared & ~inside].mean(),
        "samples": compared.sum(),
        "p_value": 2 * ndtr(-abs(excess) / np.sqrt(weight**2 @ variance)),
    }


def survival_ties(labels: pd.DataFrame, calls: pd.DataFrame, subtypes: pd.DataFrame) -> pd.DataFrame:
    """Rows of ``discover_survival``. ``labels`` and ``calls`` have one row for each called patient."""
    given = labels.reindex(columns=["time_months", "event", "endpoint"])
    followed = calls.assign(
        time=as_numbers(given["time_months"]),
        event=as_numbers(given["event"]),
        endpoint=given["endpoint"].astype(object).fillna("not stated"),
    )
    followed = followed[(followed["time"] >= 0) & followed["event"].isin([0, 1])]

    fits = []
    for (tissue, _, endpoint), cohort in followed.groupby(["tissue", "study", "endpoint"]):
        events = int(cohort["event"].sum())
        if events < MIN_EVENTS:
            continue
        follow_up = FollowUp.of(cohort["time"], cohort["event"])
        for subtype in subtypes.loc[subtypes["tissue"] == tissue, "subtype"]:
            fit = fit_cox(follow_up, (cohort[["subtype"]] == subtype).to_numpy(float))
            if fit.status[0] == "ok":
                fits.append((subtype, endpoint, fit.coefficients[0], fit.std_errors[0], events))

    rows = []
    by_cohort = pd.DataFrame(fits, columns=["subtype", "endpoint", "estimate", "std_error", "events"])
    for (subtype, endpoint), own in by_cohort.groupby(["subtype", "endpoint"]):
        pooled = random_effects(own["estimate"].to_numpy(), own["std_error"].to_numpy())
        ratio = {name: float(value) for name, value in hazard_ratios(pooled.estimate, pooled.std_error).items()}
        counts = {"cohorts": len(own), "events": own["events"].sum()}
        rows.append({"subtype": subtype, "endpoint": endpoint, **ratio, **counts})
    return pd.DataFrame(rows)
