"""``python -m exprlake.cluster.class_archive`` saves Spark's loaded classes, so that it starts in half the time.

The archive serves one environment. Java ignores it once Java or Spark has changed.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

from exprlake.cluster.session import CLASS_ARCHIVE, start_session
from exprlake.cluster.tasks import warm_up_workers


def write_class_archive() -> None:
    """Run a small Spark job, and save the classes that Java loaded for it as ``CLASS_ARCHIVE``."""
    CLASS_ARCHIVE.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=CLASS_ARCHIVE.parent) as folder:
        archive = Path(folder, CLASS_ARCHIVE.name)
        os.environ["SPARK_SUBMIT_OPTS"] = f'"-XX:ArchiveClassesAtExit={archive}"'
        spark = start_session(None)
        warm_up_workers(spark)
        spark.range(1).write.parquet(f"{folder}/table")
        spark.read.parquet(f"{folder}/table").where("id = 0").groupBy("id").count().toPandas()
        gateway: Any = spark.sparkContext._gateway
        spark.stop()
        gateway.proc.communicate()  # Java exits when its input closes, and writes the archive as it does
        archive.replace(CLASS_ARCHIVE)


if __name__ == "__main__":
    write_class_archive()
