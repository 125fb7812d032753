"""A table is declared once. That gives its Arrow schema, its Delta schema and its reference page."""

from dataclasses import dataclass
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


def _to_array(values: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if pa.types.is_list(kind):
        return pa.array(list(values), kind)
    return pa.array(values, from_pandas=True).cast(kind, safe=not pa.types.is_floating(kind))
