"""The one planner: which items share a task, and whether a stage is worth Spark."""

import math
from collections.abc import Sequence

SIZEABLE = 200_000_000
"""Values that a stage must pass over, counting each resample, before the embedded Spark is worth starting."""
TASK_VALUES = 24 * 2**20
"""Values that a task should hold at once: 96 MB as float32, which leaves room under 1 GB for working copies."""
PARTITIONS_PER_CORE = 8

Size = float | Sequence[float]
"""The values that a stage passes over, counting each resample: in all, or for each task."""


def pack(sizes: Sequence[float], limit: float = TASK_VALUES) -> list[range]:
    """Cut items into consecutive runs whose sizes add up to at most ``limit``. A larger item stands alone.

    >>> pack([3, 3, 9, 1, 1], limit=6)
    [range(0, 2), range(2, 3), range(3, 5)]
    """
    runs = []
    start = 0
    filled = 0.0
    for index, size in enumerate(sizes):
        if index > start and filled + size > limit:
            runs.append(range(start, index))
            start = index
            filled = 0.0
        filled += size
    if len(sizes):
        runs.append(range(start, len(sizes)))
    return runs


def total_of(size: Size) -> float:
    """The size of a whole stage."""
    return float(sum(size)) if isinstance(size, Sequence) else float(size)


def plan_partitions(tasks: int, size: Size, cores: int) -> list[range]:
    """The tasks of each Spark partition: consecutive runs of about equal size, several for each core."""
    sizes = size if isinstance(size, Sequence) else [1.0] * tasks
    share = math.fsum(sizes) / (PARTITIONS_PER_CORE * cores)
    return pack(sizes, share)


def plan_reduction(tasks: int, cores: int) -> list[range]:
    """As ``plan_partitions``, in runs of a power of two, so that each partition merges its answers into one.

    >>> plan_reduction(20, cores=1)[-2:]
    [range(12, 16), range(16, 20)]
    """
    length = 1
    while tasks > length * PARTITIONS_PER_CORE * cores:
        length *= 2
    return [range(first, min(first + length, tasks)) for first in range(0, tasks, length)]
