"""Numba's options, set once."""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_KERNELS = Path(__file__).parent
_IMPORT = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first call and cache on disk. Use as ``@kernel`` or ``@kernel(fastmath=...)``."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**{"error_model": "numpy", "nogil": True, **options})(function)
        # A zipped package, or a read-only one without a writable home, has nowhere to cache.
        if ".zip" not in function.__code__.co_filename and ".whl" not in function.__code__.co_filename:
            with contextlib.suppress(RuntimeError):
                compiled.enable_caching()
                compiled._cache._cache_file._source_stamp = _source_stamp(function.__module__)
        return compiled

    return compile_lazily(function) if function else compile_lazily


@cache
def _source_stamp(module: str) -> str:
    """A hash of a module's source and of all of ours that it imports.

    Numba's own stamp is the time of one file. That misses a change to a kernel that is called from another
    file, and an archive that rounds the time makes a shipped cache useless.
    """
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None)
        if name not in sources and file and (name == module or Path(file).is_relative_to(_KERNELS)):
            sources[name] = Path(file).read_bytes()
            waiting += [imported.decode() for imported in _IMPORT.findall(sources[name])]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


leaf = kernel(_nrt=False)
"""For a kernel that allocates nothing. It skips Numba's reference counts, which can cost more than its sums."""
