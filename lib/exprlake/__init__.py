"""A Delta lake of expression studies, and Spark jobs that find what holds across them.

    import exprlake as xl
    lake = xl.Lake("lake")
    lake.ingest(["GSE10072_series_matrix.txt.gz"], samples="samples.tsv")
    result = xl.differential(lake, where="platform = 'GPL96'")

Names load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

from exprlake.errors import InputError
from exprlake.version import __version__

__all__ = ["InputError", "__version__"]


def _public() -> dict[str, Any]:
    analyses = importlib.import_module("exprlake.analyses")
    return {"Lake": importlib.import_module("exprlake.api").Lake, **analyses.jobs(), **analyses.queries()}


def __getattr__(name: str) -> Any:
    public = {} if name.startswith("_") else _public()
    if name not in public:
        raise AttributeError(f"module 'exprlake' has no attribute '{name}'")
    return public[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *_public()])
