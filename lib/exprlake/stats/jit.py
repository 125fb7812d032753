"""Numba's options, set once."""

import contextlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first call and cache on disk. Use as ``@kernel`` or ``@kernel(fastmath=...)``."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**{"error_model": "numpy", "nogil": True, **options})(function)
        # A zipped package, or a read-only one without a writable home, has nowhere to cache.
        if ".zip" not in function.__code__.co_filename and ".whl" not in function.__code__.co_filename:
            with contextlib.suppress(RuntimeError):
                compiled.enable_caching()
                # Numba watches a kernel's own file alone, but compiles in the kernels that it calls from others.
                index = compiled._cache._cache_file
                index._source_stamp = (index._source_stamp, _last_change())
        return compiled

    return compile_lazily(function) if function else compile_lazily


@cache
def _last_change() -> int:
    return max(file.stat().st_mtime_ns for file in Path(__file__).parent.rglob("*.py"))


leaf = kernel(_nrt=False)
"""For a kernel that allocates nothing. It skips Numba's reference counts, which can cost more than its sums."""
