"""Follow-up and covariates, as the designs of Cox models. The axis ``p`` is a design's columns."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.label_columns import label_columns
from exprlake.analyses.signatures.cohorts import ENDPOINT, EVENT, MIN_PATIENTS, TIME, Cohorts, tumours_among
from exprlake.analyses.signatures.settings import FollowUpSettings
from exprlake.compendium.labels import as_numbers
from exprlake.compendium.selection import patients_of, require_columns, select_samples
from exprlake.errors import InputError, counted, few
from exprlake.formats.endpoints import endpoint_code, event_codes
from exprlake.stats.labels import label_text
from exprlake.stats.survival import FollowUp, backward_stepwise
from exprlake.stats.survival.likelihood import Ties

NOT_STATED = "not stated"
MIN_KNOWN = 0.8
"""The share of a cohort's patients who must have a covariate."""
MAX_LEVELS = 12
MIN_UNTIMED = 3
"""Fewer censored patients with no time are stray gaps, and not a column that holds only the times of death."""


@dataclass
class Untestable(Exception):
    """A cohort has no model. It keeps its row, with these."""

    status: str
    remark: str


class Clinical(NamedTuple):
    """One cohort's labels as arrays, so that they can travel to a task and be part of a fingerprint."""

    time_s: np.ndarray
    event_s: np.ndarray
    names: list[str]
    numbers_sc: np.ndarray
    """The covariates, with NaN for one that is missing or is text."""
    levels_sc: np.ndarray
    """The covariates that are text or factors, with "" elsewhere."""


@dataclass(frozen=True)
class CoxDesign:
    """The patients and the covariates of one Cox model."""

    rows: np.ndarray
    """The model's samples among the cohort's."""
    time_s: np.ndarray
    event_s: np.ndarray
    ties: Ties
    covariates_sp: np.ndarray
    term_p: list[str] = field(default_factory=list)
    """Each column's covariate."""
    label_p: list[str] = field(default_factory=list)
    """The same, with the level if it is a factor."""
    remarks: list[str] = field(default_factory=list)

    @property
    def covariates(self) -> str:
        return ", ".join(dict.fromkeys(self.term_p))

    def follow_up(self) -> FollowUp:
        return FollowUp.of(self.time_s, self.event_s, ties=self.ties)

    def among(self, kept_s: np.ndarray) -> "CoxDesign":
        """The same model on some of its patients. Raises ``Untestable`` if they are too few or have no event."""
        if np.count_nonzero(kept_s) < MIN_PATIENTS:
            raise Untestable("too_few_samples", f"Under {MIN_PATIENTS} patients have follow-up and a score")
        if not self.event_s[kept_s].any():
            raise Untestable("no_events", "There are no events")
        outcomes = {"time_s": self.time_s[kept_s], "event_s": self.event_s[kept_s]}
        return replace(self, rows=self.rows[kept_s], covariates_sp=self.covariates_sp[kept_s], **outcomes)


def has_follow_up(context: Context[Any]) -> bool:
    """Whether any tumour of the lake has a time and an event."""
    settings = context.settings
    labels = select_samples(context.snapshot, None, settings.matrix)
    labels = labels.reindex(columns=[settings.time_column, settings.event_column, "disease"])
    is_tumour = ~labels.pop("disease").isin(["normal", "other"]) | (not settings.tumours_only)
    return bool((labels.notna().all(axis=1) & is_tumour).any())


def followed_samples(context: Context[Any], where: str | None) -> pd.DataFrame:
    """The tumours that can enter a Cox model, one for each patient, with ``TIME``, ``EVENT`` and ``ENDPOINT``."""
    settings = context.settings
    time_column = settings.time_column
    event_column = settings.event_column
    _refuse_untimed_censoring(select_samples(context.snapshot, where, settings.matrix, settings.discovered), settings)
    samples = tumours_among(context, context.select(where, needs=[time_column, event_column]))
    covariates = label_columns(samples, settings, "covariates")
    for name in [*settings.factors, *getattr(settings, "forced", [])]:
        if name not in covariates:
            raise InputError(f"'{name}' is named in --factors or --forced, but is no covariate of these samples.")

    events = event_codes(samples[event_column], samples["study"])
    samples = samples.assign(**{TIME: as_numbers(samples[time_column]), EVENT: events})
    is_bad = ~(samples[TIME] >= 0)
    samples = context.drop(samples, is_bad, f"whose {time_column} is negative or no number{_which(samples, is_bad)}")
    is_bad = samples[EVENT].isna()
    reason = f"whose {event_column} is no known code ({few(samples[event_column][is_bad].unique())})"
    samples = context.drop(samples, is_bad, reason)
    is_further = pd.Series(patients_of(samples)).duplicated()
    samples = context.drop(samples, is_further, "from patients whose first sample stands for them")
    return samples.assign(**{ENDPOINT: _endpoints(samples, settings)})


def clinical_of(cohorts: Cohorts, settings: FollowUpSettings) -> list[Clinical]:
    """Each cohort's follow-up and covariates.

    A column of text is kept both as numbers and as levels, since it may be numeric in one cohort and a factor in
    another. ``adjusted`` chooses between them.
    """
    samples = cohorts.samples
    names = list(dict.fromkeys(label_columns(samples, settings, "covariates")))
    numbers_sc = np.full((len(samples), len(names)), np.nan)
    levels_sc = np.full(numbers_sc.shape, "", dtype=object)
    for c, name in enumerate(names):
        if name not in settings.factors:
            numbers_sc[:, c] = as_numbers(samples[name])
        if name in settings.factors or not pd.api.types.is_numeric_dtype(samples[name]):
            known = samples[name].notna().to_numpy()
            levels_sc[known, c] = samples[name][known].astype(object).map(label_text)
    time_s = samples[TIME].to_numpy(float)
    event_s = samples[EVENT].to_numpy(float)
    return [
        Clinical(time_s[rows], event_s[rows], names, numbers_sc[rows], levels_sc[rows].astype(str))
        for rows in (cohort.rows for cohort in cohorts.members)
    ]


def unadjusted(clinical: Clinical, ties: Ties) -> CoxDesign:
    """The model with no covariates."""
    patients = len(clinical.time_s)
    design = CoxDesign(np.arange(patients), clinical.time_s, clinical.event_s, ties, np.empty((patients, 0)))
    return design.among(np.ones(patients, bool))


def adjusted(clinical: Clinical, settings: Any) -> CoxDesign:
    """The model with every covariate that the cohort has, on the patients who have them all.

    Where the settings' ``model`` is ``stepwise``, it is then reduced by backward selection, in which no score
    takes part.
    """
    alone = unadjusted(clinical, settings.ties)
    patients = len(alone.rows)
    remarks = []
    usable = {}
    complete_s = np.ones(patients, bool)
    for name, number_s, level_s in zip(clinical.names, clinical.numbers_sc.T, clinical.levels_sc.T, strict=True):
        known_s = ~np.isnan(number_s) | (level_s != "")
        is_factor = np.isnan(number_s[known_s]).any()
        value_s = level_s if is_factor else number_s
        distinct = len(np.unique(value_s[known_s]))
        if known_s.sum() < MIN_KNOWN * patients:
            if known_s.any():
                remarks.append(f"{name} is missing for {patients - known_s.sum()} of {patients} and not used")
        elif is_factor and distinct > MAX_LEVELS:
            remarks.append(f"{name} is text or a factor with over {MAX_LEVELS} levels and not used")
        elif distinct > 1:
            usable[name] = value_s
            complete_s &= known_s
    try:
        design = alone.among(complete_s)
    except Untestable:
        raise Untestable("missing_covariates", "Too few patients or events have all of the covariates") from None
    if not complete_s.all():
        remarks.append(f"Left out {counted(int(np.sum(~complete_s)), 'patient')} for want of a covariate")

    columns = [(name, *column) for name, value_s in usable.items() for column in _coded(name, value_s[complete_s])]
    covariates_sp = np.array([values for _, _, values in columns], np.float64).reshape(-1, len(design.rows)).T
    term_p = [name for name, _, _ in columns]
    label_p = [label for _, label, _ in columns]
    if getattr(settings, "model", None) == "stepwise":
        kept_p = backward_stepwise(design.follow_up(), covariates_sp, term_p, settings.p_remove, settings.forced)
        covariates_sp = covariates_sp[:, kept_p]
        term_p = [term_p[p] for p in np.flatnonzero(kept_p)]
        label_p = [label_p[p] for p in np.flatnonzero(kept_p)]
    return replace(design, covariates_sp=covariates_sp, term_p=term_p, label_p=label_p, remarks=remarks)


def _coded(name: str, value_s: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """A number's one column, or a factor's column for each level but its commonest, with their labels."""
    if value_s.dtype.kind == "f":
        return [(name, value_s)]
    levels, counts = np.unique(value_s, return_counts=True)
    return [(f"{name} = {level}", value_s == level) for level in np.delete(levels, counts.argmax())]


def _refuse_untimed_censoring(samples: pd.DataFrame, settings: FollowUpSettings) -> None:
    """A column such as days to death is empty for the living. A model of the deaths alone would be wrong."""
    require_columns(samples, settings.time_column, settings.event_column)
    events = event_codes(samples[settings.event_column], samples["study"])
    timed = samples[settings.time_column].notna()
    kinds = {"censored": events == 0, "timed_censored": timed & (events == 0), "timed_events": timed & (events == 1)}
    counts = pd.DataFrame(kinds).groupby(samples["study"]).sum()
    faulty = counts[
        (counts["censored"] >= MIN_UNTIMED) & (counts["timed_censored"] == 0) & (counts["timed_events"] > 0)
    ]
    if len(faulty):
        raise InputError(
            f"In {few(faulty.index)}, {settings.time_column} is empty for all {faulty['censored'].sum():,} censored "
            "patients, so only those with an event could be fitted. Give the censored their time of last follow-up, "
            "or leave the study out by --where."
        )


def _endpoints(samples: pd.DataFrame, settings: FollowUpSettings) -> pd.Series | str:
    """The label ``endpoint`` describes the usual columns. Any others are known by their own name."""
    if settings.event_column != "event":
        return settings.event_column
    if "endpoint" not in samples:
        return NOT_STATED
    codes = {text: endpoint_code(str(text)) for text in samples["endpoint"].dropna().unique()}
    return samples["endpoint"].astype(object).map(codes).fillna(NOT_STATED)


def _which(samples: pd.DataFrame, marked: pd.Series) -> str:
    return f" ({few(samples['sample'][marked], 3)})"
