"""Which state of which lake a report shows, so that ``refresh`` rebuilds it only when that has changed."""

from pathlib import Path

from exprlake.lake.snapshot import Snapshot
from exprlake.version import __version__

STAMP = ".exprlake-run"


def stamp(snapshot: Snapshot) -> str:
    """The release, and the number and time of the lake's last run."""
    return f"{__version__} {snapshot.number} {snapshot.runs[-1].finished.isoformat() if snapshot.runs else ''}"


def is_current(output: str, snapshot: Snapshot) -> bool:
    """Whether the folder has a whole report of just this state of the lake."""
    path = Path(output, STAMP)
    return path.exists() and path.read_text() == stamp(snapshot)
