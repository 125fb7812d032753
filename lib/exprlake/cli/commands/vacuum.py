from pydantic import Field

from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.settings import Settings


class VacuumSettings(Settings):
    keep_days: float = Field(7, ge=0)
    """Keep every state that the lake has been in during this many days, and what killed runs wrote in them."""
    keep_runs: int = Field(1, ge=1)
    """Also keep the states after this many of the latest runs."""
    dry_run: bool = False
    """Say how much would go, and remove nothing."""


def _run(settings: VacuumSettings, lake: Lake) -> None:
    from exprlake.lake.vacuum import vacuum

    removed = vacuum(lake.snapshot().storage, settings.keep_days, settings.keep_runs, settings.dry_run)
    print(f"{'Would remove' if settings.dry_run else 'Removed'} {removed}.")


COMMAND = Command("vacuum", "Remove files that no kept run and no running job needs.", VacuumSettings, _run, order=240)
