"""The command line. Exit status: 0 done, 2 the user can fix it, 1 anything else, 128 + n stopped by signal n."""

import contextlib
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Any, NoReturn, TextIO

from exprlake.errors import InputError, without_secrets
from exprlake.progress import log


def main(arguments: Sequence[str] | None = None) -> None:
    """Returns on success rather than exiting, since Databricks counts any exit as a failed task."""
    from exprlake.cli.parser import parse

    if arguments is None:
        sys.excepthook = _print_traceback
    try:
        with _logging(), _unwinding_on_sigterm(), contextlib.redirect_stdout(_WithoutSecrets(sys.stdout)):
            command, given = parse(sys.argv[1:] if arguments is None else arguments)
            command.invoke(given)
            sys.stdout.flush()
    except KeyboardInterrupt as stop:
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT))
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:  # a full disk or a denied path is the user's to fix too
        print(without_secrets(f"exprlake: {error}"), file=sys.stderr)
        sys.exit(2)


class _Terminated(KeyboardInterrupt):
    """SIGTERM, by which schedulers stop a job."""


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Stop as for Ctrl-C, so that leases are released and partial files removed."""

    def stop(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the tidying short
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier or signal.SIG_DFL)


class _WithoutSecrets:
    """A stream of text that hides the credentials of any URIs written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(without_secrets(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def _logging() -> Iterator[None]:
    handler = logging.StreamHandler(_WithoutSecrets(sys.stderr))
    handler.setFormatter(logging.Formatter("%(message)s" if sys.stderr.isatty() else "%(asctime)s %(message)s", "%X"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _print_traceback(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    traceback.print_exception(kind, error, trace, file=_WithoutSecrets(sys.stderr))
