"""Samples as cohorts, and whether they are independent of other samples. Cohorts are never merged."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.compendium.align import Aligned, Level, StudyView
from exprlake.compendium.selection import KEY, patients_of, require_columns, select_samples
from exprlake.compendium.studies import Study, studies_of
from exprlake.formats.clinical import barcode_labels

MIN_PATIENTS = 10
ENDPOINT = "_endpoint"
"""A column that, where samples have it, divides cohorts by their end point."""
TIME = "_time"
EVENT = "_event"
"""Columns that, where samples have them, hold their follow-up as numbers."""
_TUMOUR_TYPE = "_tumour_type"
ALSO_DERIVED = "also derived it"
HARMONISED = "harmonised with derivation"


class Cohort(NamedTuple):
    """One study's samples of one tumour type. It is small enough to be a task."""

    name: str
    tumour_type: str
    endpoint: str
    view: StudyView

    @property
    def study(self) -> str:
        return self.view.study

    @property
    def rows(self) -> np.ndarray:
        """Its rows of the alignment's samples."""
        return self.view.rows


@dataclass(frozen=True)
class Cohorts:
    """A selection, aligned and cut into cohorts in order of name."""

    aligned: Aligned
    members: list[Cohort]

    @property
    def samples(self) -> pd.DataFrame:
        return self.aligned.samples

    @property
    def views(self) -> list[StudyView]:
        return [cohort.view for cohort in self.members]

    def __len__(self) -> int:
        return len(self.members)

    def labels(self) -> pd.DataFrame:
        """A row for each cohort, with its ``cohort``, ``study``, ``tumour_type`` and ``endpoint``."""
        rows = [(cohort.name, cohort.study, cohort.tumour_type, cohort.endpoint) for cohort in self.members]
        return pd.DataFrame(rows, columns=["cohort", "study", "tumour_type", "endpoint"], dtype=object)

    def sample_names(self) -> pd.DataFrame:
        """``cohort``, ``study`` and ``sample`` for the samples of one cohort after another."""
        rows = np.concatenate([cohort.rows for cohort in self.members])
        names = np.array([cohort.name for cohort in self.members], dtype=object)
        cohort_s = np.repeat(names, [len(cohort.rows) for cohort in self.members])
        return self.samples[KEY].iloc[rows].assign(cohort=cohort_s)

    def score_rows(
        self, signatures: Sequence[str], level_ks: np.ndarray, score_ks: np.ndarray, coverage_ks: np.ndarray
    ) -> pd.DataFrame:
        """A row for each signature and sample, from arrays whose samples follow ``sample_names``."""
        names = self.sample_names()[["cohort", *KEY]]
        outcomes = self.samples.reindex(index=names.index, columns=[TIME, EVENT])
        names = names.assign(time=outcomes[TIME], event=outcomes[EVENT])
        rows = names.iloc[np.tile(np.arange(len(names)), len(signatures))].reset_index(drop=True)
        rows.insert(0, "signature", np.repeat(np.array(signatures, dtype=object), len(names)))
        return rows.assign(level=level_ks.ravel(), score=score_ks.ravel(), coverage=coverage_ks.ravel())

    def only(self, members: Iterable[Cohort]) -> "Cohorts":
        """Some of the cohorts. The alignment, and so ``samples``, stays whole."""
        return Cohorts(self.aligned, list(members))


def tumours_among(context: Context[Any], samples: pd.DataFrame) -> pd.DataFrame:
    """Leave out normal tissue and other diseases, unless ``tumours_only`` is off."""
    if not context.settings.tumours_only:
        return samples
    disease = samples.reindex(columns=["disease"])["disease"].astype(object)
    # A lake of an earlier release has no labels from barcodes, and its TCGA normals share their patients' follow-up.
    unlabelled = disease.isna()
    disease[unlabelled] = [barcode_labels(sample).get("disease") for sample in samples["sample"][unlabelled]]
    return context.drop(samples, disease.isin(["normal", "other"]), "whose disease is normal or other")


def cohorts_of(context: Context[Any], samples: pd.DataFrame, level: Level = "gene") -> Cohorts:
    """Cut the samples by study, tumour type and, if they have the column ``ENDPOINT``, end point."""
    column = context.settings.tissue_column
    if column != "tissue":
        require_columns(samples, column)
    unmapped = [name for name, study in context.studies.items() if not study.genes]
    samples = context.drop_studies(samples, samples["study"].isin(unmapped), "with no genes")
    labels = samples.reindex(columns=[column, ENDPOINT]).astype(object)
    added = {_TUMOUR_TYPE: labels[column].fillna("unknown").astype(str), ENDPOINT: labels[ENDPOINT].fillna("")}
    aligned = context.align(samples.assign(**added), level)
    views = aligned.views(_TUMOUR_TYPE, ENDPOINT)

    # A cohort's name mentions a label only where its study has several values of it.
    study_labels = {(view.study, i, view.key[i]) for view in views for i in (0, 1)}
    distinct = Counter((study, i) for study, i, _ in study_labels)
    members = []
    for view in views:
        differing = [label for i, label in enumerate(view.key) if distinct[view.study, i] > 1]
        name = f"{view.study} ({', '.join(differing)})" if differing else view.study
        members.append(Cohort(name, view.key[0], view.key[1], view))
    return Cohorts(aligned, members)


def dependence(context: Context[Any], samples: pd.DataFrame, others: pd.DataFrame, matrix: str) -> pd.Series:
    """For each sample, why it is not independent of the ``others``; null if it is.

    Within a study a sample depends on the others if it shares their patient. A study that holds a copy of another
    study's specimen depends on them as a whole, since no search finds every copy. So does one whose values were
    harmonised together with theirs.

    Parameters
    ----------
    samples, others
        Each has ``study`` and ``sample``.
    matrix
        The matrix in which the others were used.
    """
    lake = select_samples(context.snapshot).reindex(columns=[*KEY, "patient"])
    lake = lake[lake["study"].isin({*samples["study"].unique(), *others["study"].unique()})].reset_index(drop=True)
    keys = pd.MultiIndex.from_frame(lake[KEY])
    is_other = keys.isin(pd.MultiIndex.from_frame(others[KEY]))
    patient_s = patients_of(lake)
    specimen_s = context.specimens_of(lake)
    is_shared = np.isin(patient_s, patient_s[is_other]) | np.isin(specimen_s, specimen_s[is_other])

    holders = pd.DataFrame({"specimen": specimen_s, "study": lake["study"]})
    copies = holders.merge(holders[is_other].drop_duplicates(), on="specimen", suffixes=("", "_of_other"))
    is_shared |= lake["study"].isin(copies["study"][copies["study"] != copies["study_of_other"]]).to_numpy()

    other_studies = studies_of(context.snapshot, matrix)
    used = [other_studies[name] for name in others["study"].unique() if name in other_studies]
    reasons = pd.Series(None, samples.index, object)
    reasons[samples["study"].isin(harmonised_with(used, context.studies.values()))] = HARMONISED
    reasons[is_shared[keys.get_indexer(pd.MultiIndex.from_frame(samples[KEY]))]] = ALSO_DERIVED
    return reasons


def harmonised_with(used: Sequence[Study], studies: Iterable[Study]) -> set[str]:
    """The studies that shaped the values of one that was ``used``, or whose own values such a one shaped."""
    names = {study.study for study in used}
    shaping = {parent for study in used for parent in study.parents}
    return shaping | {study.study for study in studies if names.intersection(study.parents)}
