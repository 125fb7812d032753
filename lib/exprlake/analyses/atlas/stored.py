"""Between the long tables that are stored and the matrices that are worked with."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from exprlake.analyses.label_columns import FREE_TEXT
from exprlake.analyses.result import Result
from exprlake.compendium.labels import WITHIN_STUDY
from exprlake.errors import InputError, did_you_mean, few
from exprlake.stats.labels import is_continuous


def usable_labels(samples: pd.DataFrame) -> pd.DataFrame:
    """The columns that sort samples into kinds, leaving out constants and what merely names a sample."""
    labels = {}
    for name, column in samples.drop(columns=["sample", "exclude", *FREE_TEXT], errors="ignore").items():
        if name in WITHIN_STUDY:
            column = (samples["study"] + " " + column.astype(str)).where(column.notna())
        if is_continuous(column) or 2 <= column.nunique() <= column.count() / 2:
            labels[name] = column
    return pd.DataFrame(labels, samples.index)


def long_form(keys: pd.DataFrame, values: np.ndarray, name: str) -> pd.DataFrame:
    """From ``values``, keys by components, a row for each key and component with its value under ``name``."""
    count = values.shape[1]
    rows = keys.take(np.repeat(np.arange(len(keys)), count)).reset_index(drop=True)
    return rows.assign(component=np.tile(np.arange(1, count + 1), len(keys)), **{name: values.ravel()})


def by_component(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The reverse of ``long_form``: the keys as the index, in their order, and a column per component."""
    count = rows["component"].max()
    keys = rows.iloc[::count].set_index([key for key in ("study", "sample", "feature") if key in rows]).index
    return pd.DataFrame(rows[name].to_numpy().reshape(-1, count), keys, range(1, count + 1))


def scores_of(result: Result) -> pd.DataFrame:
    """A column for each component, and a row for each row of ``atlas_samples``."""
    keys = pd.MultiIndex.from_frame(result.frame("samples")[["study", "sample"]])
    return by_component(result.frame("scores"), "score").reindex(keys)


def similarity_matrix(
    result: Result, scope: str = "all", features: int | None = None, groups: Sequence[str] | None = None
) -> pd.DataFrame:
    """Groups by groups; by default all of them, on all features."""
    pairs = result.frame("similarity")
    if scope not in set(pairs["scope"]):
        raise InputError(f"Atlas '{result.name}' clustered no groups in a scope '{scope}'.")
    pairs = pairs[pairs["scope"] == scope]
    counts = pairs["features"].unique()
    if features is not None and features not in counts:
        raise InputError(f"Groups were compared on {few(counts, 11)} features, not on {features}.")
    upper = pairs[pairs["features"] == (features or counts[0])].pivot(
        index="group_a", columns="group_b", values="similarity"
    )
    names = list(upper.index if groups is None else dict.fromkeys(groups))
    for name in names:
        if name not in upper.index:
            raise InputError(f"No group '{name}' was clustered.{did_you_mean(name, upper.index)}")
    if len(names) < 2:
        raise InputError("A tree needs two groups.")
    return upper.where(upper.notna(), upper.T).loc[names, names]
