"""Finding the probe-to-gene table that fits a matrix."""

from functools import lru_cache
from typing import NamedTuple

from exprlake.compendium.genes import unversioned
from exprlake.compendium.lists import CHIPS_REMEMBERED
from exprlake.errors import InputError
from exprlake.formats.detect import name_of
from exprlake.formats.platforms import read_platform
from exprlake.paths import base_name, files_in

MATCHING_SHARE = 0.5
MATCHING_SHARE_OF_NUMBERS = 0.9
"""Unrelated tables with numeric ids overlap by chance."""


class _ProbeTable(NamedTuple):
    genes: dict[str, str]
    """By probe, and also by its name in lower case, since a series may spell its platform's probes in another."""
    probes: int
    of_symbols: bool
    """Whether it mostly maps symbols to themselves, and so only corrects names: rows that it lacks keep theirs."""

    def count_listed(self, rows: set[str]) -> int:
        unlisted = rows - self.genes.keys()
        return len(rows) - sum(self.of_symbols or row.lower() not in self.genes for row in unlisted)


@lru_cache(maxsize=64)
def _table(path: str, fingerprint: str) -> _ProbeTable | InputError:
    try:
        genes = {unversioned(probe): gene for probe, gene in read_platform(path).items()}
    except InputError as error:
        return error
    of_symbols = 2 * sum(probe == gene for probe, gene in genes.items()) > len(genes)
    # The case of a symbol tells its species, so symbols must match exactly.
    folded = {} if of_symbols else {probe.lower(): gene for probe, gene in genes.items()}
    return _ProbeTable(folded | genes, len(genes), of_symbols)


@lru_cache(CHIPS_REMEMBERED)
def match_probes(
    features: tuple[str, ...], platforms: str, fingerprint: str, platform: str | None
) -> tuple[list[str], str] | None:
    """Each feature's gene and the name of the table that gave it, or None if no table fits.

    A table named after the platform is tried first; otherwise the one that lists most of the rows wins.
    """
    paths = files_in(platforms)
    probes = list(map(unversioned, features))
    rows = set(probes)
    named = [path for path in paths if platform and name_of(path).lower() == platform.lower()]
    numeric = sum(map(str.isdigit, rows)) > 0.9 * len(rows)
    for candidates in filter(None, (named, paths)):
        tables = _readable(candidates, fingerprint)
        listed = {path: table.count_listed(rows) for path, table in tables.items()}
        best = max(tables, key=lambda path: (listed[path], -tables[path].probes))
        genes, size, of_symbols = tables[best]
        guessed = numeric and candidates is not named and len(paths) > 1
        enough = MATCHING_SHARE_OF_NUMBERS * len(rows) if guessed else MATCHING_SHARE * min(len(rows), size)
        if listed[best] >= max(enough, 1):
            if of_symbols:
                stated = list(map(genes.get, probes, features))
            else:
                stated = [genes[probe] if probe in genes else genes.get(probe.lower(), "") for probe in probes]
            return stated, base_name(best)
    return None


def _readable(paths: list[str], fingerprint: str) -> dict[str, _ProbeTable]:
    """A folder may hold other files too, but it must hold some table."""
    loaded = {path: _table(path, fingerprint) for path in paths}
    if tables := {path: table for path, table in loaded.items() if isinstance(table, _ProbeTable)}:
        return tables
    raise next(error for error in loaded.values() if isinstance(error, InputError))
