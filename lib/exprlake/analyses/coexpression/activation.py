"""In which datasets, tissues and subtypes each module and cluster is active."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.analyses.label_columns import label_columns
from exprlake.analyses.tasks import dealt, undealt
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.stats.coexpression import to_scores
from exprlake.stats.coexpression.activity import group_test, mean_correlations
from exprlake.stats.coexpression.modules import Modules
from exprlake.stats.coexpression.scores import pair_correlations
from exprlake.stats.fdr import benjamini_hochberg

LINKED_MODULES = 20


class Activation(NamedTuple):
    activity: pd.DataFrame
    specificity: pd.DataFrame
    links: pd.DataFrame
    by_module: pd.DataFrame
    """Columns of the overview."""


class Measured(NamedTuple):
    """In one dataset."""

    moments_3m: np.ndarray
    """The count, sum and sum of squares of each module's edges' correlations."""
    within_m: np.ndarray
    """The mean correlation of all pairs of a module's genes."""
    between_p: np.ndarray


@dataclass(frozen=True)
class Gauge:
    """Measures all modules in some datasets. Edges name their genes by place in ``genes``."""

    reader: Reader
    genes: np.ndarray
    ends_2e: np.ndarray
    sign_e: np.ndarray
    module_e: np.ndarray
    linked_2p: np.ndarray
    """The pairs of modules whose genes are correlated with each other."""

    @classmethod
    def of(
        cls, reader: Reader, ends_2e: np.ndarray, sign_e: np.ndarray, module_e: np.ndarray, linked_2p: np.ndarray
    ) -> Self:
        """From all the network's edges, of which it keeps those in modules."""
        inside = module_e >= 0
        genes, places = np.unique(ends_2e[:, inside], return_inverse=True)
        return cls(reader, genes, places.reshape(2, -1).astype(np.int32), sign_e[inside], module_e[inside], linked_2p)

    def __call__(self, datasets: Sequence[np.ndarray]) -> list[Measured]:
        cells = np.tile(self.module_e, 2), self.ends_2e.ravel()
        members_mg, found = sparse.csr_array((np.ones(len(cells[0])), cells)).sign(), []
        modules = members_mg.shape[0]
        pairs_2p = np.hstack([np.diag_indices(modules), self.linked_2p])
        for rows in datasets:
            scores_gs = to_scores(self.reader.read(self.genes, rows).T, "pearson")
            r_e = self.sign_e * pair_correlations(scores_gs, scores_gs, *self.ends_2e)[0]
            terms = ~np.isnan(r_e), np.nan_to_num(r_e), np.nan_to_num(r_e) ** 2
            moments_3m = np.array([np.bincount(self.module_e, term) for term in terms])
            found.append(Measured(moments_3m, *np.split(mean_correlations(scores_gs, members_mg, pairs_2p), [modules])))
        return found


def activation(
    context: Context[CoexpressionSettings],
    aligned: Aligned,
    datasets: pd.DataFrame,
    ends_2e: np.ndarray,
    sign_e: np.ndarray,
    modules: Modules,
) -> Activation:
    """``ends_2e`` holds every edge's genes, as places among the aligned ones."""
    settings, cluster_m, case_d = context.settings, modules.cluster_m, datasets["is_case"].to_numpy(bool)
    if not len(cluster_m):
        return Activation(*[pd.DataFrame()] * 4)
    siblings = pd.Series(cluster_m).groupby(cluster_m).indices.values()
    linked = [pair for members in siblings for pair in combinations(members[:LINKED_MODULES], 2)]
    linked_2p = np.array(linked, int).reshape(-1, 2).T
    gauge = Gauge.of(aligned.reader, ends_2e, sign_e, modules.module_e, linked_2p)
    shares = dealt(datasets["rows"].tolist(), 2 * context.lake.executors.cores)
    measured = undealt(context.map(gauge, shares, "Measuring modules"))
    of_modules, within_md, between_pd = (np.stack(by_dataset, axis=-1) for by_dataset in zip(*measured, strict=True))
    of_clusters = np.stack([of_modules[:, members].sum(axis=1) for members in siblings], axis=1)

    active_md, active_cd = (_means(moments) > settings.min_activity for moments in (of_modules, of_clusters))
    by_module = {
        "active_cases": (active_md & case_d).sum(axis=1),
        "active_controls": (active_md & ~case_d).sum(axis=1),
        "correlation": _mean_where(within_md, active_md & case_d),
    }
    first, second = linked_2p
    links = {
        "cluster": cluster_m[first] + 1,
        "module_a": first + 1,
        "module_b": second + 1,
        "correlation": _mean_where(between_pd, active_cd[cluster_m[first]] & case_d),
    }
    kinds, groups = {"module": of_modules, "cluster": of_clusters}, _groups(aligned.samples, datasets[case_d], settings)
    activity = [_activity(moments, datasets, settings).assign(kind=kind) for kind, moments in kinds.items()]
    tests = [_specificity(moments[..., case_d], groups, settings).assign(kind=kind) for kind, moments in kinds.items()]
    return Activation(pd.concat(activity), pd.concat(tests), pd.DataFrame(links), pd.DataFrame(by_module))


def _mean_where(values: np.ndarray, chosen: np.ndarray) -> pd.Series:
    return pd.DataFrame(values).where(chosen).mean(axis=1)


def _means(moments_3md: np.ndarray) -> np.ndarray:
    return moments_3md[1] / np.where(moments_3md[0] > 0, moments_3md[0], np.nan)


def _activity(moments_3md: np.ndarray, datasets: pd.DataFrame, settings: CoexpressionSettings) -> pd.DataFrame:
    m, d = np.nonzero(moments_3md[0])
    activity = _means(moments_3md)[m, d]
    names = {"number": m + 1, "dataset": datasets["dataset"].array.take(d), "edges": moments_3md[0, m, d]}
    return pd.DataFrame(names | {"activity": activity, "active": activity > settings.min_activity})


def _groups(samples: pd.DataFrame, cases: pd.DataFrame, settings: CoexpressionSettings) -> dict[tuple, np.ndarray]:
    """The case datasets of each (category, annotation). One that repeats an earlier one's datasets is left out."""

    def majorities(column: str) -> Iterator[str | None]:
        for rows in cases["rows"]:
            counts = samples[column].iloc[rows].value_counts()
            yield str(counts.index[0]) if len(counts) and 2 * counts.iloc[0] > len(rows) else None

    groups: dict[tuple, np.ndarray] = {}
    for column in label_columns(samples, settings, "group_by"):
        label_d = np.array(list(majorities(column)), object)
        for label in sorted(set(label_d) - {None}):
            if not any((known == (label_d == label)).all() for known in groups.values()):
                groups[column, label] = label_d == label
    return groups


def _specificity(
    moments_3md: np.ndarray, groups: dict[tuple, np.ndarray], settings: CoexpressionSettings
) -> pd.DataFrame:
    measured_md = moments_3md[0] > 0
    if settings.replicates == "datasets":
        means_md = np.nan_to_num(_means(moments_3md))
        moments_3md = np.stack([measured_md, means_md, means_md**2])
    tests = []
    for (category, annotation), inside_d in groups.items():
        inside, outside, p = group_test(moments_3md, inside_d)
        test = pd.DataFrame({"activity": inside, "other_activity": outside, "p_value": p})
        counts = measured_md[:, inside_d].sum(axis=1)
        tests.append(test.assign(number=test.index + 1, category=category, annotation=annotation, datasets=counts))
    if not tests:
        return pd.DataFrame()
    table = pd.concat(tests).dropna(subset="p_value").sort_values(["number", "p_value"])
    return table.assign(q_value=benjamini_hochberg(table["p_value"]))
