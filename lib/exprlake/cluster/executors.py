"""The one seam between the jobs and Spark: a stage, which maps a function over tasks."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from exprlake.cluster import planner
from exprlake.cluster.planner import Size
from exprlake.cluster.session import is_yarn_driver, local_cores, provided_session, start_session
from exprlake.cluster.tasks import Combine, Failure, Span, combine_in_order, run_on_spark, run_task, warm_up_workers
from exprlake.progress import progress

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Task = TypeVar("Task")
Answer = TypeVar("Answer")
NO_SPARK = "none"
_one_start = threading.Lock()


class Executors:
    """Where tasks run.

    A session or master that the user chose gets every stage, and ``master="none"`` runs them all in this process
    with no JVM. Otherwise the embedded Spark gets each stage of several tasks that passes over ``planner.SIZEABLE``
    values or more, and starts when it is first needed.
    """

    def __init__(self, spark: "SparkSession | None" = None, master: str | None = None) -> None:
        self._given = spark
        self._starting: Future[SparkSession] | None = None
        self.master = master or (None if spark else os.environ.get("EXPRLAKE_MASTER") or None)
        if is_yarn_driver():
            provided_session()

    @property
    def spark(self) -> "SparkSession":
        return self._provided or self._start().result()

    def warm_up(self, size: Size = math.inf) -> None:
        """Start Spark in the background if a stage of this size would need it. A failure shows at first use."""
        if self._needs_spark(size) and not self._provided:
            self._start()

    @property
    def cores(self) -> int:
        """How many tasks can run at once. Use it to size tasks, never to shape a result."""
        if self.master == NO_SPARK:
            return 1
        if self._is_embedded:
            return local_cores()
        context = _context(self.spark)
        return int(context.defaultParallelism) if context else 4 * local_cores()

    def map(
        self, function: Callable[[Task], Answer], tasks: Sequence[Task], label: str, size: Size = math.inf
    ) -> list[Answer]:
        """``[function(task) for task in tasks]``, each on one thread.

        Parameters
        ----------
        function
            Pickled once for the stage, so it should hold whatever the tasks share. An ``InputError`` that it
            raises is raised here as it was. A large answer should be written by the task, not returned.
        tasks
            Each is sent only to the worker that runs it. They may be tiny, as neighbours travel together.
        label
            Shown with the progress.
        size
            The values that the stage passes over, counting each resample: in all, or as a list by task.
        """
        if not tasks:
            return []
        with progress(label) as update:
            return [_unless_failed(span.answer) for span in self._answers(function, tasks, size, update)]

    def reduce(
        self,
        function: Callable[[Task], Answer],
        tasks: Sequence[Task],
        combine: Callable[[Answer, Answer], Answer],
        label: str,
        size: Size = math.inf,
    ) -> Answer:
        """As ``map``, but executors merge neighbouring answers by ``combine`` until one is left.

        The order of merging depends on the number of tasks alone. There must be at least one.
        """
        with progress(label) as update:
            answers = self._answers(function, tasks, size, update, combine)
            return _unless_failed(combine_in_order(combine, answers))

    def _answers(
        self,
        function: Callable[..., Any],
        tasks: Sequence[Any],
        size: Size,
        update: Callable[[float], None],
        combine: Combine | None = None,
    ) -> Iterator[Span]:
        alone = len(tasks) == 1 and self._is_embedded
        if alone or not self._needs_spark(size):
            for number, task in enumerate(tasks):
                yield Span(number, 1, run_task(function, task))
                update((number + 1) / len(tasks))
            return
        spark = self.spark
        if combine:
            partitions = planner.plan_reduction(len(tasks), self.cores)
        else:
            partitions = planner.plan_partitions(len(tasks), size, self.cores)
        stage = _in_background(partial(run_on_spark, spark, function, tasks, partitions, combine))
        while not wait([stage], timeout=0.5).done:
            update(_share_done(spark))
        yield from stage.result()

    def _needs_spark(self, size: Size) -> bool:
        if self._is_embedded:
            return planner.total_of(size) >= planner.SIZEABLE
        return self.master != NO_SPARK

    @property
    def _is_embedded(self) -> bool:
        return self.master is None and not self._provided

    @cached_property
    def _provided(self) -> "SparkSession | None":
        with _one_start:
            return self._given or provided_session()

    def _start(self) -> "Future[SparkSession]":
        def start() -> "SparkSession":
            with _one_start:
                spark = provided_session() or start_session(None if self.master == NO_SPARK else self.master)
            if self.master is None:
                warm_up_workers(spark)
            return spark

        self._starting = self._starting or _in_background(start)
        return self._starting


def _unless_failed(answer: Answer | Failure) -> Answer:
    if isinstance(answer, Failure):
        raise answer.error
    return answer


def _in_background(work: Callable[[], Any]) -> "Future[Any]":
    """On a daemon thread, so that neither an error nor Ctrl-C waits for it."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _context(spark: "SparkSession") -> Any:
    """Spark Connect has no context. Only task sizes and the progress bar make use of one."""
    return None if "connect" in type(spark).__module__ else spark.sparkContext


def _share_done(spark: "SparkSession") -> float:
    if context := _context(spark):
        tracker = context.statusTracker()
        for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())):
            return float(stage.numCompletedTasks / stage.numTasks)
    return 0.0
