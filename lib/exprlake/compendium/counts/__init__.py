"""Studies of read counts, which are stored as TMM-normalised log-CPM and can be turned back into counts."""

from exprlake.compendium.counts.libraries import (
    Libraries,
    count_reader,
    libraries_of,
    needs_source,
    normalise_counts,
)

__all__ = ["Libraries", "count_reader", "libraries_of", "needs_source", "normalise_counts"]
