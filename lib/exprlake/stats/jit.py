"""Compiling kernels with Numba, and the only module that imports its private interfaces or LLVM's.

Those can change with any release of Numba, so this is the place to look when its upper bound is raised.
Kernels that emit their own vector instructions take ``intrinsic``, ``ir`` and the like from here.
"""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, models, overload, register_model

__all__ = [
    "cgutils",
    "cpu_has",
    "intrinsic",
    "ir",
    "kernel",
    "leaf",
    "models",
    "overload",
    "register_model",
    "trailing_zeros",
]

_KERNELS = Path(__file__).parent
_IMPORT = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)


def kernel(function: Callable[..., Any] | None = None, /, *, allocates: bool = True, **options: Any) -> Any:
    """Compile a function on its first call, and cache it on disk. Use as ``@kernel`` or ``@kernel(fastmath=...)``.

    Parameters
    ----------
    allocates
        False for a kernel that makes no array. It then skips Numba's reference counts, which can cost more
        than its sums.
    **options
        Passed to ``numba.njit``.
    """

    options = {"error_model": "numpy", "nogil": True, **options}
    if not allocates:
        options["_nrt"] = False

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**options)(function)
        # A zipped package, or a read-only one without a writable home, has nowhere to cache.
        if ".zip" not in function.__code__.co_filename and ".whl" not in function.__code__.co_filename:
            with contextlib.suppress(RuntimeError):
                compiled.enable_caching()
                compiled._cache._cache_file._source_stamp = _source_stamp(function.__module__)
        return compiled

    return compile_lazily(function) if function else compile_lazily


def cpu_has(feature: str) -> bool:
    """Whether this processor has a feature, by LLVM's name for it, such as ``avx512bw``."""
    return f"+{feature}" in codegen.get_host_cpu_features()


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


leaf = kernel(allocates=False)
"""The decorator for a kernel that allocates nothing, and needs no other option."""
