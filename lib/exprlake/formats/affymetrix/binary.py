"""Walking a binary file, with every length checked against the bytes that are left."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from exprlake.errors import InputError


@dataclass
class Cursor:
    """A place in a file's bytes, which each read moves on. ``byte_order`` is ``<`` or ``>``."""

    data: bytes
    byte_order: str
    at: int = 0

    def take(self, size: int) -> memoryview:
        """The next ``size`` bytes, without a copy."""
        if self.at < 0 or not 0 <= size <= len(self.data) - self.at:
            raise InputError(
                f"is cut off or damaged: it has {len(self.data):,} bytes, and needs {size:,} from byte {self.at:,}"
            )
        self.at += size
        return memoryview(self.data)[self.at - size : self.at]

    def numbers(self, codes: str) -> tuple[Any, ...]:
        """Unpadded values, by the codes of ``struct``."""
        return struct.unpack(self.byte_order + codes, self.take(struct.calcsize(self.byte_order + codes)))

    def count(self) -> int:
        """An unsigned 32-bit integer."""
        return int(self.numbers("I")[0])

    def sized(self, width: int = 1) -> bytes:
        """A count, and then that many characters of ``width`` bytes."""
        return bytes(self.take(width * self.count()))

    def array(self, kind: np.dtype, count: int) -> np.ndarray:
        """The next ``count`` items, as a read-only view."""
        return np.frombuffer(self.take(kind.itemsize * count), kind)
