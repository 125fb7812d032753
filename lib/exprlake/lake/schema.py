"""A table is declared once. That gives its Arrow schema, its Delta schema and its reference page."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa

_TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "timestamp": pa.timestamp("us", "UTC"),
}


class Column(NamedTuple):
    """A table's column. Its description goes into the reference page."""

    name: str
    type: str
    """A Spark SQL type: one of ``_TYPES``, or ``array<...>`` of one."""
    description: str

    @property
    def arrow_type(self) -> pa.DataType:
        if self.type.startswith("array<"):
            return pa.list_(pa.field("element", _TYPES[self.type[6:-1]]))
        return _TYPES[self.type]


@dataclass(frozen=True)
class Table:
    """The declaration of one of the lake's tables."""

    name: str
    description: str
    columns: tuple[Column, ...]
    partition_by: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    """For a table whose files outlive a run, and so lie in the order of its history: the order of rows when read."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.arrow_type) for column in self.columns])

    def to_arrow(self, data: Any, **constants: Any) -> pa.Table:
        """From a pandas frame or a mapping of columns. NaN becomes null, except inside arrays.

        An empty frame needs no columns. Columns that the table does not declare are left out.
        """
        if len(data) == 0:
            return self.schema.empty_table()
        arrays = {c.name: _to_array(data[c.name], c.arrow_type) for c in self.columns if c.name not in constants}
        rows = len(next(iter(arrays.values())))
        arrays |= {name: pa.repeat(value, rows) for name, value in constants.items()}
        return pa.table(arrays).select(self.schema.names).cast(self.schema)

    def ordered(self, rows: pa.Table) -> pa.Table:
        """The rows, sorted stably by those columns of ``order_by`` that they have.

        Stretches of rows with one key move whole, so nothing is copied.
        """
        keys = [name for name in self.order_by if name in rows.column_names]
        if not keys or len(rows) < 2:
            return rows
        import pyarrow.compute as pc

        differences = (pc.not_equal(rows[name][1:], rows[name][:-1]) for name in keys)
        changes = pc.indices_nonzero(reduce(pc.or_, differences)).to_pylist()
        edges = [0, *(change + 1 for change in changes), len(rows)]
        stretches = [rows.slice(start, stop - start) for start, stop in pairwise(edges)]
        stretches.sort(key=lambda stretch: [stretch[name][0].as_py() for name in keys])
        return pa.concat_tables(stretches)


def _to_array(values: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if pa.types.is_list(kind):
        return pa.array(list(values), kind)
    return pa.array(values, from_pandas=True).cast(kind, safe=not pa.types.is_floating(kind))
