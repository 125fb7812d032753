"""The one seam between the jobs and Spark: a function mapped over tasks."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle

from exprlake.cluster.session import local_cores, provided_session, start_session
from exprlake.cluster.tasks import Failure, run_on_spark, run_task, warm_up_workers
from exprlake.progress import progress

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Task = TypeVar("Task")
Answer = TypeVar("Answer")
NO_SPARK = "none"
STAGE_SECONDS = 0.2
"""About what a Spark stage costs, however little it does."""
_one_start = threading.Lock()


class Executors:
    """Spark starts when first needed. With ``master="none"`` tasks run in this process, with no JVM."""

    def __init__(self, spark: "SparkSession | None" = None, master: str | None = None) -> None:
        self._given = spark
        self._starting: Future[SparkSession] | None = None
        self._last_stage_seconds = 0.0
        self.master = master or (None if spark else os.environ.get("EXPRLAKE_MASTER") or None)

    @property
    def spark(self) -> "SparkSession":
        return self._provided or self._start().result()

    def warm_up(self) -> None:
        """Start Spark in the background while the driver plans. A failure shows when Spark is first used."""
        if self.master != NO_SPARK and not self._provided:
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

    def map(self, function: Callable[[Task], Answer], tasks: Sequence[Task], label: str) -> list[Answer]:
        """``[function(task) for task in tasks]``, each on one thread, with progress shown as ``label``.

        The function and the tasks are pickled, so pass readers and plans rather than data. Put the
        longest tasks first. An ``InputError`` in a task is raised here as it was.
        """
        if not tasks:
            return []
        with progress(label) as update:
            started, waiting = time.monotonic(), deque(tasks)

            def tick(share_of_waiting: float = 0.0) -> None:
                update(1 - (1 - share_of_waiting) * len(waiting) / len(tasks))

            if self.master == NO_SPARK:
                answers = _run_here(function, waiting, tick)
            else:
                packed = cloudpickle.dumps(function)  # before a task here can fill its caches
                begun = self._begin_here(function, waiting, tick) if self._is_embedded else []
                rest = self._run_on_spark(packed, list(waiting), tick) if waiting else []
                answers = [future.result() for future in begun] + rest
        self._last_stage_seconds = time.monotonic() - started
        for answer in answers:
            if isinstance(answer, Failure):
                raise answer.error
        return answers

    def _begin_here(
        self, function: Callable[..., Any], waiting: deque[Any], tick: Callable[[], None]
    ) -> "list[Future[Any]]":
        """The driver takes tasks until those left are worth a stage and Spark is up. It may well finish them."""
        if len(waiting) > 1 and self._last_stage_seconds > 4 * STAGE_SECONDS and self._start().done():
            return []  # one long stage tends to follow another
        started = time.monotonic()
        begun: list[Future[Any]] = []
        while waiting:
            if not begun or begun[-1].done():
                if begun:
                    begun[-1].result()  # a crash should stop the rest
                begun.append(_in_background(partial(run_task, function, waiting.popleft())))
            wait(begun[-1:], timeout=STAGE_SECONDS / 4)
            tick()
            spent = time.monotonic() - started
            left = spent / len(begun) * len(waiting)
            if spent > STAGE_SECONDS and left > 2 * STAGE_SECONDS and self._start().done():
                break
        return begun

    def _run_on_spark(self, packed: bytes, tasks: list[Any], tick: Callable[[float], None]) -> list[Any]:
        spark = self.spark
        stage = _in_background(partial(run_on_spark, spark, packed, tasks, self.cores))
        while not wait([stage], timeout=0.5).done:
            tick(_share_done(spark))
        return stage.result()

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


def _run_here(function: Callable[..., Any], waiting: deque[Any], tick: Callable[[], None]) -> list[Any]:
    answers = []
    while waiting:
        answers.append(run_task(function, waiting.popleft()))
        tick()
    return answers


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
