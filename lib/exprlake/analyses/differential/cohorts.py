"""Which samples are compared, and by what formula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.compendium.align import Aligned
from exprlake.compendium.contrast import Contrast
from exprlake.compendium.labels import WITHIN_STUDY, as_numbers
from exprlake.compendium.selection import require_columns
from exprlake.errors import InputError, few
from exprlake.stats.labels import label_text
from exprlake.stats.mixed.design import Estimand
from exprlake.stats.mixed.formula import Formula, parse_formula

TISSUE = "_tissue"
SIDE = "_side"
LEVEL = "_level"
"""Columns added to the samples. ``LEVEL`` is 1 for a case, 0 for a control and more for another level, or the number
whose slope is wanted."""
UNKNOWN_TISSUE = "unknown"
MIN_GROUP = 2
MIN_GROUP_OF_SAMPLE_MODEL = 20
UNFIT_SCALES = ["z-score"]


@dataclass(frozen=True)
class Comparison:
    """The aligned samples of a run, and what is asked of them."""

    aligned: Aligned
    contrast: Contrast
    formula: Formula
    """The user's, or else the default of the sample-level model."""
    min_group: int

    @property
    def samples(self) -> pd.DataFrame:
        return self.aligned.samples

    @property
    def estimand(self) -> Estimand:
        """The contrast, in terms of ``model_columns``."""
        if self.contrast.is_numeric:
            return Estimand(self.contrast.column)
        return Estimand(self.contrast.column, *self.contrast.sides)

    def model_columns(self) -> pd.DataFrame:
        """The formula's columns, each as a model should read it."""
        columns = self.samples[self.formula.columns].copy()
        for name in self.formula.columns:
            if name == self.contrast.column and not self.contrast.is_numeric:
                columns[name] = self.samples[SIDE]
            elif name in WITHIN_STUDY:
                columns[name] = self.samples["study"] + "\t" + self.samples[name]
            elif name in self.formula.fixed_columns and f"C({name}" not in self.formula.fixed:
                columns[name] = _numbers_or_factor(self.samples, name)
        return columns


def select_comparison(context: Context[DifferentialSettings]) -> Comparison:
    """Choose and align the samples, and stop if their design cannot answer the question."""
    settings = context.settings
    given_formula = parse_formula(settings.formula) if settings.formula else None
    samples, contrast = _compared_samples(context)
    formula = given_formula or _default_formula(samples, contrast, settings.tissue_column)
    if contrast.column not in formula.fixed_columns:
        raise InputError(f"The contrast is on '{contrast.column}', which is not a fixed term of {formula}.")
    if given_formula or settings.tests_samples or settings.variances:
        samples = context.selection.labelled(samples, formula.columns)
    samples = samples.assign(**{TISSUE: _tissues(samples, contrast, settings.tissue_column)})

    min_group = _min_group(samples, contrast, settings)
    samples = _informative(context, samples, contrast, min_group)
    # Aligning can leave out studies, which can take a tissue under the limit, which can free the features.
    while True:
        aligned = context.align(samples, settings.level)
        if not aligned.left_out:
            return Comparison(aligned, contrast, formula, min_group)
        samples = _informative(context, aligned.samples, contrast, min_group)
        if len(samples) == len(aligned.samples):
            return Comparison(aligned, contrast, formula, min_group)


def has_contrast(samples: pd.DataFrame, contrast: Contrast, by: list[str]) -> pd.Series:
    """For each sample, whether its group by these columns has both sides, or two values of a number."""
    level_s = samples[LEVEL] if contrast.is_numeric else samples[LEVEL].where(samples[LEVEL] <= 1)
    groups = level_s.groupby([samples[column] for column in by], sort=False)
    return groups.transform("max") > groups.transform("min")


def _compared_samples(context: Context[DifferentialSettings]) -> tuple[pd.DataFrame, Contrast]:
    """The selection, with the columns ``SIDE`` and ``LEVEL``."""
    settings = context.settings
    column = settings.contrast
    if settings.other_levels:
        samples = context.select(settings.where, UNFIT_SCALES, needs=[column])
        contrast = Contrast.resolve(samples, column, settings.case, settings.control)
    else:
        samples, contrast = context.select_sides(settings.where, column, settings.case, settings.control, UNFIT_SCALES)

    side_s = contrast.side_of(samples)
    level_s = (samples[column] if contrast.is_numeric else contrast.is_case(samples)).astype(float)
    if settings.other_levels and contrast.control is not None:
        is_other_s = ~samples[column].isin([contrast.case, contrast.control])
        side_s = side_s.mask(is_other_s, samples[column].astype(object).map(label_text))
        level_s = level_s.mask(is_other_s, 2.0 + side_s.factorize(sort=True)[0])
    if settings.other_levels:
        context.selection.assign(samples, side_s)
    return samples.assign(**{SIDE: side_s, LEVEL: level_s}), contrast


def _has_tissues(samples: pd.DataFrame, contrast: Contrast, tissue_column: str) -> bool:
    is_labelled = tissue_column in samples and samples[tissue_column].notna().any()
    if not is_labelled and tissue_column != "tissue":
        require_columns(samples.dropna(axis=1, how="all"), tissue_column)
    return bool(is_labelled) and tissue_column != contrast.column


def _tissues(samples: pd.DataFrame, contrast: Contrast, tissue_column: str) -> pd.Series | str:
    if not _has_tissues(samples, contrast, tissue_column):
        return UNKNOWN_TISSUE
    return samples[tissue_column].astype(object).fillna(UNKNOWN_TISSUE).astype(str)


def _default_formula(samples: pd.DataFrame, contrast: Contrast, tissue_column: str) -> Formula:
    """``y ~ disease + (1|tissue) + (1|study) + (1|tissue:disease) + (1|study:disease)``, as far as it applies."""
    groupings: list[tuple[str, ...]] = [("study",)]
    if _has_tissues(samples, contrast, tissue_column):
        groupings.insert(0, (tissue_column,))
    if not contrast.is_numeric:
        groupings += [(*grouping, contrast.column) for grouping in groupings]
    return Formula(contrast.column, tuple(dict.fromkeys(groupings)))


def _side_counts(samples: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    """Tissues by sides."""
    counts = samples.groupby([TISSUE, SIDE]).size().unstack(fill_value=0)
    return counts.reindex(columns=contrast.sides, fill_value=0)


def _min_group(samples: pd.DataFrame, contrast: Contrast, settings: DifferentialSettings) -> int:
    if settings.min_group is not None:
        return settings.min_group
    if settings.tests_samples and _side_counts(samples, contrast).min(axis=1).max() >= MIN_GROUP_OF_SAMPLE_MODEL:
        return MIN_GROUP_OF_SAMPLE_MODEL
    return MIN_GROUP


def _informative(
    context: Context[DifferentialSettings], samples: pd.DataFrame, contrast: Contrast, min_group: int
) -> pd.DataFrame:
    """Leave out the studies that hold no comparison, unless the sample-level model decides, and the small tissues."""
    is_informative_s = has_contrast(samples, contrast, ["study", TISSUE])
    if not is_informative_s.any():
        raise _confounding(samples, contrast, context.settings.tissue_column)
    if not context.settings.tests_samples:
        reason = f"with one value of {contrast.column}" if contrast.is_numeric else "with one side only"
        samples = context.drop_studies(samples, ~is_informative_s, reason)

    counts = _side_counts(samples, contrast)
    smaller_side = counts.min(axis=1)
    if smaller_side.max() < min_group:
        best = counts.loc[smaller_side.idxmax()]
        sizes = " and ".join(f"{count} {side}" for side, count in best.items())
        raise InputError(
            f"No tissue has {min_group} samples on each side; the best, {best.name}, has {sizes}. "
            "Lower --min-group, or add studies."
        )
    small = smaller_side.index[smaller_side < min_group]
    reason = f"of tissues with under {min_group} on a side ({few(small, 30)})"
    return context.drop(samples, samples[TISSUE].isin(small), reason)


def _confounding(samples: pd.DataFrame, contrast: Contrast, tissue_column: str) -> InputError:
    """The error for a selection in which no study compares anything within a tissue."""
    if not has_contrast(samples.assign(everyone=0), contrast, ["everyone"]).any():
        return InputError(f"Cannot estimate {contrast}: in the selected samples {contrast.column} does not vary.")
    culprit = "study" if has_contrast(samples, contrast, [TISSUE]).any() else tissue_column
    both = "two values of it" if contrast.is_numeric else f"both {' and '.join(contrast.sides)} samples"
    return InputError(
        f"{contrast.column} is confounded with {culprit}: no {culprit} has {both}, so the two effects cannot be told "
        "apart. Add a study that measured both in one tissue."
    )


def _numbers_or_factor(samples: pd.DataFrame, column: str) -> pd.Series:
    """Another study's text may have made a column of numbers text."""
    numbers = as_numbers(samples[column])
    if numbers.notna().all():
        return numbers
    if numbers.nunique() > 10:
        odd = samples.iloc[int(np.argmax(numbers.isna()))]
        raise InputError(
            f"{column} is mostly numbers, but is '{odd[column]}' for sample {odd['sample']} of {odd['study']}. "
            f"Correct it, or write C({column}) to take it as a factor."
        )
    return samples[column]
