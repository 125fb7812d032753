"""Studies that Python hands over in memory: pandas frames, AnnData objects and Spark DataFrames."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprlake.compendium.ingest.requests import request_for
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.ingest.tasks import Task
from exprlake.compendium.studies import fingerprint
from exprlake.errors import InputError
from exprlake.formats.frame_matrix import LONG_COLUMNS, of_annotated, of_frame
from exprlake.formats.labels import Labels, frame_labels
from exprlake.formats.matrix import Matrix
from exprlake.formats.transcripts import sum_transcripts


@dataclass(frozen=True, eq=False)
class Frame:
    """One study. A Spark DataFrame is collected only when its turn comes."""

    study: str
    data: Any

    def task(self, settings: IngestSettings) -> tuple[Matrix, Task]:
        """The study's values, and the task that stores them, with a fingerprint of their content."""
        request = request_for(f"frame {self.study}", settings, self.study)
        data = self.data
        if _is_anndata(data):
            data = data.to_memory() if data.isbacked else data
            matrix = of_annotated(request.file, data.X, data.obs, data.var, data.uns)
        else:
            matrix = of_frame(request.file, _in_pandas(data), request.hints)
        if request.hints.tx2gene:
            sum_transcripts(request.file, matrix, request.hints.tx2gene)
        values = hashlib.sha256(np.ascontiguousarray(matrix.values_sg).data).hexdigest()
        names = (matrix.features, matrix.samples, matrix.annotations, matrix.descriptions, request.hints.samples_in)
        return matrix, Task(request, fingerprint(values, *names))


def in_memory(given: dict[str, Any]) -> tuple[dict[str, Any], list[Frame], Labels | None]:
    """Split the arguments of ``Lake.ingest`` into settings, studies and labels."""
    settings = dict(given)
    data = given["files"]
    labels = frame_labels(_in_pandas(settings.pop("samples"))) if _is_table(given.get("samples")) else None
    if isinstance(data, Mapping):
        frames = [Frame(str(name), each) for name, each in settings.pop("files").items()]
        if strays := [frame.study for frame in frames if not (_is_table(frame.data) or _is_anndata(frame.data))]:
            raise InputError(f"{strays[0]} is not a pandas frame, an AnnData or a Spark DataFrame.")
    elif _is_table(data) or _is_anndata(data):
        frames = _studies_in(settings.pop("files"), settings.pop("study", None))
    elif isinstance(data, list | tuple) and any(_is_table(each) or _is_anndata(each) for each in data):
        raise InputError("Give several frames as a dictionary, by the names of their studies.")
    else:
        frames = []
    return settings, frames, labels


def _studies_in(data: Any, study: str | None) -> list[Frame]:
    if study:
        return [Frame(study, data)]
    if not _is_table(data) or not {"study", *LONG_COLUMNS} <= set(data.columns):
        raise InputError("Name the frame's study: lake.ingest(frame, study='...').")
    names = _in_pandas(data[["study"]].drop_duplicates())["study"]
    if names.isna().any():
        raise InputError("Some rows of the frame have no study.")
    if isinstance(data, pd.DataFrame):
        return [Frame(str(name), rows) for name, rows in data.groupby("study", observed=True)]
    return [Frame(str(name), data.where(data["study"] == name).select(*LONG_COLUMNS)) for name in sorted(names)]


def _is_table(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or hasattr(type(data), "toPandas")


def _is_anndata(data: Any) -> bool:
    return hasattr(type(data), "obs_names")


def _in_pandas(table: Any) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else table.toPandas()
