"""Matrices that are already in memory: pandas frames and AnnData objects."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.headings import alike, names_rows, not_samples
from exprlake.formats.matrix import Hints, Matrix, check_size
from exprlake.formats.plain_matrix import note_annotations

LONG_COLUMNS = ("sample", "feature", "value")
_LARGEST_LOG1P = 20


def as_text(cells: Iterable[Any]) -> list[str]:
    """Cells as text, empty if missing. A whole number stays whole, though pandas may hold it as a float."""
    if isinstance(cells, pd.Series | pd.Index) and isinstance(cells.dtype, pd.StringDtype):
        cells = cells.tolist()  # walking Arrow's strings one by one is slow
    return [cell.strip() if isinstance(cell, str) else _other_as_text(cell) for cell in cells]


def _other_as_text(cell: Any) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    return str(cell).strip()


def of_frame(source: str, frame: pd.DataFrame, hints: Hints) -> Matrix:
    """Features by samples, with the features in the index or the first column; or sample, feature and value."""
    if set(LONG_COLUMNS) <= set(frame):
        return _of_long(source, frame)
    check_size(source, *frame.shape)
    if frame.columns.nlevels > 1 or frame.empty:
        raise InputError(f"{source}: needs rows, and one level of column names.")
    frame = frame.infer_objects()
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        names = frame.index.to_frame(index=False).set_axis([name or "" for name in frame.index.names], axis=1)
        frame = pd.concat([names, frame.reset_index(drop=True)], axis=1)
    elif _starts_with_values(frame):
        raise InputError(f"{source}: the first column, {frame.columns[0]}, should name the features but holds values.")
    header = as_text(frame.columns)
    known = not_samples(header, hints.ignore_columns)
    columns = [column for _, column in frame.items()]
    values = [i for i in range(1, len(header)) if i not in known and _holds_values(source, columns[i])]
    values_sg = np.empty((len(values), len(frame)), dtype=np.float32)
    for row, place in zip(values_sg, values, strict=True):
        numbers = columns[place] if columns[place].dtype.kind == "f" else pd.to_numeric(columns[place])
        row[:] = numbers.to_numpy(np.float32, na_value=np.nan)
    annotations = {header[i]: as_text(columns[i]) for i in sorted(set(range(1, len(header))) - set(values))}
    samples = [header[i] for i in values]
    matrix = Matrix(as_text(columns[0]), samples, values_sg, annotations=annotations, corner=header[0])
    note_annotations(source, matrix)
    return matrix


def of_annotated(source: str, values_sg: Any, obs: pd.DataFrame, var: pd.DataFrame, uns: Mapping[str, Any]) -> Matrix:
    """AnnData's parts. Its observations are the samples, and the values may be sparse."""
    check_size(source, len(var), len(obs))
    if values_sg is None:
        raise InputError(f"{source}: has no X.")
    dense = values_sg.astype(np.float32).toarray(order="C") if hasattr(values_sg, "toarray") else values_sg
    matrix = Matrix(as_text(var.index), as_text(obs.index), np.array(dense, np.float32, order="C"), samples_in="rows")
    matrix.annotations = {str(key): as_text(cells) for key, cells in var.items()}
    for key, cells in obs.items():
        for sample, cell in zip(matrix.samples, as_text(cells), strict=True):
            matrix.describe(sample, str(key), cell)
    matrix.scale = uns.get("exprlake_scale")
    # Scanpy records its logarithm, which is natural by default; X may have been scaled or restored since.
    if "log1p" in uns and not ((matrix.values_sg < 0) | (matrix.values_sg > _LARGEST_LOG1P)).any():
        matrix.scale = "log2"
        matrix.log_base = float(uns["log1p"].get("base") or np.e)
    return matrix


def _starts_with_values(frame: pd.DataFrame) -> bool:
    first = frame.iloc[:, 0]
    headings = as_text(frame.columns[:2])
    if not pd.api.types.is_numeric_dtype(first) or names_rows(headings[0]):
        return False
    return pd.api.types.is_float_dtype(first) or not first.is_unique or alike(headings)


def _holds_values(source: str, column: pd.Series) -> bool:
    """A column of text is annotation, unless it is mostly numbers."""
    if pd.api.types.is_numeric_dtype(column):
        return not pd.api.types.is_bool_dtype(column)
    cells = column.dropna().astype(object)
    words = cells[pd.to_numeric(cells, errors="coerce").isna()]
    if 0 < 2 * len(words) <= len(cells):
        raise InputError(f"{source}: sample {column.name} is not numeric: it has {few(map(repr, words), 3)}.")
    return words.empty


def _of_long(source: str, frame: pd.DataFrame) -> Matrix:
    if not _holds_values(source, frame["value"]) or frame[["sample", "feature"]].isna().any(axis=None):
        raise InputError(f"{source}: each row needs a sample, a feature and a numeric value.")
    # Sorted, as the rows of a Spark DataFrame come in no set order.
    row, samples = pd.factorize(frame["sample"], sort=True)
    column, features = pd.factorize(frame["feature"], sort=True)
    check_size(source, len(features), len(samples))
    repeated = pd.Index(row * len(features) + column).duplicated()
    if repeated.any():
        first = frame[repeated].iloc[0]
        raise InputError(f"{source}: sample {first['sample']} has several values for {first['feature']}.")
    values_sg = np.full((len(samples), len(features)), np.nan, dtype=np.float32)
    values_sg[row, column] = pd.to_numeric(frame["value"]).to_numpy(np.float32, na_value=np.nan)
    return Matrix(as_text(features), as_text(samples), values_sg, samples_in=None)
