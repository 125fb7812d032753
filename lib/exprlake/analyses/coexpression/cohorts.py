"""From samples to datasets, and what the test between them can ask."""

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.settings import EdgeSettings
from exprlake.analyses.context import Context
from exprlake.compendium.align import Aligned
from exprlake.compendium.selection import level_of, require_columns
from exprlake.compendium.studies import fingerprint
from exprlake.errors import InputError, counted, few
from exprlake.stats.coexpression import Criteria, RankSum

MOMENTS_VERSION = 2
"""Raise it when the same dataset would give other moments, so that stored ones are not reused."""
_CASE, _TISSUE, _DATASET = "_case", "_tissue", "_dataset"


def select_datasets(context: Context[Any]) -> tuple[Aligned, pd.DataFrame]:
    """One row per dataset, cases first. Its ``rows`` are those of the aligned samples."""
    settings: EdgeSettings = context.settings
    samples, sides = _on_two_sides(context, context.select(settings.where))
    tissue_column, others = settings.tissue_column, settings.split_by
    require_columns(samples, *others)
    if settings.stratify or tissue_column != "tissue":
        require_columns(samples, tissue_column)
    labels = samples.reindex(columns=list(dict.fromkeys(["study", tissue_column, *others]))).astype("string")
    samples[_TISSUE] = labels[tissue_column].fillna("unknown")
    samples[_DATASET] = _distinct_names(labels.assign(_side=samples[_CASE].map(sides)))

    aligned = context.align(_in_large_datasets(context, samples), "gene")

    records = []
    for (name,), rows in aligned.rows_by(_DATASET).items():
        members = aligned.samples.iloc[rows]
        study, is_case = aligned.studies[members["study"].iloc[0]], bool(members[_CASE].iloc[0])
        values = study.values_fingerprint, study.gene_map, members["sample"].tolist()
        mark = fingerprint(MOMENTS_VERSION, *values, settings.correlation, settings.beta)
        records.append((name, study.study, members[_TISSUE].iloc[0], sides[is_case], is_case, len(rows), rows, mark))
    datasets = pd.DataFrame(
        records, columns=["dataset", "study", "tissue", "side", "is_case", "samples", "rows", "fingerprint"]
    )
    datasets = datasets.sort_values(["is_case", "tissue", "dataset"], ascending=[False, True, True], ignore_index=True)
    _rank_sum(datasets, settings)  # to refuse too few before any is read
    return aligned, datasets


def _on_two_sides(context: Context[Any], samples: pd.DataFrame) -> tuple[pd.DataFrame, dict[bool, str]]:
    column, control = context.settings.contrast, context.settings.control
    require_columns(samples, column)
    case = context.settings.case or ("cancer" if column == "disease" else None)
    if case is None:
        raise InputError(f"Name a level of {column} by --case: {few(samples[column].dropna().unique(), 12)}.")
    samples = context.drop(samples, samples[column].isna(), f"with no {column}")
    levels = [level_of(samples, column, level) for level in (case, control) if level is not None]
    if control is not None:
        if levels[0] == levels[1]:
            raise InputError(f"--case and --control are both {case}; name two levels of {column}.")
        samples = context.drop(samples, ~samples[column].isin(levels), f"that are neither {case} nor {control}")
    samples[_CASE] = (samples[column] == levels[0]).astype(bool)
    return samples, {True: str(levels[0]), False: f"non-{levels[0]}" if control is None else str(levels[1])}


def _in_large_datasets(context: Context[Any], samples: pd.DataFrame) -> pd.DataFrame:
    least, sizes = context.settings.min_samples, samples.groupby(_DATASET)[_DATASET].transform("size")
    if sizes.max() < least:
        raise InputError(
            f"No dataset (the samples of one study, tissue and side) has {least} samples: the largest, "
            f"{samples[_DATASET][sizes.idxmax()]}, has {sizes.max()}. "
            f"The test needs {datasets_needed(context.settings.max_p)} such datasets on each side."
        )
    names = samples.loc[sizes < least, _DATASET].unique()
    reason = f"in {counted(len(names), 'dataset')} of under {least} samples ({few(names)})"
    return context.drop(samples, sizes < least, reason)


def _distinct_names(labels: pd.DataFrame) -> list[str]:
    """Each row's labels in words. Different labels that would read alike are told apart by a mark."""
    rows = list(labels.fillna("").itertuples(index=False, name=None))
    names: dict[str, tuple[str, ...]] = {}
    for row in sorted(set(rows)):
        name = " ".join(filter(None, row))
        while name in names:
            name += "'"
        names[name] = row
    name_of = {row: name for name, row in names.items()}
    return [name_of[row] for row in rows]


def datasets_needed(max_p: float) -> int:
    """The fewest datasets a side with which the rank-sum test can reach ``max_p``."""
    return next(n for n in itertools.count(1) if 2 / math.comb(2 * n, n) <= max_p)


def criteria_for(datasets: pd.DataFrame, settings: EdgeSettings) -> Criteria:
    """``datasets`` must have their moments."""
    test, needed = _rank_sum(datasets, settings), datasets_needed(settings.max_p)
    cases, controls = (
        settings.min_datasets or max(min(needed, count), math.ceil(count / 3))
        for count in (int(test.case_d.sum()), int((~test.case_d).sum()))
    )
    z_mean_d, z_sd_d = (datasets[name].to_numpy(float) for name in ("z_mean", "z_sd"))
    limits = settings.min_rms, settings.max_p
    return Criteria(test, z_mean_d, z_sd_d, cases, controls, *limits, rank_measured=settings.rank_by == "measured")


def _rank_sum(datasets: pd.DataFrame, settings: EdgeSettings) -> RankSum:
    case_d = datasets["is_case"].to_numpy(bool)
    test = RankSum(case_d, pd.factorize(datasets["tissue"])[0] if settings.stratify else np.zeros(len(case_d), int))
    cases, controls = int(case_d.sum()), int((~case_d).sum())
    found = (
        f"Too few datasets: {cases} on the case side and {controls} on the other have {settings.min_samples} samples"
    )
    if test.smallest_p > settings.max_p or not cases or not controls:
        pairings = math.ceil(math.log2(2 / settings.max_p))
        within = f" of one tissue, or one on each side in {pairings} tissues" if settings.stratify else ""
        raise InputError(
            f"{found}, so no p-value can fall below {test.smallest_p:.2g}. To reach {settings.max_p:g} the test "
            f"needs {datasets_needed(settings.max_p)} datasets on each side{within}. Add studies, or raise --max-p."
        )
    if (settings.min_datasets or 0) > min(cases, controls):
        raise InputError(f"{found}, but --min-datasets needs {settings.min_datasets} on each side.")
    return test
