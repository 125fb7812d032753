"""A table as ``assets/grid.js`` takes it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.parts import plain_array
from exprlake.lake.schema import Table


def plain_columns(rows: pd.DataFrame | Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Arrays of numbers, or else of what JSON can hold."""
    columns = {str(name): _plain(column) if isinstance(column, pd.Series) else column for name, column in rows.items()}
    if "feature" in columns and np.array_equal(columns["feature"], columns.get("gene", ())):
        del columns["feature"]
    return columns


def grid_data(
    columns: Mapping[str, np.ndarray], tables: Sequence[Table], page_column: str | None, files: Mapping[str, str]
) -> dict[str, Any]:
    """``files`` has the pages that ``page_column`` may lead to, by key."""
    keys = columns[page_column].tolist() if page_column and page_column in columns else []
    return {
        "names": list(columns),
        "columns": list(columns.values()),
        "meanings": _meanings(tuple(columns), tuple(tables)),
        "pageColumn": page_column,
        "pages": [files.get(str(key)) for key in keys],
    }


def _plain(column: pd.Series) -> np.ndarray:
    """A cell that holds a list becomes text."""
    values = plain_array(column)
    if isinstance(next((cell for cell in values if cell is not None), None), np.ndarray):
        return np.array([None if cell is None else ", ".join(cell) for cell in values], object)
    return values


@lru_cache
def _meanings(names: tuple[str, ...], tables: tuple[Table, ...]) -> list[str]:
    """Each column's description in the table that the grid was made from, if one has over half of them."""
    described = ({column.name: column.description.replace("`", "") for column in table.columns} for table in tables)
    source = max(described, key=lambda own: len(own.keys() & names), default={})
    return [source.get(name, "") for name in names] if 2 * len(source.keys() & names) > len(names) else []
