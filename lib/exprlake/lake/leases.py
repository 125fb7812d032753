"""Leases: how ``vacuum`` knows which runs are under way, and which state of the lake they read."""

import contextlib
import threading
from datetime import timedelta

from exprlake.lake.runs import now
from exprlake.lake.storage import Storage

FOLDER = "_running"
RENEW_SECONDS = 60
LIFETIME = timedelta(hours=1)
"""A run that has not renewed its lease for this long was killed."""


class Lease:
    """An empty file named after the run and the state it reads, rewritten now and then."""

    def __init__(self, storage: Storage, run_id: str, reads: int) -> None:
        self.storage = storage
        self.path = f"{FOLDER}/{run_id}-{reads}"
        self._released = threading.Event()
        self._renew()
        self._renewer = threading.Thread(target=self._keep, daemon=True)
        self._renewer.start()

    def _renew(self) -> None:
        self.storage.create(self.path).close()

    def _keep(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with contextlib.suppress(OSError):  # the next renewal may get through
                self._renew()

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        self.storage.delete(self.path)


def leases(storage: Storage) -> tuple[dict[str, int], list[str]]:
    """The state that each living run reads, by run id; and the paths of the leases that have lapsed."""
    living = {}
    lapsed = []
    for info in storage.listing(FOLDER):
        run_id, _, reads = info.base_name.partition("-")
        if not info.is_file or not reads.isdigit():
            continue
        if now() - info.mtime < LIFETIME:
            living[run_id] = int(reads)
        else:
            lapsed.append(f"{FOLDER}/{info.base_name}")
    return living, lapsed
