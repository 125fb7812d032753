"""Which samples enter the model, and the design that they give."""

import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.compendium.align import Aligned
from exprlake.compendium.labels import WITHIN_STUDY, as_numbers
from exprlake.compendium.selection import level_of, require_columns
from exprlake.errors import InputError, few
from exprlake.stats.mixed import Contrast, Design, Formula, build_design, parse_formula

TISSUE, SIDE = "_tissue", "_side"
"""Columns added to the design's samples, whatever the user's are called."""


def prepare(context: Context[DifferentialSettings]) -> tuple[Aligned, Design]:
    settings = context.settings
    samples = context.select(settings.where, ["z-score"], needs=[settings.contrast])
    contrast, formula = _contrast(samples, settings), _formula(samples, settings)
    require_columns(samples, *formula.columns)

    if contrast.case is not None and not settings.other_levels:
        on_a_side = samples[contrast.column].isin([contrast.case, contrast.control])
        samples = context.drop(samples, ~on_a_side, f"that are neither {contrast.case} nor {contrast.control}")
    for column in formula.columns:
        samples = context.drop(samples, samples[column].isna(), f"with no {column}")
    tissue = samples.get(settings.tissue_column, pd.Series(None, samples.index)).astype(object)
    side = "all" if contrast.case is None else samples[contrast.column].astype(str)
    samples = samples.assign(**{TISSUE: tissue.fillna("unknown").astype(str), SIDE: side})

    # Aligning can leave out studies, which can take a tissue under the limit, which can free the features.
    aligned = None
    while True:
        samples = _large_tissues(context, samples, contrast)
        if aligned and len(samples) == len(aligned.samples):
            break
        aligned = context.align(samples, settings.level)
        samples = aligned.samples
    design = build_design(_model_columns(samples, formula, contrast), formula, contrast)
    context.notes += design.dropped
    return aligned, design


def _contrast(samples: pd.DataFrame, settings: DifferentialSettings) -> Contrast:
    column = settings.contrast
    require_columns(samples, column)
    case, control = settings.case, settings.control
    if column == "disease":
        case, control = case or "cancer", control or "normal"
    if case is None and control is None and pd.api.types.is_numeric_dtype(samples[column]):
        return Contrast(column)
    if case is None or control is None or case.lower() == control.lower():
        raise InputError(
            f"Name two levels of {column} by --case and --control: {few(samples[column].dropna().unique(), 12)}."
        )
    return Contrast(column, level_of(samples, column, case), level_of(samples, column, control))


def _formula(samples: pd.DataFrame, settings: DifferentialSettings) -> Formula:
    if settings.formula:
        return parse_formula(settings.formula)
    contrast, tissue = settings.contrast, settings.tissue_column
    has_tissues = tissue in samples and samples[tissue].notna().any()
    if not has_tissues and tissue != "tissue":
        require_columns(samples.dropna(axis=1, how="all"), tissue)
    groupings: list[tuple[str, ...]] = [(tissue,), ("study",)] if has_tissues else [("study",)]
    if contrast == "disease" or settings.case is not None:
        groupings += [(*grouping, contrast) for grouping in groupings]
    return Formula(contrast, tuple(dict.fromkeys(groupings)))


def _large_tissues(context: Context[DifferentialSettings], samples: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    least, sides = context.settings.min_group, sides_of(contrast)
    counts = pd.crosstab(samples[TISSUE], samples[SIDE]).reindex(columns=sides, fill_value=0)
    smaller = counts.min(axis=1)
    if smaller.max() == 0 and len(counts) > 1:
        raise InputError(
            f"{contrast.column} is confounded with {context.settings.tissue_column}: no tissue has both "
            f"{' and '.join(sides)} samples, so the two effects cannot be told apart."
        )
    if smaller.max() < max(least, 1):
        best = counts.loc[smaller.idxmax()]
        raise InputError(
            f"No tissue has {least} samples on each side; the best, {best.name}, has "
            f"{' and '.join(f'{count} {side}' for side, count in best.items())}. Lower --min-group, or add studies."
        )
    small = smaller.index[smaller < least]
    return context.drop(
        samples, samples[TISSUE].isin(small), f"of tissues with under {least} on a side ({few(small, 30)})"
    )


def sides_of(contrast: Contrast) -> list[str]:
    return ["all"] if contrast.case is None else [str(contrast.case), str(contrast.control)]


def _model_columns(samples: pd.DataFrame, formula: Formula, contrast: Contrast) -> pd.DataFrame:
    samples = samples.copy()
    for column in formula.columns:
        if column in WITHIN_STUDY:
            samples[column] = samples["study"] + "\t" + samples[column]
        elif column in formula.fixed_columns and column != contrast.column and f"C({column}" not in formula.fixed:
            # Another study's text may have made a column of numbers text.
            numbers = as_numbers(samples[column])
            if numbers.notna().all():
                samples[column] = numbers
            elif numbers.nunique() > 10:
                odd = samples[numbers.isna()].iloc[0]
                raise InputError(
                    f"{column} is mostly numbers, but is '{odd[column]}' for sample {odd['sample']} of {odd['study']}. "
                    f"Correct it, or write C({column}) to take it as a factor."
                )
    return samples
