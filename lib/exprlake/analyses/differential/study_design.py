"""The design of one study's comparison: its covariates, its batches, and which of its samples share a patient.

Axes: ``s`` sample, ``r`` row of the model, ``c`` column of the design.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.differential.cohorts import LEVEL, Comparison
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.compendium.align import StudyView
from exprlake.compendium.counts import Libraries, libraries_of
from exprlake.compendium.selection import patients_of, require_columns
from exprlake.errors import InputError
from exprlake.stats.linear import least_squares
from exprlake.stats.mixed.design import MAX_FIXED_COLUMNS, ConfoundedError, Estimand, fixed_matrix, levels_of
from exprlake.stats.mixed.formula import Formula

MIN_PAIRED_DF = 2
"""Where only some patients have both sides, fewer degrees of freedom within patients than this show no pairing."""
_PATIENT_TERM = re.compile(r"\+ *(patient|C\(patient\)) *(?=\+|$)|^(patient|C\(patient\)) *\+")


class StudyLabels(NamedTuple):
    """All that a study's effects depend on besides its values. Nothing here changes when other studies arrive."""

    level_s: np.ndarray
    patient_s: np.ndarray
    blocks: dict[str, np.ndarray]
    """For each label such as ``batch``, a number for each sample, or -1 if it has none."""
    covariates: dict[str, np.ndarray]
    """The columns of the formula's fixed terms. It is empty if the contrast is the only term."""
    libraries: Libraries | None
    """Only a study of counts has them."""


@dataclass(frozen=True)
class StudyDesign:
    """A linear model for one study. Samples that replicate one patient's side are averaged into one row."""

    row_s: np.ndarray
    level_r: np.ndarray
    design_rc: np.ndarray
    patient_r: np.ndarray | None
    """None unless some patients have several rows."""
    stratum_r: np.ndarray
    """The rows among which a permutation may exchange labels."""
    description: list[str]

    @property
    def unpaired_rows(self) -> int:
        """How many rows have no other of their patient."""
        if self.patient_r is None:
            return len(self.level_r)
        return int(np.count_nonzero(np.bincount(self.patient_r) == 1))

    @property
    def complete_pairs_r(self) -> np.ndarray | None:
        """The patients, if every one of them has several rows and so can have a fixed effect."""
        return None if self.unpaired_rows else self.patient_r


def study_labels(
    context: Context[DifferentialSettings], comparison: Comparison, views: list[StudyView]
) -> tuple[str, list[StudyLabels]]:
    """The fixed terms that every study is fitted with, and each view's labels."""
    settings = context.settings
    samples = comparison.samples
    # Patients are absorbed, which gives the same fit as a column for each and is far quicker.
    fixed, patient_terms = _PATIENT_TERM.subn("", comparison.formula.fixed)
    fixed = fixed.strip()
    groupings = _block_groupings(comparison, settings, Formula(fixed, ()).fixed_columns)

    level_s = samples[LEVEL].to_numpy()
    is_paired = ("patient",) in groupings or patient_terms > 0
    patient_s = patients_of(samples) if is_paired else np.arange(len(samples))
    blocks = {":".join(columns): _block_numbers(samples, columns) for columns in groupings if columns != ("patient",)}
    covariates = {}
    if fixed != comparison.contrast.column or settings.other_levels:
        columns = comparison.model_columns()
        covariates = {name: columns[name].to_numpy() for name in Formula(fixed, ()).fixed_columns}
    libraries = stored_libraries(context, samples)

    labels = []
    for view in views:
        rows = view.rows
        own_blocks = {name: _from_zero(block_s[rows]) for name, block_s in blocks.items()}
        own = StudyLabels(
            level_s=level_s[rows],
            patient_s=_from_zero(patient_s[rows]),
            blocks={name: block_s for name, block_s in own_blocks.items() if block_s.min() < block_s.max()},
            covariates={name: column[rows] for name, column in covariates.items()},
            libraries=None if np.isnan(libraries.size_s[rows[0]]) else libraries[rows],
        )
        labels.append(own)
    return fixed, labels


def stored_libraries(context: Context[DifferentialSettings], samples: pd.DataFrame) -> Libraries:
    """Each sample's library, whose size is NaN unless its study has counts."""
    return Libraries.from_frame(libraries_of(context.snapshot, samples, context.settings.matrix))


def study_design(labels: StudyLabels, fixed: str, estimand: Estimand) -> StudyDesign:
    """Build a study's model, or raise ``ConfoundedError`` if its samples cannot estimate the effect with an error."""
    if labels.covariates:
        design_sc = fixed_matrix(pd.DataFrame(labels.covariates), Formula(fixed, ()), estimand)[0]
    else:
        tested_s = labels.level_s - labels.level_s.mean() if estimand.case is None else labels.level_s
        design_sc = np.column_stack([np.ones(len(tested_s)), tested_s])
    description = []
    replicate_s = labels.patient_s
    stratum_s = np.zeros(len(replicate_s), int)
    fault = "has no replicates"

    for name, block_s in labels.blocks.items():
        blocked_sc = _with_block(design_sc, block_s, name)
        if _residual_df(blocked_sc) > 0:
            design_sc = blocked_sc
            stratum_s = _combinations(stratum_s, block_s)
            description.append(f"adjusted for {name}")
            fault = f"is confounded with {name}"
        elif block_s.min() >= 0 and _combinations(block_s, replicate_s).max() > block_s.max():
            # Each level lies on one side, so the levels are what replicates the effect, and not their samples.
            replicate_s = block_s
            description.append(f"each {name} as one replicate")
            fault = f"is confounded with {name}"

    row_s = _combinations(replicate_s, labels.level_s)
    first_r = np.unique(row_s, return_index=True)[1]
    design_rc = np.zeros((len(first_r), design_sc.shape[1]))
    np.add.at(design_rc, row_s, design_sc)
    design_rc /= np.bincount(row_s)[:, None]
    if len(first_r) < len(row_s) and replicate_s is labels.patient_s:
        description.append("replicates of a patient averaged")

    patient_r = _pairs(design_rc, replicate_s[first_r])
    stratum_r = stratum_s[first_r]
    if patient_r is not None:
        is_paired_r = np.bincount(patient_r)[patient_r] > 1
        stratum_r = _combinations(stratum_r, np.where(is_paired_r, patient_r, -1))
        description.insert(0, "paired" if is_paired_r.all() else "partly paired")
    design = StudyDesign(row_s, labels.level_s[first_r], design_rc, patient_r, stratum_r, description)
    if _residual_df(design_rc, design.complete_pairs_r) <= 0:
        cause = f"{estimand.column} {fault}"
        raise ConfoundedError(f"Cannot estimate {estimand}: {cause}.", cause)
    return design


def _block_groupings(
    comparison: Comparison, settings: DifferentialSettings, fixed_columns: list[str]
) -> list[tuple[str, ...]]:
    """The labels of ``blocks`` that the samples have, and what the formula's random terms group by within a study."""
    named = [name for name in settings.blocks if name != "none"]
    require_columns(comparison.samples, *(name for name in named if name not in ("patient", "batch")))
    groupings = [(name,) for name in named if name in comparison.samples] + list(comparison.formula.random)
    already_modelled = {"study", settings.tissue_column, *fixed_columns}
    within_study = [tuple(name for name in columns if name not in already_modelled) for columns in groupings]
    return [columns for columns in dict.fromkeys(within_study) if columns]


def _block_numbers(samples: pd.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    is_labelled_s = samples[list(columns)].notna().all(axis=1)
    return np.where(is_labelled_s, levels_of(samples, ("study", *columns)), -1)


def _from_zero(number_s: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, keeping their order. -1 stays."""
    values, rank_s = np.unique(number_s, return_inverse=True)
    return rank_s - 1 if values[0] < 0 else rank_s


def _combinations(first_s: np.ndarray, second_s: np.ndarray) -> np.ndarray:
    """Number the distinct pairs of values from 0, in order of first appearance."""
    numbers: dict[tuple[float, float], int] = {}
    pairs = zip(first_s.tolist(), second_s.tolist(), strict=True)
    return np.array([numbers.setdefault(pair, len(numbers)) for pair in pairs])


def _with_block(design_sc: np.ndarray, block_s: np.ndarray, name: str) -> np.ndarray:
    """The design with a column for each level but the first. A label that no two samples share adds nothing."""
    levels = np.unique(block_s)
    if MAX_FIXED_COLUMNS < len(levels) < len(block_s):
        raise InputError(f"'{name}' has over {MAX_FIXED_COLUMNS} levels in one study; leave it out of --blocks.")
    if len(levels) == len(block_s):
        return np.zeros_like(design_sc)
    return np.column_stack([design_sc[:, :-1], block_s[:, None] == levels[1:], design_sc[:, -1]])


def _pairs(design_rc: np.ndarray, patient_r: np.ndarray) -> np.ndarray | None:
    """The rows' patients, if enough of them have several rows for the model to use."""
    rows_of_patient = np.bincount(patient_r)
    if rows_of_patient.max() == 1:
        return None
    is_complete = rows_of_patient.min() > 1
    return patient_r if is_complete or _residual_df(design_rc, patient_r) >= MIN_PAIRED_DF else None


def _residual_df(design_rc: np.ndarray, patient_r: np.ndarray | None = None) -> float:
    """The degrees of freedom left for the error, or 0 if the last coefficient is not estimable."""
    fit = least_squares(np.zeros((len(design_rc), 1)), design_rc, patient_s=patient_r)
    return 0.0 if np.isnan(fit.estimate[0]) else float(fit.df[0])
