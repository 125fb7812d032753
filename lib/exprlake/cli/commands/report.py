"""``exprlake report``: write the static site."""

from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.settings import Settings


class ReportSettings(Settings):
    output: str = "report"
    """The site's folder. An earlier report there is replaced, and other files are left alone."""
    run: int | None = None
    """Show the lake as it was just after this run."""


def _run(settings: ReportSettings, lake: Lake) -> None:
    print(f"Open {lake.report(settings.output, run=settings.run)}")


COMMAND = Command(
    "report", "Write a site that shows the lake and its results, offline.", ReportSettings, _run, order=200
)
