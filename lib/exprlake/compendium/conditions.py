"""Users' SQL conditions, in Spark's dialect, evaluated with no JVM and with no reach beyond one table."""

from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from exprlake.compendium.tables import SAMPLES
from exprlake.errors import InputError, did_you_mean
from exprlake.lake.snapshot import Snapshot

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from sqlglot.exp import Expression


def sample_labels(snapshot: Snapshot, discovered: str | None = None) -> pa.Table:
    """The ``samples`` table. The calls of the ``discover`` analysis ``discovered`` replace its ``subtype``."""
    samples = snapshot.read(SAMPLES)
    if discovered is None:
        return samples
    if ("discover", discovered) not in snapshot.analyses:
        raise InputError(f"{snapshot.storage.uri} has no discover analysis named '{discovered}'. Run it first.")
    calls = snapshot.read("discover_calls", discovered, ["study", "sample", "subtype"]).to_pydict()
    call_of = {(study, sample): subtype for study, sample, subtype in zip(*calls.values(), strict=True)}
    keys = zip(samples["study"].to_pylist(), samples["sample"].to_pylist(), strict=True)
    subtypes = pa.array([call_of.get(key) for key in keys], pa.string())
    others = [name for name in samples.column_names if name != "subtype"]
    return samples.select(others).append_column("subtype", subtypes)


def columns_in(where: str | None) -> set[str]:
    """The columns that a condition names, in lower case."""
    if not where or not where.strip():
        return set()
    import sqlglot

    return {column.name.lower() for column in _parse(where).find_all(sqlglot.exp.Column)}


def filter_rows(table: pa.Table, where: str | None) -> pa.Table:
    """The rows that meet a condition, in their order. No condition keeps all."""
    if not where or not where.strip():
        return table
    import duckdb  # with sqlglot it takes a third of a second, which `status` should pay only if it must
    from sqlglot import exp

    condition = _parse(where)
    for column in sorted(columns_in(where) - set(table.column_names)):
        hint = did_you_mean(column, table.column_names)
        raise InputError(f"In the condition {where}: there is no column '{column}'.{hint}")
    for like in list(condition.find_all(exp.Like, exp.ILike)):
        # In Spark a backslash escapes `_` and `%` unless the condition names another character. DuckDB has none.
        if not isinstance(like.parent, exp.Escape):
            escaped = exp.Escape(this=like.copy(), expression=exp.Literal.string("\\"))
            condition = escaped if like is condition else condition
            like.replace(escaped)
    with _database().cursor() as cursor:
        try:
            keep = cursor.from_arrow(table).project(f"({condition.sql('duckdb')})::BOOLEAN").to_arrow_table()[0]
        except duckdb.Error as error:
            raise InputError(f"In the condition {where}: {str(error).splitlines()[0]}") from error
    if len(keep) != len(table):
        raise InputError(f"In the condition {where}: it must test each row, not sum up all of them.")
    return table.filter(keep)


def _parse(where: str) -> "Expression":
    import sqlglot

    try:
        return sqlglot.condition(where, dialect="spark")
    except sqlglot.errors.SqlglotError as error:
        raise InputError(f"Cannot read the SQL condition: {where}") from error


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"enable_external_access": False, "threads": 1})
