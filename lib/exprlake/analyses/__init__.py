"""The analyses. Each subpackage is one job, and is found here by the ``JOB`` that it defines."""

import importlib
import pkgutil
from functools import cache

from exprlake.analyses.job import Job, Query


@cache
def jobs() -> dict[str, Job]:
    """Every job, in the order in which a pipeline runs them."""
    packages = (module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    defined = (getattr(importlib.import_module(f"{__name__}.{name}"), "JOB", None) for name in packages)
    return {job.name: job for job in sorted(filter(None, defined), key=lambda job: job.order)}


def queries() -> dict[str, Query]:
    """Every job's queries, by name."""
    return {query.name: query for job in jobs().values() for query in job.queries}
