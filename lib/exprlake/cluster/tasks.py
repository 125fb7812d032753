"""Running tasks: one in this process, or many inside a pandas UDF."""

import errno
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

from exprlake.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import SparkSession

PARTITIONS_PER_CORE = 16
_NO_USE_RETRYING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES)


@dataclass
class Failure:
    """An error that the user can fix travels back as an answer, so that Spark neither retries nor rewords it."""

    error: Exception


def run_task(function: Callable[..., Any], task: Any) -> Any:
    try:
        with _thread_pools().limit(limits=1):
            return function(task)
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_USE_RETRYING:
            raise
        return Failure(error)


def run_on_spark(spark: "SparkSession", pickled: bytes, tasks: Sequence[Any], cores: int) -> list[Any]:
    """Map a pickled function over the tasks."""
    partitions = min(len(tasks), PARTITIONS_PER_CORE * cores)
    packed = [pickle.dumps(task) for task in tasks]

    def run_partitions(batches: Iterator["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
        import pandas as pd

        function = pickle.loads(pickled)
        for partition in (partition for batch in batches for partition in batch["id"]):
            for index in range(partition, len(packed), partitions):
                answer = run_task(function, pickle.loads(packed[index]))
                yield pd.DataFrame({"task": [index], "answer": [pickle.dumps(answer, protocol=5)]})

    stage = spark.range(0, partitions, 1, partitions).mapInPandas(run_partitions, "task long, answer binary")
    rows: pd.DataFrame = stage.toPandas()  # `collect` would pickle each answer again
    return [pickle.loads(answer) for answer in rows.sort_values("task")["answer"]]


def warm_up_workers(spark: "SparkSession") -> None:
    """A session's first stage takes seconds."""
    run_on_spark(spark, pickle.dumps(abs), [0], 1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found

    return ThreadpoolController()
