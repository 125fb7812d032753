"""What can happen to a lake from outside: a Delta client's maintenance, damage to a file, and a kill."""

import contextlib
import itertools
import shutil
from pathlib import Path
from unittest import mock

from deltalake import DeltaTable

from exprlake.lake import delta
from exprlake.lake.storage import Storage


def _z_order(table):
    sortable = [field.name for field in table.schema().fields if field.type.type in ("string", "long", "integer")]
    table.optimize.z_order([name for name in sortable if name not in table.metadata().partition_columns][-1:])


def _checkpoint(table):
    table.create_checkpoint()
    table.cleanup_metadata()


def _vacuum(table):
    for full in (False, True):
        table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=full)


MAINTENANCE = {
    "compact": lambda table: table.optimize.compact(),
    "z-order": _z_order,
    "checkpoint": _checkpoint,
    "vacuum": _vacuum,
}


def delta_tables(lake):
    return sorted(path.parent.name for path in Path(lake.storage.uri).glob("*/_delta_log"))


def maintain(lake, steps, tables=None):
    """Do as a maintenance job would, to these tables or to all."""
    for table in tables or delta_tables(lake):
        for step in steps:
            MAINTENANCE[step](DeltaTable(lake.storage.url(table)))


def flip_bit(path, at=None, bit=6):
    data = bytearray(Path(path).read_bytes())
    if data:
        data[len(data) // 2 if at is None else at % len(data)] ^= 1 << bit
    Path(path).write_bytes(data)


HARMS = {
    "flipped": flip_bit,
    "truncated": lambda path: Path(path).write_bytes(Path(path).read_bytes()[: Path(path).stat().st_size // 2]),
    "emptied": lambda path: Path(path).write_bytes(b""),
    "junk": lambda path: Path(path).write_bytes(b"\xff{junk"),
    "deleted": lambda path: shutil.rmtree(path) if Path(path).is_dir() else Path(path).unlink(),
}


class Killed(BaseException):
    pass


@contextlib.contextmanager
def dying_at(step):
    """As a kill before this write, but with no process to start: no later write happens either, nor any tidying."""
    steps = itertools.count()

    def mortal(function):
        def call(*arguments, **options):
            if next(steps) >= step:
                raise Killed
            return function(*arguments, **options)

        return call

    writes = {Storage: ("create", "delete", "copy"), delta: ("commit", "create_log", "set_log_aside", "declare_format")}
    with contextlib.ExitStack() as patches:
        for owner, names in writes.items():
            for name in names:
                patches.enter_context(mock.patch.object(owner, name, mortal(getattr(owner, name))))
        yield
