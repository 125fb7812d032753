"""Data as a page carries them: a line of JSON and then the bytes of its arrays, compressed, in base 64.

``unpack`` in ``assets/report.js`` is the reverse. No label can end the script that holds such text.
"""

import base64
import json
from typing import Any

import numpy as np
from isal import isal_zlib


def packed(data: Any) -> str:
    """Pack anything that JSON can hold, and NumPy arrays of one or two dimensions."""
    numbers = bytearray()

    def set_aside(array: np.ndarray) -> Any:
        if array.dtype.kind == "f":
            kind = "real"
            stored = _upper_halves(array)
        elif array.dtype in (np.int8, np.int16):
            kind = array.dtype.name
            stored = array
        else:
            return array.tolist()
        start = len(numbers)
        numbers.extend(_byte_planes(stored))
        return {"$bytes": (start, len(numbers)), "kind": kind, "shape": array.shape}

    text = json.dumps(data, separators=(",", ":"), default=set_aside, allow_nan=False, check_circular=False)
    return base64.b64encode(isal_zlib.compress(text.encode() + b"\n" + numbers)).decode()


def packed_script(data: Any) -> str:
    """A page that is opened from a folder cannot fetch a file, but it can load a script."""
    return f'document.currentScript.packed = "{packed(data)}";\n'


def _upper_halves(values: np.ndarray) -> np.ndarray:
    """Four bytes of a double keep six digits and the whole range, which p-values need and a float lacks."""
    bits = values.astype(np.float64).view(np.uint64)
    rounded = bits + np.uint64(2**31)
    return (rounded >> np.uint64(32)).astype("<u4")


def _byte_planes(values: np.ndarray) -> bytes:
    """Every value's first byte, then every second byte, and so on. Like bytes side by side compress better."""
    return values.ravel().view(np.uint8).reshape(-1, values.itemsize).T.tobytes()
