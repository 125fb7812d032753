"""An analysis's place in the site, and the names of the site's files."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

from exprlake.analyses.inputs import why_stale
from exprlake.analyses.result import Result

_ALL_NAMES = 10**9


@dataclass(frozen=True)
class Entry:
    """A stored analysis, with its title, its files and whether it still holds."""

    result: Result

    @property
    def title(self) -> str:
        if self.result.name == "default":
            return self.result.job.title
        return f"{self.result.job.title}: {self.result.name}"

    @cached_property
    def stem(self) -> str:
        """How the names of its files begin."""
        if self.result.name == "default":
            return self.result.job.name
        return f"{self.result.job.name}.{file_slug(self.result.name)}"

    @cached_property
    def is_drawable(self) -> bool:
        """Whether this version of the job stored it. Another version's tables and facts may be different."""
        return self.result.run.inputs.get("method") == str(self.result.job.version)

    @cached_property
    def staleness(self) -> str:
        """Why the job would run again, or "" if its results hold."""
        result = self.result
        if not self.is_drawable:
            return f"the method has changed since exprlake {result.run.package_version} stored them"
        return "; ".join(why_stale(result.job, result.snapshot, result.settings))

    @cached_property
    def staleness_in_full(self) -> str:
        """As ``staleness``, naming every study."""
        if not (self.is_drawable and self.staleness):
            return self.staleness
        result = self.result
        return "; ".join(why_stale(result.job, result.snapshot, result.settings, max_names=_ALL_NAMES))

    def file(self, key: str = "") -> str:
        """The file of the page with this key; by default, of its first page."""
        return f"{self.stem}_{file_slug(key)}.html" if key else f"{self.stem}.html"

    @property
    def samples_file(self) -> str:
        return f"samples_{self.stem}.html"


def study_file(study: str) -> str:
    """The file of a study's page."""
    return f"study_{file_slug(study)}.html"


def slug(text: str) -> str:
    """Lower-case words joined by hyphens.

    >>> slug("Studies and samples")
    'studies-and-samples'
    """
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]


def file_slug(text: str) -> str:
    """A safe file name. Text that had to change gets a hash, so that two names never share a file."""
    safe = slug(text)
    if safe == text:
        return safe
    return f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
