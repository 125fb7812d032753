"""A lake together with the executors that work on it."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from exprlake.cluster.executors import Executors
from exprlake.errors import InputError
from exprlake.lake.checks import damaged_files
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage
from exprlake.paths import absolute

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

_DATABRICKS_MOUNTS = ("/dbfs/", "/Volumes/", "/Workspace/")


class Handle:
    """What jobs need of a lake. Users hold its subclass, ``exprlake.Lake``."""

    def __init__(
        self, uri: str | os.PathLike[str], spark: "SparkSession | None" = None, master: str | None = None
    ) -> None:
        _require_safe_storage(os.fspath(uri))
        self.storage = Storage(absolute(uri).rstrip("/"))
        self.executors = Executors(spark, master)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.storage.uri!r})"

    @property
    def spark(self) -> "SparkSession":
        return self.executors.spark

    def snapshot(self, run: int | None = None) -> Snapshot:
        """The lake now, or just after an earlier run."""
        snapshot = Snapshot.latest(self.storage)
        if not snapshot.runs:
            raise InputError(f"There is no lake at {self.storage.uri}: run exprlake ingest first.")
        if run is not None and 1 <= run < snapshot.oldest_readable:
            raise InputError(f"Run {run} was vacuumed; the earliest that can be read is {snapshot.oldest_readable}.")
        return snapshot.at(run)

    def dataframe(self, snapshot: Snapshot, table: Table | str, slot: str | None = None) -> "DataFrame":
        """A table, or one slot of it, as Spark sees it. The JVM needs no Delta library and no cloud connector."""
        from pyspark.sql.pandas.types import from_arrow_schema

        files = snapshot.files(table if isinstance(table, str) else table.name, slot)
        if not files:
            rows = snapshot.read(table, slot)
            return self.spark.createDataFrame(rows.to_pylist(), from_arrow_schema(rows.schema))
        for file, cause in damaged_files(self.storage, files, thorough=False):
            raise self.storage.damage(file, cause)
        schema = from_arrow_schema(self.storage.open(files[-1]).schema_arrow)
        frame = self._read_in_spark(files, schema) if self.storage.is_local else self._read_in_tasks(files, schema)
        if slot is not None and files[0].study:  # other studies may share its file
            return frame.where(frame["study"] == files[0].study)
        return frame

    def _read_in_spark(self, files: list[DataFile], schema: "StructType") -> "DataFrame":
        # With no scheme, Hadoop would look on the cluster's default file system; and it takes paths for patterns.
        literal = [re.sub(r"([\\\[\]{}*?])", r"\\\1", f"file://{self.storage.inside(file.path)}") for file in files]
        return self.spark.read.schema(schema).option("parquet.page.verify-checksum.enabled", "true").parquet(*literal)

    def _read_in_tasks(self, files: list[DataFile], schema: "StructType") -> "DataFrame":
        storage = self.storage

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for index in (index for batch in batches for index in batch["id"].to_pylist()):
                yield from storage.open(files[index]).iter_batches(batch_size=4096, use_threads=False)

        return self.spark.range(len(files)).mapInArrow(read, schema)


def _require_safe_storage(uri: str) -> None:
    """A commit needs "create this file unless it exists" as one step, which Databricks' file systems lack."""
    path = absolute(uri).removeprefix("file://") + "/"
    # Elsewhere, such as on macOS, /Volumes is an ordinary folder.
    is_mount = "DATABRICKS_RUNTIME_VERSION" in os.environ and path.startswith(_DATABRICKS_MOUNTS)
    if is_mount or path.startswith("/dbfs/") or uri.lower().startswith("dbfs:"):
        raise InputError(
            f"{uri}: a lake cannot be on DBFS, in a volume or in the workspace, where two runs could overwrite each "
            "other's commits. Name the bucket or container itself, as s3://, abfss:// or gs://."
        )
