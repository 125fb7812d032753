from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.errors import InputError
from exprlake.settings import Settings


class VerifySettings(Settings):
    repair: bool = False
    """First mend what needs no source file: the history, the tables' Delta logs, the small tables and the caches."""


def _run(settings: VerifySettings, lake: Lake) -> None:
    verification = lake.verify(repair=settings.repair)
    print(verification, flush=True)
    if not verification:
        raise InputError(f"{lake.storage.uri} is damaged.")


COMMAND = Command(
    "verify", "Check every stored byte, and name each damaged study or result.", VerifySettings, _run, order=235
)
