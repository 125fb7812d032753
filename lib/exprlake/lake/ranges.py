"""Reading many ranges of bytes: straight into arrays from a disk, and in few, concurrent requests from a store."""

import bisect
import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from exprlake.lake.storage import DataFile, RangeReader, Storage

MAX_WASTE = 0.2
"""Ranges are merged into one request while the bytes between them are at most this share of those wanted."""
MAX_REQUEST_BYTES = 2**23
ReadInto = Callable[[memoryview, int], None]
"""Fills a buffer with a file's bytes from an offset on."""


class Range(NamedTuple):
    """``size`` bytes of a file, from byte ``start``."""

    file: DataFile
    start: int
    size: int


def merged(ranges: Iterable[Range]) -> list[Range]:
    """Fewer ranges that cover these."""
    requests: list[Range] = []
    wanted = 0
    for file, start, size in sorted(ranges, key=lambda each: (each.file.name, each.start)):
        if requests and requests[-1].file.name == file.name:
            last = requests[-1]
            joint = max(last.size, start + size - last.start)
            overlaps = start < last.start + last.size
            if overlaps or joint <= min((1 + MAX_WASTE) * (wanted + size), MAX_REQUEST_BYTES):
                requests[-1] = last._replace(size=joint)
                wanted = min(wanted + size, joint)
                continue
        requests.append(Range(file, start, size))
        wanted = size
    return requests


class LocalRanges:
    """Ranges of files on a disk, each read when it is needed."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    @contextlib.contextmanager
    def opened(self, file: DataFile) -> Iterator[ReadInto]:
        try:
            descriptor = os.open(self.storage.inside(file.path), os.O_RDONLY)
        except FileNotFoundError:
            raise self.storage.damage(file, "is missing") from None

        def read_into(buffer: memoryview, start: int) -> None:
            if os.preadv(descriptor, [buffer], start) != len(buffer):
                raise self.storage.damage(file, "is cut short")

        try:
            yield read_into
        finally:
            os.close(descriptor)


class FetchedRanges:
    """Ranges of files on an object store, held in memory once ``fetch`` has asked for them."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._held: dict[str, list[tuple[int, bytes]]] = defaultdict(list)

    def fetch(self, ranges: Iterable[Range]) -> None:
        """Get those that are not held yet."""
        requests = merged(each for each in ranges if not self.holds(each))
        if not requests:
            return
        source = RangeReader(self.storage, [request.file for request in requests])
        answers = self.storage.map(lambda request: source.read(*request), requests)
        for request, data in zip(requests, answers, strict=True):
            held = self._held[request.file.name]
            # With no range inside another, the last that starts at or before an offset reaches furthest.
            end = request.start + request.size
            held[:] = [(start, own) for start, own in held if start < request.start or start + len(own) > end]
            bisect.insort(held, (request.start, data), key=lambda entry: entry[0])

    def holds(self, wanted: Range) -> bool:
        return self._view(*wanted) is not None

    @contextlib.contextmanager
    def opened(self, file: DataFile) -> Iterator[ReadInto]:
        def read_into(buffer: memoryview, start: int) -> None:
            view = self._view(file, start, len(buffer))
            assert view is not None, "a range is fetched before it is read"
            buffer[:] = view

        yield read_into

    def _view(self, file: DataFile, start: int, size: int) -> memoryview | None:
        held = self._held[file.name]
        place = bisect.bisect_right(held, start, key=lambda entry: entry[0])
        if not place:
            return None
        first, data = held[place - 1]
        view = memoryview(data)[start - first : start - first + size]
        return view if len(view) == size else None
