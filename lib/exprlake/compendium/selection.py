"""Choosing samples."""

import numpy as np
import pandas as pd

from exprlake.compendium.conditions import filter_rows
from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import INGESTED, SAMPLES
from exprlake.errors import InputError, did_you_mean
from exprlake.lake.snapshot import Snapshot
from exprlake.stats.labels import label_text


def select_samples(snapshot: Snapshot, where: str | None = None, matrix: str = INGESTED) -> pd.DataFrame:
    """The matrix's rows of ``samples`` that meet a Spark SQL condition, by study and then in stored order."""
    studies = studies_of(snapshot, matrix)
    if not studies:
        raise InputError(f"{snapshot.storage.uri} holds no studies: run exprlake ingest first.")
    samples = filter_rows(snapshot.read(SAMPLES), where).to_pandas()
    if matrix != INGESTED:
        held = {(name, sample) for name, study in studies.items() for sample in study.samples}
        keys = zip(samples["study"].tolist(), samples["sample"].tolist(), strict=True)
        samples = samples[np.array([key in held for key in keys], bool)]
    if samples.empty:
        raise InputError(f"The selection is empty: no sample of matrix '{matrix}' meets: {where}")
    return samples.reset_index(drop=True)


def require_columns(samples: pd.DataFrame, *columns: str) -> None:
    for column in columns:
        if column not in samples:
            raise InputError(
                f"The samples have no label '{column}'; add it with exprlake ingest --samples."
                f"{did_you_mean(column, map(str, samples))}"
            )


def level_of(samples: pd.DataFrame, column: str, wanted: str) -> object:
    """The value of ``column`` that a user means by ``wanted``, whatever its case or type."""
    require_columns(samples, column)
    levels = {label_text(x).lower(): x for x in samples[column].dropna().unique()}
    if wanted.strip().lower() not in levels:
        raise InputError(f"No selected sample has {column} = '{wanted}'.{did_you_mean(wanted, levels)}")
    return levels[wanted.strip().lower()]
