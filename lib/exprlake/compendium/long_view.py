"""A matrix as a Spark DataFrame with one row per value.

The plan joins runs of samples with their features, and only then reads values, in a UDF. Spark moves a filter on
``study`` or ``feature`` below that UDF, so what is filtered out is never read, whatever the storage.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from exprlake.cluster.planner import PARTITIONS_PER_CORE
from exprlake.compendium.align import Aligned
from exprlake.compendium.handle import Handle
from exprlake.compendium.reader import Reader
from exprlake.compendium.tables import FEATURES
from exprlake.lake.snapshot import Snapshot

SAMPLES_PER_RUN = 512
"""Spark hands a UDF 10,000 rows at once, each with one feature's values for a run of samples."""
MAX_BROADCAST_FEATURES = 5_000_000


def long_view(lake: Handle, snapshot: Snapshot, aligned: Aligned) -> DataFrame:
    """``study``, ``sample``, ``feature`` and ``value`` for each measured value of the alignment's samples."""
    runs: list[tuple] = []
    readers = []
    list_sizes = {}
    for view in aligned.views():
        list_sizes[view.feature_list] = view.reader.shape[1]
        for start in range(0, len(view.samples), SAMPLES_PER_RUN):
            own = slice(start, start + SAMPLES_PER_RUN)
            runs.append((len(runs), view.study, view.feature_list, view.samples[own]))
            readers.append(view.reader.of_samples(own))

    schema = "run int, study string, feature_list string, samples array<string>"
    partitions = min(len(runs), PARTITIONS_PER_CORE * lake.executors.cores)
    by_run = lake.spark.createDataFrame(runs, schema).repartitionByRange(partitions, "run")
    features = lake.dataframe(snapshot, FEATURES).where(sql.col("feature_list").isin(list(list_sizes)))
    if sum(list_sizes.values()) <= MAX_BROADCAST_FEATURES:
        features = sql.broadcast(features)

    @sql.pandas_udf("array<float>")  # type: ignore[call-overload]
    def read(run: pd.Series, position: pd.Series) -> pd.Series:
        return _values(readers, run.to_numpy(), position.to_numpy())

    # With an inner explode, Spark would test for an empty array first, and so read everything twice.
    pairs = sql.inline_outer(sql.arrays_zip(sql.col("samples").alias("sample"), read("run", "position").alias("value")))
    values = by_run.join(features, "feature_list").select("study", "feature", pairs)
    return values.select("study", "sample", "feature", "value").where(
        ~sql.isnan("value") & sql.col("value").isNotNull()
    )


def _values(readers: Sequence[Reader], run: np.ndarray, position: np.ndarray) -> pd.Series:
    """For each row, one feature's values in one run of samples."""
    values = np.empty(len(run), object)
    for number, rows in pd.Series(run).groupby(run).indices.items():
        values_gs = readers[number].read(position[rows]).T.copy()
        for row, values_s in zip(rows, values_gs, strict=True):
            values[row] = values_s
    return pd.Series(values)
