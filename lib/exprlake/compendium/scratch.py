"""The one scratch store: arrays that a stage leaves for the next. They go when the transaction closes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from exprlake.lake.storage import Writer

FOLDER = "_scratch"
_PARQUET = {"compression": "none", "use_dictionary": False, "write_statistics": False}


@dataclass(frozen=True)
class Scratch:
    """It holds no data, so it can travel to tasks."""

    writer: Writer

    def put(self, parts: Iterable[np.ndarray], dtype: DTypeLike = np.float32) -> str:
        """Store arrays as one file, from which each can be read alone. Returns its path."""
        groups = (pa.table({"values": [np.asarray(part, dtype).tobytes()]}) for part in parts)
        return self.writer.write_groups(FOLDER, groups, {}, **_PARQUET).path

    def get(self, path: str, part: int = 0, dtype: DTypeLike = np.float32) -> np.ndarray:
        """One array of a file, flat and read-only."""
        group = self.writer.storage.open(path).read_row_group(part, use_threads=False)
        return np.frombuffer(group.column(0)[0].as_buffer(), dtype)
