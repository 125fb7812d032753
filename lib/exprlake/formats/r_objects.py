"""R's ``.rds`` and ``.rda`` files, read by the ``rdata`` library, which runs no R code.

It gives an S4 object as a namespace of its slots, and a list or an environment as a mapping.
"""

import io
import re
import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rdata
import scipy.sparse
import xarray

from exprlake.errors import InputError, did_you_mean, few
from exprlake.formats.frame_matrix import as_text, of_frame
from exprlake.formats.matrix import Hints, Matrix, check_size
from exprlake.formats.text import read_bytes

_ASSAYS = ("counts", "unstranded", "raw_counts", "exprs", "E")
"""The matrices to read by default, best first. An object with none of these gives its first."""
_BOOKKEEPING = ("lib.size", "norm.factors", "sizeFactor")


class _Experiment(NamedTuple):
    """What Bioconductor's containers have in common."""

    assays: Mapping[str, Any]
    """Matrices of features by samples."""
    samples: pd.DataFrame
    features: pd.DataFrame
    platform: str | None = None


def read_r_objects(path: str, hints: Hints) -> list[Matrix]:
    """The studies in a file: each matrix, data frame, ExpressionSet, SummarizedExperiment, DGEList or EList.

    Data frames count only if there is nothing else, as they are usually the labels that go with a matrix.
    """
    objects = _load(path)
    experiments = {name: _experiment(stored) for name, stored in objects.items()}
    matrices = {name: _of_experiment(path, experiment, hints) for name, experiment in experiments.items() if experiment}
    frames = {name: stored for name, stored in objects.items() if isinstance(stored, pd.DataFrame)}
    if frames and not matrices:
        largest = max(frames, key=lambda name: frames[name].size)
        matrices[largest] = of_frame(path, _with_row_names(frames[largest]), hints)
    if not matrices:
        raise InputError(f"{path}: holds no matrix, data frame, ExpressionSet, SummarizedExperiment or DGEList.")

    for name, matrix in matrices.items():
        matrix.wording.append(name)
        if len(matrices) > 1:
            matrix.part = name
    if others := [name for name in objects if name not in matrices]:
        next(iter(matrices.values())).notes.append(f"Its other objects are not read: {few(others)}.")
    return list(matrices.values())


def _load(path: str) -> dict[str, Any]:
    """A file's objects by name. A list of experiments, as GEOquery returns, counts as several."""
    data = read_bytes(path)
    is_workspace = data.startswith((b"RDX", b"RDA"))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of each class that it leaves as a plain list
            parsed = rdata.parser.parse_file(io.BytesIO(data), extension=".rda" if is_workspace else ".rds")
            stored = rdata.conversion.convert(parsed, default_encoding=parsed.extra.encoding or "utf-8")
    except MemoryError:
        raise
    except Exception as error:  # the library has no class of its own
        raise InputError(f"{path}: is cut off, or is not an R object that can be read ({error!r}).") from error
    if is_workspace or (isinstance(stored, dict) and not _experiment(stored)):
        return {str(name): each for name, each in stored.items()}
    return {"": stored}


def _experiment(stored: Any) -> _Experiment | None:
    empty = pd.DataFrame()
    if _is_matrix(stored):
        return _Experiment({"": stored}, empty, empty)
    if hasattr(stored, "assayData"):  # ExpressionSet
        platform = "".join(map(str, stored.annotation))
        return _Experiment(
            {str(name): assay for name, assay in stored.assayData.items()},
            _table(stored.phenoData.data),
            _table(stored.featureData.data),
            platform if re.fullmatch(r"GPL\d+", platform) else None,
        )
    if hasattr(stored, "assays") and hasattr(stored, "colData"):  # SummarizedExperiment and its heirs
        return _Experiment(_assays(stored.assays), _table(stored.colData), _row_data(stored))
    if isinstance(stored, dict) and any(_is_matrix(stored.get(name)) for name in ("counts", "E")):  # DGEList, EList
        assays = {str(name): each for name, each in stored.items() if _is_matrix(each)}
        return _Experiment(assays, _table(stored.get("samples", stored.get("targets"))), _table(stored.get("genes")))
    return None


def _is_matrix(stored: Any) -> bool:
    if isinstance(stored, np.ndarray | xarray.DataArray):
        return stored.ndim == 2 and stored.dtype.kind in "iuf"
    return _class_of(stored) == "dgCMatrix"


def _class_of(stored: Any) -> str:
    return str(vars(stored).get("class", [""])[0]) if isinstance(stored, SimpleNamespace) else ""


def _assays(assays: Any) -> dict[str, Any]:
    """Older releases keep the list of assays in an environment."""
    holder = vars(assays).get(".xData") if isinstance(assays, SimpleNamespace) else assays
    listed = assays.data if holder is None else holder.get(".->data", holder.get("data"))
    matrices = getattr(listed, "listData", {})
    if isinstance(matrices, dict):
        return {str(name): matrix for name, matrix in matrices.items()}
    return {str(number): matrix for number, matrix in enumerate(matrices, start=1)}


def _row_data(experiment: SimpleNamespace) -> pd.DataFrame:
    """A ranged experiment has its features' names and columns in its GRanges or GRangesList."""
    ranges = getattr(experiment, "rowRanges", None)
    table = _table((ranges or experiment).elementMetadata)
    named = getattr(ranges, "partitioning", None) or getattr(ranges, "ranges", None) or experiment
    if isinstance(named.NAMES, np.ndarray):
        return table.set_axis(named.NAMES) if len(table) else pd.DataFrame(index=named.NAMES)
    return table


def _table(stored: Any) -> pd.DataFrame:
    """A data frame or a DataFrame of S4Vectors, without the columns that are lists or tables themselves."""
    if isinstance(stored, pd.DataFrame):
        return stored
    if not hasattr(stored, "listData"):
        return pd.DataFrame()
    columns = stored.listData if isinstance(stored.listData, dict) else {}
    plain = {str(name): _vector(cells) for name, cells in columns.items() if getattr(cells, "ndim", 0) == 1}
    names = stored.rownames if isinstance(stored.rownames, np.ndarray) else range(int(stored.nrows[0]))
    return pd.DataFrame(plain, index=names)


def _vector(cells: Any) -> np.ndarray:
    if np.ma.isMaskedArray(cells):
        return np.array(cells.tolist(), dtype=object)
    return np.asarray(cells)


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """R numbers the rows of a data frame that has no row names."""
    return frame.reset_index(drop=True) if isinstance(frame.index, pd.RangeIndex) else frame


def _of_experiment(path: str, experiment: _Experiment, hints: Hints) -> Matrix:
    assays = experiment.assays
    name = hints.assay or next((name for name in _ASSAYS if name in assays), next(iter(assays), ""))
    if name not in assays:
        raise InputError(f"{path}: has no assay '{name}'.{did_you_mean(name, filter(None, assays))}")
    values_gs, features, samples = _values(path, assays[name])
    features = features or _names(experiment.features)
    samples = samples or _names(experiment.samples)
    if (len(features), len(samples)) != values_gs.shape:
        raise InputError(f"{path}: its matrix needs row names and column names.")

    matrix = Matrix(features, samples, np.array(values_gs.T, order="C"), platform=experiment.platform)
    matrix.wording.append(name)
    if name:  # only a bare matrix may be the other way round
        matrix.samples_in = None
    if name in ("counts", "unstranded", "raw_counts"):
        matrix.unit = "estimated counts" if (matrix.values_sg % 1 > 0).any() else "counts"
    if others := [other for other in assays if other != name and other not in ("weights", "design", "length")]:
        matrix.notes.append(f"Assay '{name}' was read, not {few(others)}; --assay chooses another.")
    if len(experiment.features) == len(features):
        matrix.annotations = {str(key): as_text(cells) for key, cells in experiment.features.items()}
    if len(experiment.samples) == len(samples):
        for key, cells in experiment.samples.drop(columns=list(_BOOKKEEPING), errors="ignore").items():
            for sample, cell in zip(samples, as_text(cells), strict=True):
                matrix.describe(sample, str(key).removesuffix(":ch1"), cell)
    return matrix


def _names(table: pd.DataFrame) -> list[str]:
    return [] if isinstance(table.index, pd.RangeIndex) else as_text(table.index)


def _values(path: str, assay: Any) -> tuple[np.ndarray, list[str], list[str]]:
    """An assay as float32, with its row and column names if it has them."""
    if isinstance(assay, pd.DataFrame):
        return assay.to_numpy(np.float32, na_value=np.nan), _names(assay), as_text(assay.columns)
    if not _is_matrix(assay):
        raise InputError(
            f"{path}: its assay is a {_class_of(assay) or type(assay).__name__}, whose values are not in the file. "
            "Save it with as.matrix()."
        )
    if isinstance(assay, SimpleNamespace):
        check_size(path, *map(int, assay.Dim))
        sparse = scipy.sparse.csc_array((assay.x.astype(np.float32), assay.i, assay.p), shape=tuple(assay.Dim))
        sparse.check_format()
        values_gs = sparse.toarray()
        names = list(assay.Dimnames.values() if isinstance(assay.Dimnames, dict) else assay.Dimnames)
    elif isinstance(assay, xarray.DataArray):
        values_gs = assay.to_numpy().astype(np.float32)
        names = [assay.coords[axis].to_numpy() if axis in assay.coords else None for axis in assay.dims]
    else:
        values_gs = np.ma.filled(assay.astype(np.float32), np.nan)
        names = [None, None]
    features, samples = ([] if each is None else as_text(each) for each in names)
    return values_gs, features, samples
