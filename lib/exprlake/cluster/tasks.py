"""Running tasks, in this process or inside Arrow UDFs.

Tasks travel as rows, so a worker receives only its own. The function, with whatever it holds, is the stage's
closure and travels once.
"""

import errno
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from exprlake.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

Combine = Callable[[Any, Any], Any]
FAN_IN = 16
"""Answers are combined this many at a time, level by level, so a sum is rounded alike on any cluster."""
_ANSWERS = "task long, answer binary"
_NO_USE_RETRYING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES)


@dataclass
class Failure:
    """An error that the user can fix travels back as an answer, so that Spark neither retries nor rewords it."""

    error: Exception


def run_task(function: Callable[..., Any], task: Any) -> Any:
    """``function(task)`` on one thread, or a ``Failure`` where trying again would not help."""
    try:
        with _thread_pools().limit(limits=1):
            return function(task)
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_USE_RETRYING:
            raise
        return Failure(error)


def combine_in_order(combine: Combine, answers: Iterable[Any]) -> Any:
    """One answer from many, by the same tree as on Spark. It holds one partial answer for each level."""
    levels: list[tuple[Any, int]] = []  # each level's running answer, and how many answers went into it

    def add(answer: Any, level: int) -> None:
        if level == len(levels):
            levels.append((None, 0))
        running, count = levels[level]
        running = _combine_two(combine, running, answer) if count else answer
        levels[level] = (running, count + 1)
        if count + 1 == FAN_IN:
            levels[level] = (None, 0)
            add(running, level + 1)

    for answer in answers:
        add(answer, 0)
    level = 0
    while level < len(levels) - 1:
        running, count = levels[level]
        if count:
            add(running, level + 1)
        level += 1
    return levels[-1][0]


def run_on_spark(
    spark: "SparkSession",
    function: Callable[..., Any],
    tasks: Sequence[Any],
    partitions: Sequence[range],
    combine: Combine | None = None,
) -> list[Any]:
    """The tasks' answers in order. With ``combine``, executors first reduce them to at most ``FAN_IN``."""
    stage = _task_rows(spark, tasks, partitions)
    stage = stage.mapInPandas(partial(_run_partitions, cloudpickle.dumps(function)), _ANSWERS)
    answers = len(tasks)
    while combine and answers > FAN_IN:
        stage = _combined(stage, combine)
        answers = -(-answers // FAN_IN)
    rows: pd.DataFrame = stage.toPandas()  # `collect` would pickle each answer again
    return [pickle.loads(answer) for answer in rows.sort_values("task")["answer"]]


def warm_up_workers(spark: "SparkSession") -> None:
    """A session's first stage takes seconds."""
    run_on_spark(spark, abs, [0, 0], [range(1), range(1, 2)])


def _task_rows(spark: "SparkSession", tasks: Sequence[Any], partitions: Sequence[range]) -> "DataFrame":
    """One row and one partition for each run of tasks. Pickled together, they hold shared arrays once."""
    import pandas as pd

    firsts = [run.start for run in partitions]
    pickled = [cloudpickle.dumps([tasks[index] for index in run], protocol=5) for run in partitions]
    rows = spark.createDataFrame(pd.DataFrame({"first": firsts, "tasks": pickled}), "first long, tasks binary")
    return rows.repartitionByRange(len(partitions), "first")


def _run_partitions(pickled: bytes, batches: Iterator["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    import pandas as pd

    function = pickle.loads(pickled)
    for batch in batches:
        for first, tasks in zip(batch["first"], batch["tasks"], strict=True):
            answers = [pickle.dumps(run_task(function, task), protocol=5) for task in pickle.loads(tasks)]
            yield pd.DataFrame({"task": range(first, first + len(answers)), "answer": answers})


def _combined(stage: "DataFrame", combine: Combine) -> "DataFrame":
    """The next level of the tree: one answer for each ``FAN_IN`` consecutive ones."""

    def combine_group(rows: "pd.DataFrame") -> "pd.DataFrame":
        import pandas as pd

        answers = map(pickle.loads, rows.sort_values("task")["answer"])
        combined = reduce(partial(_combine_two, combine), answers)
        return pd.DataFrame({"task": [rows["parent"].iloc[0]], "answer": [pickle.dumps(combined, protocol=5)]})

    with_parents = stage.selectExpr("task", "answer", f"task div {FAN_IN} as parent")
    return with_parents.groupBy("parent").applyInPandas(combine_group, _ANSWERS)


def _combine_two(combine: Combine, first: Any, second: Any) -> Any:
    for answer in (first, second):
        if isinstance(answer, Failure):
            return answer
    return combine(first, second)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found

    return ThreadpoolController()
