"""Taking studies out of the lake. Earlier runs still show them, until ``vacuum``."""

from collections.abc import Sequence

from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.handle import Handle
from exprlake.compendium.studies import all_studies, studies_of
from exprlake.errors import InputError, did_you_mean, few
from exprlake.lake.runs import Changes, Run
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.transaction import transaction

_JOB = "remove"


def remove_studies(lake: Handle, names: Sequence[str]) -> Run:
    """Remove them from every matrix, with their labels and whatever else is stored by study."""
    snapshot = lake.snapshot()
    stored = {study.study: "" for study in all_studies(snapshot)}
    for name in names:
        if name not in stored:
            raise InputError(f"{lake.storage.uri} has no study '{name}'.{did_you_mean(name, stored)}")
    stored |= {name: study.source_fingerprint for name, study in studies_of(snapshot).items()}
    sources = {name: stored[name] for name in names}

    def changes(latest: Snapshot) -> Changes:
        removed = [study for study in all_studies(latest) if study.study in sources]
        slots = {study.slot for study in removed}
        emptied: Changes = {table: {slot: [] for slot in slots & own.keys()} for table, own in latest.slots.items()}
        catalog = catalog_changes(latest, opened.writer, removed=removed)
        return {table: own for table, own in emptied.items() if own} | catalog

    with transaction(lake.storage) as opened:
        summary = [f"Removed {few(names, 10)}."]
        run = Run(_JOB, settings={"studies": list(names)}, summary=summary, facts={"sources": sources})
        return opened.publish(run, changes).runs[-1]


def tombstones(snapshot: Snapshot) -> dict[str, str]:
    """The studies that were removed and not ingested since, each with the fingerprint that its source had.

    ``refresh`` leaves them out. The fingerprint is "" where the removal did not record it.
    """
    removed: dict[str, str] = {}
    for run in snapshot.runs:
        if run.job == _JOB:
            removed |= dict.fromkeys(run.settings["studies"], "") | run.facts.get("sources", {})
    present = studies_of(snapshot) if removed else {}
    return {name: source for name, source in removed.items() if name not in present}
