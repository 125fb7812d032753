"""A table as ``assets/grid.js`` takes it."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.parts import plain_array
from exprlake.lake.schema import Table

_NAMES_A_STUDY = re.compile("study|cohort|dataset|category")


def plain_columns(rows: pd.DataFrame | Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each column as an array of numbers, or else of what JSON can hold."""
    columns = {str(name): _plain(column) if isinstance(column, pd.Series) else column for name, column in rows.items()}
    if "feature" in columns and np.array_equal(columns["feature"], columns.get("gene", ())):
        del columns["feature"]
    return columns


def grid_data(
    columns: Mapping[str, np.ndarray],
    tables: Sequence[Table],
    page_column: str | None,
    page_files: Mapping[str, str],
    study_files: Mapping[str, str],
) -> dict[str, Any]:
    """A table's columns, with what each means and where its cells lead.

    Parameters
    ----------
    columns
        From ``plain_columns``.
    tables
        The tables whose descriptions may explain the columns.
    page_column
        The column whose cells are keys of ``page_files``.
    page_files, study_files
        The files of the analysis's pages by key, and of the studies' pages by name.
    """
    links = []
    for name, column in columns.items():
        if name == page_column:
            links.append(_links(column, page_files))
        elif _NAMES_A_STUDY.search(name) and column.dtype.kind in "OU":
            links.append(_links(column, study_files))
        else:
            links.append([])
    return {
        "names": list(columns),
        "columns": list(columns.values()),
        "meanings": _meanings(tuple(columns), tuple(tables)),
        "pageColumn": page_column,
        "links": links,
    }


def _links(column: np.ndarray, files: Mapping[str, str]) -> list[tuple[str, str]]:
    keys = map(str, dict.fromkeys(column.tolist()))
    return [(key, files[key]) for key in keys if key in files]


def _plain(column: pd.Series) -> np.ndarray:
    """A cell that holds a list or a date becomes text."""
    values = plain_array(column)
    if values.dtype != object:
        return values
    example = next((cell for cell in values if cell is not None), "")
    if isinstance(example, np.ndarray | list):
        return np.array([None if cell is None else ", ".join(map(str, cell)) for cell in values], object)
    if not isinstance(example, str | int | float | np.generic):
        return np.array([None if cell is None else str(cell) for cell in values], object)
    return values


@lru_cache
def _meanings(names: tuple[str, ...], tables: tuple[Table, ...]) -> list[str]:
    """Each column's description in the table that the grid was made from, if one has over half of them."""
    described = ({column.name: column.description.replace("`", "") for column in table.columns} for table in tables)
    source = max(described, key=lambda own: len(own.keys() & names), default={})
    if 2 * len(source.keys() & names) <= len(names):
        return []
    return [source.get(name, "") for name in names]
