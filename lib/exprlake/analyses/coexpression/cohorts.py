"""From samples to datasets, their backgrounds, and the strata within which they are compared."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.settings import EdgeSettings
from exprlake.analyses.context import Context
from exprlake.compendium.align import Aligned, StudyView
from exprlake.compendium.contrast import Contrast
from exprlake.compendium.selection import require_columns
from exprlake.compendium.summaries import SummaryKind
from exprlake.errors import InputError, counted, few
from exprlake.stats.coexpression import Criteria, DatasetDesign, RankSum, Screen
from exprlake.stats.coexpression.difference import MIN_FREEDOM
from exprlake.stats.coexpression.moments import Background, sample_background, z_moments
from exprlake.stats.coexpression.scores import Method, SampleLevels, sample_levels, to_scores, without_artefacts
from exprlake.stats.streams import stream

SAMPLED_GENES = 4096
"""A dataset's background and its samples' levels come from this many of its genes, evenly spaced."""
HELD_VALUES = 2**23
"""A dataset of up to this many values is read whole, and a larger one by blocks of genes."""
SCORE_COST = 2
"""The time of reading and scoring a value, in values of a stage's size."""
BACKGROUND_COST = 4
PRODUCTS_PER_VALUE = 1500
DATASET_COST = 80
"""Transforming a correlation takes as long as the products of this many samples."""
_DATASET = "_dataset"


class DatasetSummary(NamedTuple):
    """What is cached of a dataset: its ``Background`` and its ``SampleLevels``."""

    z_mean: float
    z_sd: float
    centre: float
    width: float
    floor_s: np.ndarray
    offset_s: np.ndarray


SUMMARY = SummaryKind("coexpression", DatasetSummary)


@dataclass(frozen=True)
class Scoring:
    """How values become scores, whose dot products are correlations."""

    correlation: Method
    beta: float
    remove_artefacts: bool

    @classmethod
    def of(cls, settings: EdgeSettings) -> Self:
        return cls(settings.correlation, settings.beta, settings.remove_artefacts)

    def __call__(self, values_gs: np.ndarray, levels: SampleLevels) -> np.ndarray:
        if self.remove_artefacts:
            values_gs = without_artefacts(values_gs, levels)
        return to_scores(values_gs, self.correlation, self.beta)


@dataclass(frozen=True)
class Datasets:
    """The samples of each study, tissue and side, with those of one stratum together."""

    aligned: Aligned
    table: pd.DataFrame
    """A row for each, with most columns of ``coexpression_datasets``."""
    views: list[StudyView]
    levels: list[SampleLevels]
    sides: list[str]
    """The names of the case and the control; none if the selection has no contrast."""

    def column(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy()

    @property
    def design(self) -> DatasetDesign:
        stratum_d = pd.factorize(self.table["stratum_key"])[0]
        return DatasetDesign(self.column("is_case"), stratum_d, *map(self.column, ("samples", "centre", "width")))


def select_datasets(context: Context[Any]) -> Datasets:
    """The datasets on the two sides of the contrast. Too few for the test are refused before any is read."""
    settings: EdgeSettings = context.settings
    samples, contrast = context.select_sides(settings.where, settings.contrast, settings.case, settings.control)
    if contrast.is_numeric:
        raise InputError(f"Name a level of {contrast.column} by --case: co-expression is compared between two sides.")
    aligned, table, views = split_into_datasets(context, samples, contrast)
    check_design(table, settings)
    # Most genes of the median platform will be scanned. Spark starts while the datasets are prepared.
    genes = int(np.median([view.reader.shape[1] for view in views]))
    context.lake.executors.warm_up(scan_size(genes, table["samples"].to_numpy()))
    datasets = summarise_datasets(context, aligned, table, views, contrast.sides)
    check_design(datasets.table, settings)
    return datasets


def scan_size(genes: int, samples_d: np.ndarray) -> float:
    """The time of screening all pairs in datasets of these sizes, in values of a stage's size."""
    return math.comb(genes, 2) * float((DATASET_COST + samples_d).sum()) / PRODUCTS_PER_VALUE


def split_into_datasets(
    context: Context[Any], samples: pd.DataFrame, contrast: Contrast | None
) -> tuple[Aligned, pd.DataFrame, list[StudyView]]:
    """Align the samples of the datasets that are large enough, and give each dataset's row and view.

    With no contrast, the levels of its column are still kept apart, or their means would pass for co-expression.
    """
    settings: EdgeSettings = context.settings
    require_columns(samples, *settings.split_by)
    if settings.tissue_column != "tissue":
        require_columns(samples, settings.tissue_column)
    columns = list(dict.fromkeys(["study", settings.tissue_column, *settings.split_by]))
    labels = samples.reindex(columns=columns).astype("string")
    if contrast:
        labels["_side"] = contrast.side_of(samples)
    else:
        labels["_side"] = samples.reindex(columns=[settings.contrast]).iloc[:, 0].astype("string")
    samples = samples.assign(
        _dataset=_distinct_names(labels),
        _tissue=labels[settings.tissue_column].fillna("unknown"),
        _side=labels["_side"],
        _case=contrast.is_case(samples) if contrast else True,
    )

    aligned = context.align(_in_large_datasets(context, samples), "gene")
    views = aligned.views(_DATASET)
    names = {_DATASET: "dataset", "study": "study", "_tissue": "tissue", "_side": "side", "_case": "is_case"}
    table = aligned.samples[list(names)].iloc[[view.rows[0] for view in views]].rename(columns=names)
    table = table.assign(samples=[len(view.rows) for view in views]).reset_index(drop=True)
    return aligned, table.assign(is_case=table["is_case"].astype(bool)), views


def _in_large_datasets(context: Context[Any], samples: pd.DataFrame) -> pd.DataFrame:
    min_samples = context.settings.min_samples
    sizes = samples.groupby(_DATASET)[_DATASET].transform("size")
    if sizes.max() < min_samples:
        raise InputError(
            f"No dataset (the samples of one study, tissue and side) has {min_samples} samples: the largest, "
            f"{samples[_DATASET][sizes.idxmax()]}, has {sizes.max()}."
        )
    return context.drop(samples, sizes < min_samples, f"in datasets of under {min_samples} samples")


def _distinct_names(labels: pd.DataFrame) -> np.ndarray:
    """Each row's labels in words. Different labels that would read alike are told apart by a mark."""
    groups = labels.fillna("").groupby(list(labels.columns))
    names: dict[str, None] = {}
    for key in groups.size().index:
        name = " ".join(filter(None, key))
        while name in names:
            name += "'"
        names[name] = None
    return np.array(list(names), object)[groups.ngroup().to_numpy()]


def summarise_datasets(
    context: Context[Any], aligned: Aligned, table: pd.DataFrame, views: list[StudyView], sides: list[str]
) -> Datasets:
    """Add each dataset's background, leave out those that have none, and order the rest by stratum."""
    settings: EdgeSettings = context.settings
    scoring = Scoring.of(settings)
    all_pairs = settings.by_ranks
    passes = BACKGROUND_COST + (len(aligned.features) / 1000 if all_pairs else 0)
    summarise = partial(_summarise, scoring, all_pairs)
    label = f"Summarising {counted(len(views), 'dataset')}"
    summaries = context.cache.summarise(SUMMARY, summarise, views, label, None, (scoring, all_pairs), passes).load()
    table = table.join(pd.DataFrame([summary[:4] for summary in summaries], columns=Background._fields))

    varies = table["z_sd"] > 1e-3
    unwanted = aligned.samples[_DATASET].isin(table["dataset"][~varies])
    context.drop(aligned.samples, unwanted, "in datasets with too few genes that vary")
    table = table[varies]
    table = table.assign(stratum_key=_strata(table, settings))
    table = table.sort_values(["stratum_key", "is_case", "dataset"], ascending=[True, False, True])
    levels = [SampleLevels(summaries[d].floor_s, summaries[d].offset_s) for d in table.index]
    return Datasets(aligned, table.reset_index(drop=True), [views[d] for d in table.index], levels, sides)


def _summarise(scoring: Scoring, all_pairs: bool, view: StudyView, _: None) -> DatasetSummary:
    """It sees a dataset's own genes only, so it is the same whatever else is selected."""
    samples, genes = view.reader.shape
    count = min(genes, SAMPLED_GENES, max(1024, HELD_VALUES // samples))
    values_gs = view.reader.read(np.linspace(0, genes - 1, count).round().astype(int)).T
    levels = sample_levels(values_gs)
    background = sample_background(scoring(values_gs, levels), stream(0, "background"))
    if all_pairs:
        step = max(1, HELD_VALUES // samples)

        def scores_of(block: int) -> np.ndarray:
            return scoring(view.reader.read(slice(block * step, (block + 1) * step)).T, levels)

        moments = z_moments(scores_of, math.ceil(genes / step))
        background = background._replace(z_mean=moments.z_mean, z_sd=moments.z_sd)
    return DatasetSummary(*background, *levels)


def _strata(table: pd.DataFrame, settings: EdgeSettings) -> pd.Series:
    """The name of each dataset's stratum: its own study if that has both sides, and otherwise its tissue."""
    if settings.stratify and settings.contrast != settings.tissue_column:
        tissue = table["tissue"].astype(str)
    else:
        tissue = pd.Series("all tissues", table.index)
    if settings.by_ranks:
        return tissue  # the ranks of two datasets would say too little
    paired = table["is_case"].groupby([table["study"], tissue]).transform("nunique") > 1
    return tissue.where(~paired, tissue + ", " + table["study"].astype(str))


def check_design(table: pd.DataFrame, settings: EdgeSettings) -> None:
    """Refuse datasets among which the test could find nothing, and say what it needs."""
    stratum = _strata(table, settings)
    cases = int(table["is_case"].sum())
    controls = len(table) - cases
    too_few = (
        f"Too few datasets: {cases} on the case side and {controls} on the other have {settings.min_samples} samples"
    )
    advice = "Add studies, or ask exprlake partners about one gene, which needs no contrast."
    if not cases or not controls:
        raise InputError(f"{too_few}. {advice}")

    compared = table["is_case"].groupby(stratum).transform("nunique") > 1
    if not compared.any():
        tissues = [few(sorted(set(table["tissue"][table["is_case"] == side]))) for side in (True, False)]
        raise InputError(
            f"No {settings.tissue_column} has datasets on both sides (cases: {tissues[0]}; controls: {tissues[1]}), so "
            f"tissue would pass for the contrast. {advice} To compare across tissues, give --no-stratify."
        )
    if settings.by_ranks:
        smallest_p = RankSum(table["is_case"].to_numpy(), pd.factorize(stratum)[0]).smallest_p
        if smallest_p > settings.p_limit:
            raise InputError(
                f"{too_few}, so no p-value can fall below {smallest_p:.2g}. To reach {settings.p_limit:g} the test "
                f"needs {datasets_needed(settings.p_limit)} datasets on each side. Add studies, or raise --max-p."
            )
    elif compared.sum() - stratum[compared].nunique() - 1 < MIN_FREEDOM:
        raise InputError(
            f"{too_few}, and {compared.sum()} of them can be compared. The test needs three studies that have both "
            f"sides, or four datasets of one tissue. {advice}"
        )
    if (settings.min_datasets or 0) > min(cases, controls):
        raise InputError(f"{too_few}, but --min-datasets needs {settings.min_datasets} on each side.")


def datasets_needed(max_p: float) -> int:
    """The fewest datasets a side with which the rank-sum test can reach ``max_p``."""
    return next(n for n in itertools.count(1) if 2 / math.comb(2 * n, n) <= max_p)


def min_datasets(datasets: Datasets, settings: EdgeSettings) -> tuple[int, int]:
    """In how many case datasets, and how many control datasets, a gene must be measured."""
    needed = datasets_needed(settings.p_limit) if settings.by_ranks else MIN_FREEDOM
    case_d = datasets.column("is_case")
    cases, controls = (
        settings.min_datasets or max(min(needed, count), math.ceil(count / 3))
        for count in (int(case_d.sum()), int((~case_d).sum()))
    )
    return cases, controls


def blind_screen(datasets: Datasets, settings: EdgeSettings) -> Screen:
    """The screen of ``meta-analysis``, in which both sides count alike."""
    count = len(datasets.table)
    return Screen(
        datasets=np.arange(count),
        counts_d=np.ones(count, bool),
        z_mean_d=datasets.column("z_mean"),
        z_sd_d=datasets.column("z_sd"),
        min_rms=settings.min_rms,
        min_datasets=sum(min_datasets(datasets, settings)),
        weight_d=datasets.design.weight_d,
    )


def rank_sum_criteria(datasets: Datasets, settings: EdgeSettings) -> Criteria:
    """What makes an edge for ``rank-sum``."""
    design = datasets.design
    return Criteria(
        RankSum(design.case_d, design.stratum_d),
        datasets.column("z_mean"),
        datasets.column("z_sd"),
        *min_datasets(datasets, settings),
        min_rms=settings.min_rms,
        max_p=settings.p_limit,
        rank_measured=settings.rank_by == "measured",
    )
