"""Users' SQL conditions, in Spark's dialect, evaluated with no JVM and with no reach beyond one table."""

from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from exprlake.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def filter_rows(table: pa.Table, where: str | None) -> pa.Table:
    if not where or not where.strip():
        return table
    import duckdb  # these two take a third of a second, which `status` should pay only if it must
    import sqlglot

    try:
        condition = sqlglot.condition(where, dialect="spark")
    except sqlglot.errors.SqlglotError as error:
        raise InputError(f"Cannot read the SQL condition: {where}") from error
    for column in condition.find_all(sqlglot.exp.Column):
        if column.name.lower() not in table.column_names:
            hint = did_you_mean(column.name, table.column_names)
            raise InputError(f"In the condition {where}: there is no column '{column.name}'.{hint}")
    with _database().cursor() as cursor:
        try:
            keep = cursor.from_arrow(table).project(f"({condition.sql('duckdb')})::BOOLEAN").to_arrow_table()[0]
        except duckdb.Error as error:
            raise InputError(f"In the condition {where}: {str(error).splitlines()[0]}") from error
    if len(keep) != len(table):
        raise InputError(f"In the condition {where}: it must test each row, not sum up all of them.")
    return table.filter(keep)


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"enable_external_access": False, "threads": 1})
