"""The chosen pairs in every dataset: their profiles, and where each module and cluster is active.

Axes: ``e`` gene pair, ``m`` module, ``l`` linked pair of modules, ``d`` dataset. A digit is an axis of that length.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from exprlake.analyses.coexpression import tables
from exprlake.analyses.coexpression.cohorts import Datasets
from exprlake.analyses.coexpression.panel import Panel
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.analyses.label_columns import label_columns
from exprlake.compendium.align import StudyView
from exprlake.compendium.scratch import Scratch
from exprlake.lake.storage import DataFile
from exprlake.stats.coexpression import DatasetDesign, RankSum, to_scores
from exprlake.stats.coexpression.activity import group_test, mean_correlations
from exprlake.stats.coexpression.difference import pooled
from exprlake.stats.coexpression.moments import comparable
from exprlake.stats.coexpression.scores import pair_correlations
from exprlake.stats.fdr import benjamini_hochberg

MIN_MEASURED_SHARE = 0.1
MIN_MEASURED_PAIRS = 3
"""A dataset says something of a module if it measures this many of its pairs, and ``MIN_MEASURED_SHARE`` of them."""
PROFILE_CELLS = 2**22
"""A file of profiles has at most this many pairs times datasets."""


class Measurements(NamedTuple):
    """Modules by datasets, with 0 or NaN where a dataset measures too little of a module."""

    moments_3md: np.ndarray
    """The count, sum and sum of squares of the correlations of a module's pairs, each with its usual sign."""
    within_md: np.ndarray
    """The mean correlation of all pairs of a module's genes."""
    between_ld: np.ndarray
    """The mean correlation between the genes of each linked pair of modules."""
    paths: list[str]
    """For each batch of datasets, a scratch file whose parts are the profiles of successive runs of pairs."""

    @property
    def activity_md(self) -> np.ndarray:
        return _means(self.moments_3md)


@dataclass(frozen=True)
class _Gauge:
    """The task: measure all modules and profile pairs in a batch of datasets. Pairs hold places in ``genes``."""

    panel: Panel
    genes: np.ndarray
    pairs_2e: np.ndarray
    """The modules' pairs."""
    sign_e: np.ndarray
    module_e: np.ndarray
    linked_2l: np.ndarray
    profiled: list[np.ndarray]
    """Runs of pairs, each two by pairs."""
    z_mean_d: np.ndarray
    z_sd_d: np.ndarray

    def __call__(self, task: tuple[int, list[StudyView]]) -> Measurements:
        batch, views = task
        scores = self.panel.take(batch, self.genes)
        path = self.panel.scratch.put(self._profiles(scores))

        # Views come with the published method, which measures activity by Pearson's correlation.
        measured = map(self._pearson_scores, views) if views else scores.values()
        rows = np.tile(self.module_e, 2)
        columns = self.pairs_2e.ravel()
        shape = (self.module_e.max(initial=-1) + 1, len(self.genes))
        members_mg = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape).sign()
        by_dataset = zip(*(self._measure(scores_gs, members_mg) for scores_gs in measured), strict=True)
        moments_3md, within_md, between_ld = (np.stack(own, axis=-1) for own in by_dataset)
        return Measurements(moments_3md, within_md, between_ld, [path])

    def _profiles(self, scores: dict[int, np.ndarray]) -> Iterator[np.ndarray]:
        for pairs_2e in self.profiled:
            profiles_d2e = np.empty((len(scores), 2, pairs_2e.shape[1]), np.float32)
            for (d, scores_gs), profiles_2e in zip(scores.items(), profiles_d2e, strict=True):
                r_e, shared_e = pair_correlations(scores_gs, scores_gs, *pairs_2e)
                profiles_2e[:] = r_e, comparable(r_e, shared_e, self.z_mean_d[d], self.z_sd_d[d])
            yield profiles_d2e

    def _pearson_scores(self, view: StudyView) -> np.ndarray:
        own_g = view.positions[self.panel.genes[self.genes]]
        return to_scores(view.reader.reindexed(own_g).read().T, "pearson")

    def _measure(self, scores_gs: np.ndarray, members_mg: sparse.csr_array) -> tuple[np.ndarray, ...]:
        """One dataset's column of each array of ``Measurements``, from its scores and the modules' genes."""
        modules = members_mg.shape[0]
        r_e = self.sign_e * pair_correlations(scores_gs, scores_gs, *self.pairs_2e)[0]
        terms = ~np.isnan(r_e), np.nan_to_num(r_e), np.nan_to_num(r_e) ** 2
        moments_3m = np.array([np.bincount(self.module_e, term, modules) for term in terms])
        pairs_m = np.bincount(self.module_e)
        needed_m = np.clip(MIN_MEASURED_SHARE * pairs_m, np.minimum(pairs_m, MIN_MEASURED_PAIRS), None)
        moments_3m[:, moments_3m[0] < needed_m] = 0
        means = mean_correlations(scores_gs, members_mg, np.hstack([np.diag_indices(modules), self.linked_2l]))
        return moments_3m, means[:modules], means[modules:].astype(np.float32)


def _runs(pairs: int, datasets: int) -> list[slice]:
    """The pairs in runs that each fill one file of profiles. With no pairs there is still one, empty."""
    step = max(1, PROFILE_CELLS // datasets)
    return [slice(first, first + step) for first in range(0, pairs or 1, step)]


def measure(
    context: Context[CoexpressionSettings], datasets: Datasets, panel: Panel, pairs: pd.DataFrame, linked_2l: np.ndarray
) -> Measurements:
    """Measure the modules in every dataset, and leave the profiles of the ``profiled`` pairs in the scratch store.

    Parameters
    ----------
    pairs
        With the genes ``a`` and ``b``, their pooled ``correlation``, ``module`` from 0 or -1, and ``profiled``.
    linked_2l
        The pairs of modules whose genes are to be correlated with each other.
    """
    genes, places = np.unique(pairs[["a", "b"]].to_numpy().T, return_inverse=True)
    pairs_2e = places.reshape(2, -1).astype(np.int32)
    in_module = (pairs["module"] >= 0).to_numpy()
    profiled_2e = pairs_2e[:, pairs["profiled"].to_numpy()]
    gauge = _Gauge(
        panel=panel,
        genes=genes,
        pairs_2e=pairs_2e[:, in_module],
        sign_e=np.where(pairs["correlation"][in_module] < 0, -1, 1).astype(np.int8),
        module_e=pairs["module"].to_numpy()[in_module],
        linked_2l=linked_2l,
        profiled=[profiled_2e[:, run] for run in _runs(profiled_2e.shape[1], len(datasets.table))],
        z_mean_d=datasets.column("z_mean"),
        z_sd_d=datasets.column("z_sd"),
    )
    views = datasets.views if context.settings.by_ranks else []
    tasks = [(number, views[batch.start : batch.stop]) for number, batch in enumerate(panel.batches)]
    size = panel.samples_d.sum() * (len(pairs) / 10 + len(panel.genes) / 5) + 3 * len(pairs) * len(panel.samples_d)
    *arrays, paths = zip(*context.map(gauge, tasks, "Measuring modules", size), strict=True)
    moments_3md, within_md, between_ld = (np.concatenate(parts, axis=-1) for parts in arrays)
    return Measurements(moments_3md, within_md, between_ld, [path for (path,) in paths])


def side_means(correlations_ed: np.ndarray, design: DatasetDesign) -> dict[str, np.ndarray]:
    """The columns ``case_correlation`` and ``control_correlation``, over the datasets that are compared."""
    sides = {"case": design.compared_d & design.case_d, "control": design.compared_d & ~design.case_d}
    return {f"{side}_correlation": pooled(correlations_ed[:, own], design.weight_d[own]) for side, own in sides.items()}


@dataclass(frozen=True)
class _ProfileWriter:
    """The task: gather a run of pairs from every batch of datasets, write their profiles, and describe them."""

    scratch: Scratch
    paths: list[str]
    design: DatasetDesign
    analysis: str
    by_ranks: bool

    def __call__(self, task: tuple[int, pd.DataFrame]) -> tuple[DataFile, pd.DataFrame]:
        part, rows = task
        stored_d2e = np.concatenate([self.scratch.get(path, part) for path in self.paths])
        stored_d2e = stored_d2e.reshape(len(self.design.case_d), 2, len(rows))[..., rows["kept"].to_numpy()]
        correlations_ed, profiles_ed = np.ascontiguousarray(stored_d2e.transpose(1, 2, 0))
        rows = rows[rows["kept"]]

        columns = {name: rows[name] for name in ("gene_a", "gene_b", "drawn")}
        for name, values_ed in (("correlations", correlations_ed), ("profile", profiles_ed)):
            columns[name] = pa.FixedSizeListArray.from_arrays(values_ed.ravel(), values_ed.shape[1])
        partition = {"analysis": self.analysis}
        group = tables.PROFILES.to_arrow(columns, **partition)
        file = self.scratch.writer.write_groups(tables.PROFILES.name, [group], partition, use_dictionary=["analysis"])
        return file, pd.DataFrame(self._describe(correlations_ed, profiles_ed), rows.index)

    def _describe(self, correlations_ed: np.ndarray, profiles_ed: np.ndarray) -> dict[str, np.ndarray]:
        case_d = self.design.case_d
        columns = side_means(correlations_ed, self.design)
        columns["rms"] = np.sqrt(pooled(profiles_ed[:, case_d] ** 2))
        for side, members_d in (("case", case_d), ("control", ~case_d)):
            columns[f"{side}_mean"] = pooled(profiles_ed[:, members_d])
            columns[f"{side}_datasets"] = np.count_nonzero(~np.isnan(profiles_ed[:, members_d]), axis=1)
        columns["measured_p"] = np.full(len(profiles_ed), np.nan)
        if self.by_ranks:
            columns["measured_p"] = RankSum(case_d, self.design.stratum_d)(correlations_ed)[0]
        return columns


def write_profiles(
    context: Context[CoexpressionSettings], design: DatasetDesign, measurements: Measurements, profiled: pd.DataFrame
) -> tuple[list[DataFile], pd.DataFrame]:
    """Write the table of profiles on executors, for those rows of ``profiled`` that are ``kept``.

    Returns its files, and those columns of the edge table that are summaries of a profile.
    """
    settings = context.settings
    writer = _ProfileWriter(Scratch(context.writer), measurements.paths, design, settings.name, settings.by_ranks)
    rows = profiled[["gene_a", "gene_b", "drawn", "kept"]]
    tasks = list(enumerate(rows.iloc[run] for run in _runs(len(rows), len(design.case_d))))
    answers = context.map(writer, tasks, "Writing profiles", 10 * len(rows) * len(design.case_d))
    return [file for file, _ in answers], pd.concat([described for _, described in answers])


class Activation(NamedTuple):
    """The tables ``activity``, ``specificity`` and ``links``, and what they add to the overview."""

    activity: pd.DataFrame
    specificity: pd.DataFrame
    links: pd.DataFrame
    by_module: pd.DataFrame
    """Columns of the overview."""


def activation(
    settings: CoexpressionSettings,
    datasets: Datasets,
    measurements: Measurements,
    linked_2l: np.ndarray,
    modules: pd.DataFrame,
) -> Activation:
    """The tables of activity. ``modules`` has the final ``module`` and ``cluster``, by place in ``measurements``."""
    design = datasets.design
    case_d = design.case_d
    of_modules = measurements.moments_3md[:, modules.index]
    clusters = modules.groupby("cluster").indices.values()
    of_clusters = np.zeros((3, len(clusters), len(case_d)))
    for c, members in enumerate(clusters):
        of_clusters[:, c] = of_modules[:, members].sum(axis=1)

    active_md = _means(of_modules) > settings.min_activity
    by_module = side_means(_means(of_modules), design) | {
        "active_cases": (active_md & case_d).sum(axis=1),
        "active_controls": (active_md & ~case_d).sum(axis=1),
        "correlation": pooled(np.where(active_md & case_d, measurements.within_md[modules.index], np.nan)),
    }

    # A module that was not kept gets NaN, and so shares a cluster with none.
    numbers = modules[["module", "cluster"]]
    module_a_l, cluster_a_l = numbers.reindex(linked_2l[0]).to_numpy(float).T
    module_b_l, cluster_b_l = numbers.reindex(linked_2l[1]).to_numpy(float).T
    together = cluster_a_l == cluster_b_l
    cluster_l = cluster_a_l[together].astype(int)
    active_ld = (_means(of_clusters) > settings.min_activity)[cluster_l - 1] & case_d
    links = {
        "cluster": cluster_l,
        "module_a": np.minimum(module_a_l, module_b_l)[together].astype(int),
        "module_b": np.maximum(module_a_l, module_b_l)[together].astype(int),
        "correlation": pooled(np.where(active_ld, measurements.between_ld[together], np.nan)),
    }

    groups = _groups(datasets, settings)
    activity = []
    tests = []
    for kind, moments_3md in (("module", of_modules), ("cluster", of_clusters)):
        activity.append(_activity(moments_3md, datasets.table, settings).assign(kind=kind))
        tests.append(_specificity(moments_3md[..., case_d], groups, settings).assign(kind=kind))
    return Activation(
        pd.concat(activity), pd.concat(tests), pd.DataFrame(links), pd.DataFrame(by_module, modules.index)
    )


def _means(moments_3md: np.ndarray) -> np.ndarray:
    """Each sum over its count, or NaN where the count is 0."""
    return moments_3md[1] / np.where(moments_3md[0] > 0, moments_3md[0], np.nan)


def _activity(moments_3md: np.ndarray, datasets: pd.DataFrame, settings: CoexpressionSettings) -> pd.DataFrame:
    m, d = np.nonzero(moments_3md[0])
    activity = _means(moments_3md)[m, d]
    names = {"number": m + 1, "dataset": datasets["dataset"].array.take(d), "edges": moments_3md[0, m, d]}
    return pd.DataFrame(names | {"activity": activity, "active": activity > settings.min_activity})


def _groups(datasets: Datasets, settings: CoexpressionSettings) -> dict[tuple[str, str], np.ndarray]:
    """The case datasets of each (category, annotation). One that repeats an earlier one's datasets is left out."""
    cases = [datasets.views[d].rows for d in np.flatnonzero(datasets.column("is_case"))]
    sizes_d = np.array(list(map(len, cases)))
    samples = datasets.aligned.samples.iloc[np.concatenate(cases)]
    dataset_s = np.repeat(np.arange(len(cases)), sizes_d)

    groups: dict[bytes, tuple[tuple[str, str], np.ndarray]] = {}
    for column in label_columns(samples, settings, "group_by"):
        counts = samples.groupby([samples[column].astype("string"), dataset_s]).size()
        majorities = counts[2 * counts.to_numpy() > sizes_d[counts.index.get_level_values(1)]]
        for label, rows in majorities.groupby(level=0).indices.items():
            inside_d = np.zeros(len(cases), bool)
            inside_d[majorities.index.get_level_values(1)[rows]] = True
            groups.setdefault(inside_d.tobytes(), ((column, str(label)), inside_d))
    return dict(groups.values())


def _specificity(
    moments_3md: np.ndarray, groups: dict[tuple[str, str], np.ndarray], settings: CoexpressionSettings
) -> pd.DataFrame:
    """Test each module's activity in each group of case datasets against the other case datasets."""
    measured_md = moments_3md[0] > 0
    if settings.replicates == "datasets":
        means_md = np.nan_to_num(_means(moments_3md))
        moments_3md = np.stack([measured_md, means_md, means_md**2])
    tests = []
    for (category, annotation), inside_d in groups.items():
        if inside_d.sum() < 2 and settings.replicates == "datasets":
            continue
        inside, outside, p = group_test(moments_3md, inside_d)
        test = pd.DataFrame({"activity": inside, "other_activity": outside, "p_value": p})
        counts = measured_md[:, inside_d].sum(axis=1)
        tests.append(test.assign(number=test.index + 1, category=category, annotation=annotation, datasets=counts))
    if not tests:
        return pd.DataFrame()
    table = pd.concat(tests).dropna(subset="p_value").sort_values(["number", "p_value"])
    return table.assign(q_value=benjamini_hochberg(table["p_value"]))
