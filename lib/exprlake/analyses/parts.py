"""One module's, cohort's or cluster's rows of a result, for figures and pages that come in hundreds.

A table is grouped once, so a call costs only the rows that it returns.
"""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from exprlake.analyses.result import Result


class _Grouped:
    """A table, with the row numbers of each combination of values in the columns ``by``."""

    def __init__(self, frame: pd.DataFrame, by: list[str]) -> None:
        self.rows = frame.drop(columns=by)
        self._places: dict[Any, Any] = frame.groupby(by).indices if by else {(): slice(None)}

    def places(self, *values: Any) -> Any:
        return self._places.get(values[0] if len(values) == 1 else values, np.empty(0, int))

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return {str(name): plain_array(column) for name, column in self.rows.items()}


_GROUPED: WeakKeyDictionary[Result, dict[tuple[str, ...], _Grouped]] = WeakKeyDictionary()


def rows_of(result: Result, table: str, /, **key: Any) -> np.ndarray:
    """The numbers of the rows whose columns have these values."""
    return np.asarray(_grouped(result, table, *key).places(*key.values()))


def part_of(result: Result, table: str, /, **key: Any) -> pd.DataFrame:
    """The rows of a result's table whose columns have the values in ``key``, without those columns."""
    return _grouped(result, table, *key).rows.take(rows_of(result, table, **key))


def arrays_of(result: Result, table: str, /, *columns: str, **key: Any) -> dict[str, np.ndarray]:
    """As ``part_of``, but as an array for each of ``columns``, which is many times quicker than a frame.

    With no ``columns`` it gives them all, and with no ``key`` it gives the whole table.
    """
    grouped = _grouped(result, table, *key)
    places = grouped.places(*key.values())
    return {name: grouped.arrays[name][places] for name in columns or grouped.arrays}


def plain_array(column: pd.Series) -> np.ndarray:
    """A column as a NumPy array, in which a missing value is NaN among floats and None elsewhere."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return column.to_numpy(object, na_value=None)


def _grouped(result: Result, table: str, *by: str) -> _Grouped:
    known = _GROUPED.setdefault(result, {})
    if (table, *by) not in known:
        known[table, *by] = _Grouped(result.frame(table), list(by))
    return known[table, *by]
