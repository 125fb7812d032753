"""Running tasks, in this process or inside Arrow UDFs.

Tasks travel as rows, so a worker receives only its own. The function, with whatever it holds, is the stage's
closure and travels once.
"""

import errno
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle
from threadpoolctl import ThreadpoolController

from exprlake.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

Combine = Callable[[Any, Any], Any]
FAN_IN = 16
"""Each further stage of a reduction merges this many partitions into one, until the driver can take them all."""
_ANSWERS = "first long, tasks long, answer binary"
_NO_USE_RETRYING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES)


@dataclass
class Failure:
    """An error that the user can fix travels back as an answer, so that Spark neither retries nor rewords it."""

    error: Exception


class Span(NamedTuple):
    """The answer of ``tasks`` consecutive tasks, from number ``first`` on."""

    first: int
    tasks: int
    answer: Any


def run_task(function: Callable[..., Any], task: Any) -> Any:
    """``function(task)`` on one thread, or a ``Failure`` where trying again would not help."""
    try:
        with _thread_pools().limit(limits=1):
            return function(task)
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_USE_RETRYING:
            raise
        return Failure(error)


def combine_in_order(combine: Combine, spans: Iterable[Span]) -> Any:
    """One answer from those of all tasks, in order, however many of them are already merged."""
    answers = (span.answer for span in _merged(combine, spans))
    return reduce(partial(_combine_two, combine), answers)


def _merged(combine: Combine | None, spans: Iterable[Span]) -> list[Span]:
    """Merge siblings of one binary tree over the tasks' numbers, so that a sum is rounded alike on any cluster."""
    merged: list[Span] = []
    for span in spans:
        while combine and merged and _are_siblings(merged[-1], span):
            left = merged.pop()
            span = Span(left.first, 2 * left.tasks, _combine_two(combine, left.answer, span.answer))
        merged.append(span)
    return merged


def _are_siblings(left: Span, right: Span) -> bool:
    is_next = right.first == left.first + left.tasks
    return is_next and left.tasks == right.tasks and left.first % (2 * left.tasks) == 0


def run_on_spark(
    spark: "SparkSession",
    function: Callable[..., Any],
    tasks: Sequence[Any],
    partitions: Sequence[range],
    combine: Combine | None = None,
) -> list[Span]:
    """The tasks' answers in order. With ``combine``, executors first merge them to about ``FAN_IN`` at most."""
    stage = _task_rows(spark, tasks, partitions)
    stage = stage.mapInPandas(partial(_run_partitions, cloudpickle.dumps((function, combine))), _ANSWERS)
    width = len(partitions[0])
    while combine and len(tasks) > FAN_IN * width:
        width *= FAN_IN
        stage = _combined(stage, combine, width)
    return list(_spans_of(stage.toPandas()))  # `collect` would pickle each answer again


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
    function, combine = pickle.loads(pickled)
    for batch in batches:
        for first, tasks in zip(batch["first"], batch["tasks"], strict=True):
            numbered = enumerate(pickle.loads(tasks), start=first)
            spans = (Span(number, 1, run_task(function, task)) for number, task in numbered)
            yield _rows_of(_merged(combine, spans))


def _combined(stage: "DataFrame", combine: Combine, width: int) -> "DataFrame":
    """The answers of each ``width`` consecutive tasks, brought together and merged."""

    def combine_group(rows: "pd.DataFrame") -> "pd.DataFrame":
        return _rows_of(_merged(combine, _spans_of(rows)))

    with_parents = stage.selectExpr("*", f"first div {width} as parent")
    return with_parents.groupBy("parent").applyInPandas(combine_group, _ANSWERS)


def _rows_of(spans: list[Span]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([span._replace(answer=pickle.dumps(span.answer, protocol=5)) for span in spans])


def _spans_of(rows: "pd.DataFrame") -> Iterator[Span]:
    for first, tasks, answer in rows.sort_values("first")[list(Span._fields)].itertuples(index=False):
        yield Span(first, tasks, pickle.loads(answer))


def _combine_two(combine: Combine, first: Any, second: Any) -> Any:
    for answer in (first, second):
        if isinstance(answer, Failure):
            return answer
    return combine(first, second)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found

    return ThreadpoolController()
