from pydantic import Field

from exprlake.analyses import jobs
from exprlake.analyses.inputs import why_stale
from exprlake.api import Lake
from exprlake.cli.command import Command
from exprlake.compendium.studies import all_studies, studies_of
from exprlake.compendium.verification import Damage, find_damage
from exprlake.errors import InputError, counted, few
from exprlake.lake.heads import update_heads
from exprlake.lake.snapshot import Snapshot
from exprlake.settings import Settings


class StatusSettings(Settings):
    history: int = Field(10, ge=0)
    """How many of the latest runs to list."""


def _run(settings: StatusSettings, lake: Lake) -> None:
    snapshot = lake.snapshot()
    update_heads(snapshot)
    damage = find_damage(snapshot, thorough=False)
    print(f"{lake.storage.uri}: lake format {snapshot.format}, {counted(snapshot.number, 'run')}")
    sections = {
        "Matrices": _matrices(snapshot),
        "Analyses": _analyses(snapshot, damage),
        "Damage": [[str(each)] for each in damage],
        "History (UTC)": _history(snapshot, settings.history),
    }
    for title, rows in sections.items():
        if rows:
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            print(f"\n{title}", *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), sep="\n")
    # As `counts.needs_source`, which would import pandas.
    if outdated := [
        study.study for study in studies_of(snapshot).values() if study.scale == "counts" and not study.unit
    ]:
        print(f"\nVersion 0.2.0 did not keep the counts of {few(outdated, 10)}. Ingest their files again.")
    if damage:
        raise InputError(f"{lake.storage.uri} is damaged. exprlake verify checks all of it.")


def _matrices(snapshot: Snapshot) -> list[list[str]]:
    sizes: dict[str, list[int]] = {}
    for study in all_studies(snapshot):
        sizes.setdefault(study.matrix, []).append(len(study.samples))
    return [[name, counted(len(own), "study", "studies"), counted(sum(own), "sample")] for name, own in sizes.items()]


def _analyses(snapshot: Snapshot, damage: list[Damage]) -> list[list[str]]:
    damaged = {each.name for each in damage if each.kind == "result"}
    rows = []
    for (name, analysis), run in snapshot.analyses.items():
        job = jobs()[name]
        reasons = why_stale(job, snapshot, job.settings.model_construct(**run.settings))
        state = f"stale: {'; '.join(reasons)}" if reasons else "up to date"
        if f"{name} '{analysis}'" in damaged:
            state = "damaged"
        elif lost := [each.name for each in damage if each.kind == "study" and f"values:{each.name}" in run.inputs]:
            state = f"rests on damaged studies: {few(lost)}"
        rows.append([name, analysis, f"run {run.run}", state])
    return rows


def _history(snapshot: Snapshot, count: int) -> list[list[str]]:
    rows = []
    for run in snapshot.runs[::-1][:count]:
        finding = run.summary[0] if run.summary else ""
        if run.run < snapshot.oldest_readable:
            finding = f"(vacuumed) {finding}"
        seconds = (run.finished - run.started).total_seconds()
        command = f"{run.job} {run.analysis}".strip()
        rows.append([str(run.run), f"{run.finished:%Y-%m-%d %H:%M}", command, f"{seconds:.0f} s", finding[:100]])
    return rows


COMMAND = Command("status", "Show what a lake holds, what is stale, and its history.", StatusSettings, _run, order=220)
