from pydantic import Field

from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.settings import Settings


class RemoveSettings(Settings):
    studies: list[str] = Field(min_length=1)
    """The studies to remove from every matrix."""


def _run(settings: RemoveSettings, lake: Lake) -> None:
    from exprlake.compendium.removal import remove_studies

    run = remove_studies(lake, settings.studies)
    print(f"{run.summary[0]} The lake as of run {run.run - 1} still has the data, until a vacuum.")
    print("A refresh will not bring a removed study back; exprlake ingest will.")


COMMAND = Command("remove", "Take studies out of a lake.", RemoveSettings, _run, positional={"studies": "*"}, order=230)
