"""Data as a page carries them: JSON and then the bytes of its arrays, compressed, in base 64.

``unpack`` in ``assets/report.js`` is the reverse. No label can end the script that holds such text.
"""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib


def packed(data: Any) -> str:
    numbers = bytearray()

    def set_aside(array: np.ndarray) -> Any:
        if array.dtype.kind != "f" and array.dtype != np.int8:
            return array.tolist()
        start = len(numbers)
        numbers.extend((_upper_halves(array) if array.dtype.kind == "f" else array).tobytes())
        return {"$bytes": (start, len(numbers)), "real": array.dtype.kind == "f", "shape": array.shape}

    text = json.dumps(data, separators=(",", ":"), default=set_aside, allow_nan=False, check_circular=False)
    return base64.b64encode(isal_zlib.compress(text.encode() + b"\n" + numbers)).decode()


def write_packed(file: Path, data: Any) -> None:
    """A page that is opened from a folder cannot fetch a file, but it can load a script."""
    file.write_text(f'document.currentScript.packed = "{packed(data)}";\n')


def _upper_halves(values: np.ndarray) -> np.ndarray:
    """Four bytes of a double keep six digits and the whole range, which p-values need and a float lacks."""
    return ((values.astype(np.float64).view(np.uint64) + np.uint64(2**31)) >> np.uint64(32)).astype("<u4")
