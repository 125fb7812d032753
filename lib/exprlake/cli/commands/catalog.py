from pydantic import Field

from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.settings import Settings


class CatalogSettings(Settings):
    database: str = Field("exprlake", pattern=r"^\w+(\.\w+)?$")
    """Where the tables go: `schema` or `catalog.schema`."""


def _run(settings: CatalogSettings, lake: Lake) -> None:
    database = ".".join(f"`{part}`" for part in settings.database.split("."))
    print(f"CREATE SCHEMA IF NOT EXISTS {database};")
    for table in lake.snapshot().tables:
        location = lake.storage.url(table).replace("\\", "\\\\").replace("'", "\\'")
        print(f"CREATE TABLE IF NOT EXISTS {database}.`{table}` USING DELTA LOCATION '{location}';")


COMMAND = Command(
    "catalog", "Print the SQL that registers a lake's tables in a catalogue.", CatalogSettings, _run, order=250
)
