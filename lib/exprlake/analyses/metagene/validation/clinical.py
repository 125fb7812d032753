"""A cohort's follow-up and covariates, as the designs of its Cox models."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from exprlake.analyses.label_columns import label_columns
from exprlake.analyses.metagene.cohorts import MIN_SAMPLES, patients_of
from exprlake.analyses.metagene.settings import USUAL_COVARIATES, FollowUpSettings, ModelSettings
from exprlake.compendium.labels import as_numbers
from exprlake.compendium.selection import require_columns
from exprlake.errors import InputError, counted
from exprlake.stats.labels import label_text
from exprlake.stats.survival import FollowUp, backward_stepwise

LEAST_KNOWN, MAX_LEVELS = 0.8, 12
_EVENT_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass
class Untestable(Exception):
    status: str
    remark: str


@dataclass(frozen=True)
class Design:
    rows: np.ndarray
    """The model's samples among the cohort's."""
    time: np.ndarray
    event: np.ndarray
    follow_up: FollowUp
    covariates_sp: np.ndarray
    term_p: list[str] = field(default_factory=list)
    label_p: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def check_covariates(samples: pd.DataFrame, settings: FollowUpSettings) -> None:
    require_columns(samples, settings.time_column, settings.event_column)
    covariates = label_columns(samples, settings, "covariates")
    for name in [*settings.factors, *getattr(settings, "forced", [])]:
        if name not in covariates:
            raise InputError(f"'{name}' is named in --factors or --forced, but is no covariate of these samples.")


def with_follow_up(samples: pd.DataFrame, settings: FollowUpSettings) -> pd.DataFrame:
    """The samples of the studies that have any."""
    known = samples.reindex(columns=[settings.time_column, settings.event_column]).notna().all(axis=1)
    return samples[samples["study"].isin(samples["study"][known])]


def unadjusted(samples: pd.DataFrame, settings: FollowUpSettings) -> Design:
    """Of the patients with follow-up, each by the first of their samples."""
    time_column, event_column = settings.time_column, settings.event_column
    known = np.flatnonzero(samples[time_column].notna().to_numpy() & samples[event_column].notna().to_numpy())
    if not len(known):
        raise Untestable("no_follow_up", f"No sample has {time_column} and {event_column}")
    once = ~patients_of(samples).iloc[known].duplicated().to_numpy()
    if once.sum() < MIN_SAMPLES:
        raise Untestable("too_few_samples", f"Under {MIN_SAMPLES} patients have follow-up")
    times, events = (column[once] for column in _outcomes(samples.iloc[known], time_column, event_column))
    if not events.any():
        raise Untestable("no_events", "There are no events")
    remarks = []
    if unfollowed := len(samples) - len(known):
        remarks.append(f"Left out {counted(unfollowed, 'sample')} with no follow-up")
    if repeats := int(np.sum(~once)):
        remarks.append(f"Left out {counted(repeats, 'further sample')} of the same patients")
    follow_up = FollowUp.of(times, events, ties=settings.ties)
    return Design(known[once], times, events, follow_up, np.empty((len(times), 0)), remarks=remarks)


def adjusted(samples: pd.DataFrame, alone: Design, settings: FollowUpSettings) -> Design:
    """With every covariate that the cohort has, on the patients who have them all."""
    patients, remarks, usable = samples.iloc[alone.rows], list(alone.remarks), {}
    for name in dict.fromkeys(label_columns(samples, settings, "covariates")):
        known = patients[name].dropna()
        numeric = as_numbers(known).notna().all() and name not in settings.factors
        if len(known) < LEAST_KNOWN * len(patients):
            if len(known) or settings.covariates != USUAL_COVARIATES:
                remarks.append(f"{name} is missing for {len(patients) - len(known)} of {len(patients)} and not used")
        elif not numeric and known.nunique() > MAX_LEVELS:
            remarks.append(f"{name} is text or a factor with over {MAX_LEVELS} levels and not used")
        elif known.nunique() > 1:
            usable[name] = as_numbers(known) if numeric else known.astype(object).map(label_text)
    columns = pd.DataFrame(usable, index=patients.index)
    complete = columns.notna().all(axis=1).to_numpy()
    if not complete.all():
        lacking = " or ".join(name for name in usable if columns[name].isna().any())
        if complete.sum() < MIN_SAMPLES or not alone.event[complete].any():
            raise Untestable(
                "missing_covariates", f"Too few patients or events remain without those that lack {lacking}"
            )
        remarks.append(f"Left out {counted(int((~complete).sum()), 'patient')} with no {lacking}")

    coded = [(name, *column) for name in usable for column in _coded(name, columns[name][complete])]
    term_p, label_p = [term for term, _, _ in coded], [label for _, label, _ in coded]
    time, event = alone.time[complete], alone.event[complete]
    covariates_sp = np.array([values for _, _, values in coded], dtype=np.float64).reshape(-1, len(time)).T
    follow_up = FollowUp.of(time, event, ties=settings.ties)
    return Design(alone.rows[complete], time, event, follow_up, covariates_sp, term_p, label_p, remarks)


def reduced(full: Design, settings: ModelSettings) -> Design:
    """After backward selection, in which no score takes part."""
    kept_p = backward_stepwise(full.follow_up, full.covariates_sp, full.term_p, settings.p_remove, settings.forced)
    kept = np.flatnonzero(kept_p)
    term_p, label_p = ([names[i] for i in kept] for names in (full.term_p, full.label_p))
    return replace(full, covariates_sp=full.covariates_sp[:, kept], term_p=term_p, label_p=label_p)


def _outcomes(samples: pd.DataFrame, time_column: str, event_column: str) -> tuple[np.ndarray, np.ndarray]:
    time = as_numbers(samples[time_column])
    event = as_numbers(samples[event_column].astype(str).str.lower().replace(_EVENT_WORDS))
    for status, name, wrong, cause in (
        ("negative_time", time_column, time < 0, "is negative"),
        ("bad_follow_up", time_column, time.isna(), "is not a number"),
        ("bad_follow_up", event_column, ~event.isin([0, 1]), "is neither 0 nor 1"),
    ):
        if wrong.any():
            first = samples[wrong].iloc[0]
            raise Untestable(status, f"{name} {cause} for sample {first['sample']} ({label_text(first[name])})")
    return time.to_numpy(), event.to_numpy()


def _coded(name: str, values: pd.Series) -> list[tuple[str, np.ndarray]]:
    if pd.api.types.is_numeric_dtype(values):
        return [(name, values.to_numpy())]
    counts = values.value_counts().sort_index()
    return [(f"{name} = {level}", (values == level).to_numpy()) for level in counts.index.drop(counts.idxmax())]
