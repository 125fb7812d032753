"""Progress: a bar on a terminal, plain log lines anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("exprlake")
SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Show the progress of the work in a ``with`` block. Yields a function to call with the share that is done."""
    display = _bar if sys.stderr.isatty() else _lines
    with display(label) as update:
        yield update


@contextmanager
def _bar(label: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=1)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def _lines(label: str) -> Iterator[Callable[[float], None]]:
    started = last = time.monotonic()

    def update(share: float) -> None:
        nonlocal last
        if 0 < share < 1 and time.monotonic() - last > SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            seconds_left = (last - started) * (1 / share - 1)
            log.info("%s: %.0f%%, about %.0f s left", label, 100 * share, seconds_left)

    log.info("%s", label)
    yield update
