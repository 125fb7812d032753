"""A pipeline file. All of it is checked before any of it runs."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from exprlake.analyses import jobs
from exprlake.analyses.job import Job
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.annotation.settings import AnnotateSettings
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.errors import InputError, did_you_mean
from exprlake.paths import absolute, folder_of
from exprlake.settings import Settings, read_toml


class _Top(Settings):
    lake: str
    report: str | None = None
    settle_seconds: float = Field(10, ge=0)
    source: list[dict[str, Any]] = []
    annotate: dict[str, Any] | None = None
    analysis: list[dict[str, Any]] = []


@dataclass(frozen=True)
class Pipeline:
    """The checked contents of a pipeline file, with absolute paths and the analyses in running order."""

    lake: str
    report: str | None
    settle_seconds: float
    sources: list[IngestSettings]
    annotate: AnnotateSettings | None
    analyses: list[tuple[Job, AnalysisSettings]]


def read_pipeline(path: str) -> Pipeline:
    """The pipeline in a TOML file, with its analyses in the order in which they must run."""
    document = read_toml(path)
    folder = folder_of(path)
    sources = []
    analyses = {}
    place = ""
    try:
        top = _Top.resolve(document)
        for number, entry in enumerate(top.source, start=1):
            place = f"source {number}: "
            sources.append(IngestSettings.resolve(entry, "ingest", folder))
        place = "annotate: "
        annotate = AnnotateSettings.resolve(top.annotate, "annotate", folder) if top.annotate else None
        for number, entry in enumerate(top.analysis, start=1):
            place = f"analysis {number}: "
            job, settings = _analysis(entry, folder)
            if (job.name, settings.name) in analyses:
                raise InputError(f"{job.name} '{settings.name}' is there twice; give each a name.")
            analyses[job.name, settings.name] = job, settings
    except InputError as error:
        raise InputError(f"{path}: {place}{error}") from None
    ordered = sorted(analyses.values(), key=lambda pair: pair[0].order)
    report = top.report and absolute(top.report, folder)
    return Pipeline(absolute(top.lake, folder), report, top.settle_seconds, sources, annotate, ordered)


def _analysis(entry: dict[str, Any], folder: str) -> tuple[Job, AnalysisSettings]:
    name = str(entry.get("job", ""))
    if name not in jobs():
        raise InputError(f"there is no job '{name}'.{did_you_mean(name, jobs())}")
    settings = {key: value for key, value in entry.items() if key != "job"}
    return jobs()[name], jobs()[name].settings.resolve(settings, name, folder)
