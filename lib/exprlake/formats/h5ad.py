"""AnnData's h5ad files, from version 0.7 of the format, with h5py alone.

``anndata.read_h5ad`` also loads every layer and keeps X in its stored type, which nearly doubles a task's memory,
and importing it takes several times as long as reading a study.
"""

import shutil
import tempfile
from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse

from exprlake.errors import InputError
from exprlake.formats.frame_matrix import as_text, of_annotated
from exprlake.formats.matrix import Matrix, check_size
from exprlake.paths import open_input, replacing

_SPARSE = {"csr_matrix": scipy.sparse.csr_array, "csc_matrix": scipy.sparse.csc_array}
_TEXT = h5py.string_dtype()


def read_h5ad(path: str) -> Matrix:
    """``X``, dense or sparse, with ``obs`` as the samples and their labels and ``var`` as the features."""
    with open_input(path) as raw:
        try:
            with h5py.File(raw, "r") as file:
                values = _values(path, file["X"])
                obs = _frame(file["obs"])
                var = _frame(file["var"])
                uns = _scale_records(file)
        except InputError:
            raise
        except (OSError, KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path}: is cut off, or is not h5ad from AnnData 0.7 or later ({error}).") from error
    if values.shape != (len(obs), len(var)):
        raise InputError(f"{path}: X has the shape {values.shape}, but there are {len(obs)} obs and {len(var)} var.")
    return of_annotated(path, values, obs, var, uns)


def _scale_records(file: h5py.File) -> dict[str, Any]:
    """The entries of ``uns`` that tell the scale: our own, and Scanpy's record of its logarithm."""
    uns: dict[str, Any] = {}
    if "uns/exprlake_scale" in file:
        uns["exprlake_scale"] = file["uns/exprlake_scale"].asstr()[()]
    if "uns/log1p" in file:
        base = file.get("uns/log1p/base")
        has_base = base is not None and base.shape == ()
        uns["log1p"] = {"base": base[()] if has_base else None}
    return uns


def _values(path: str, stored: Any) -> Any:
    rows, columns = stored.shape if isinstance(stored, h5py.Dataset) else map(int, stored.attrs["shape"])
    check_size(path, rows, columns)
    if isinstance(stored, h5py.Dataset):
        return stored.astype(np.float32)[()]
    parts = tuple(stored[name][()] for name in ("data", "indices", "indptr"))
    sparse = _SPARSE[stored.attrs["encoding-type"]](parts, shape=(rows, columns))
    sparse.check_format()
    return sparse


def _frame(group: h5py.Group) -> pd.DataFrame:
    columns = {name: _column(group[name]) for name in group.attrs.get("column-order", ())}
    return pd.DataFrame(columns, index=_column(group[group.attrs["_index"]]))


def _column(stored: Any) -> np.ndarray:
    if isinstance(stored, h5py.Group):
        if "codes" in stored:
            return _categories(stored["categories"], stored["codes"])
        return np.where(stored["mask"][()], np.nan, _column(stored["values"]).astype(object))
    if "categories" in stored.attrs:
        return _categories(stored.file[stored.attrs["categories"]], stored)
    return stored.asstr(errors="replace")[()] if h5py.check_string_dtype(stored.dtype) else stored[()]


def _categories(categories: Any, codes: Any) -> np.ndarray:
    return np.append(_column(categories).astype(object), np.nan)[codes[()]]  # the code of a missing value is -1


def write_h5ad(
    path: str, obs: pd.DataFrame, var: pd.DataFrame, tiles: Iterable[tuple[slice, np.ndarray]], scale: str | None
) -> None:
    """Write a matrix of samples by features.

    Parameters
    ----------
    obs, var
        A row for each sample, and for each feature.
    tiles
        Ranges of samples, each with its values.
    scale
        Recorded so that ingest need not infer it.
    """
    # HDF5 seeks as it writes, so it goes by way of a local file.
    with replacing(path) as stream, tempfile.TemporaryFile() as scratch:
        with h5py.File(scratch, "w") as file:
            _mark(file, "anndata", "0.1.0")
            values = _mark(file.create_dataset("X", (len(obs), len(var)), np.float32), "array")
            for rows, tile in tiles:
                values[rows] = tile
            _write_frame(file.create_group("obs"), obs)
            _write_frame(file.create_group("var"), var)
            unstructured = _mark(file.create_group("uns"), "dict", "0.1.0")
            if scale:
                _mark(unstructured.create_dataset("exprlake_scale", data=scale, dtype=_TEXT), "string")
        scratch.seek(0)
        shutil.copyfileobj(scratch, stream)


def _write_frame(group: h5py.Group, frame: pd.DataFrame) -> None:
    _mark(group, "dataframe").attrs.update({"_index": "_index", "column-order": np.array(list(frame), dtype=_TEXT)})
    _write_text(group, "_index", frame.index)
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            _mark(group.create_dataset(name, data=column.to_numpy(np.float64, na_value=np.nan)), "array")
        else:
            codes, categories = pd.factorize(column, sort=True)
            categorical = _mark(group.create_group(name), "categorical")
            categorical.attrs["ordered"] = False
            _mark(categorical.create_dataset("codes", data=codes), "array")
            _write_text(categorical, "categories", categories)


def _write_text(group: h5py.Group, name: str, cells: Iterable[Any]) -> None:
    _mark(group.create_dataset(name, data=np.array(as_text(cells), dtype=object), dtype=_TEXT), "string-array")


def _mark(element: Any, encoding: str, version: str = "0.2.0") -> Any:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return element
