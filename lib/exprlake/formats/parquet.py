"""Parquet: a column of feature names, and a numeric column per sample."""

import pyarrow as pa
import pyarrow.parquet as pq

from exprlake.errors import InputError
from exprlake.formats.frame_matrix import of_frame
from exprlake.formats.matrix import Hints, Matrix, check_size
from exprlake.paths import open_input


def read_parquet(path: str, hints: Hints) -> Matrix:
    """A table laid out as ``of_frame`` takes it."""
    with open_input(path) as raw:
        try:
            file = pq.ParquetFile(raw)
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            frame = file.read(use_threads=False).to_pandas(split_blocks=True, self_destruct=True)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path}: is cut off or is not Parquet ({error}).") from error
    return of_frame(path, frame, hints)
