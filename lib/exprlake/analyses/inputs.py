"""Fingerprints of what an analysis reads. Equal fingerprints mean that its stored results still hold."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from exprlake.analyses.job import Job
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.conditions import filter_rows, sample_labels
from exprlake.compendium.studies import fingerprint, studies_of
from exprlake.compendium.tables import GENES, SAMPLES, STUDIES
from exprlake.errors import InputError, counted, few
from exprlake.lake.runs import Run
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name, file_fingerprint

S = TypeVar("S", bound=AnalysisSettings)
_of_pair = lru_cache(maxsize=2**16)(fingerprint)  # `status` asks for the same ones for every analysis
_OF_STUDIES = {"values": "new values in", "labels": "new labels in", "annotation": "a new gene map in"}
_OF_THE_RUN = {"method": "the method changed", "settings": "the settings changed", "genes": "the gene table changed"}


def input_fingerprints(job: Job, snapshot: Snapshot, settings: AnalysisSettings) -> dict[str, str]:
    """A hash of each thing that a run would read, under a key such as ``values:GSE1`` or ``settings``."""
    return _other_fingerprints(job, snapshot, settings) | _study_fingerprints(snapshot, settings)


def _study_fingerprints(snapshot: Snapshot, settings: AnalysisSettings) -> dict[str, str]:
    studies = studies_of(snapshot, settings.matrix)
    selected: set[str] = set()
    for where in settings.selections():
        if where:
            samples = filter_rows(sample_labels(snapshot, settings.discovered), where)
            selected.update(samples["study"].unique().to_pylist())
        else:
            selected.update(studies)

    inputs = {}
    for name, study in studies.items():
        if name in selected:
            inputs[f"values:{name}"] = _of_pair(study.values_fingerprint, study.scale)
            inputs[f"labels:{name}"] = _of_pair(study.labels_fingerprint, study.platform)
            inputs[f"annotation:{name}"] = study.gene_map
    return inputs


def _other_fingerprints(job: Job, snapshot: Snapshot, settings: AnalysisSettings) -> dict[str, str]:
    """A file counts by its name and content and not by its folder, so a project can move."""
    inputs = {
        "method": str(job.version),
        "settings": fingerprint(_with_paths(settings, base_name).model_dump()),
        "genes": fingerprint([file.name for file in snapshot.files(GENES.name)]),
    }
    for number, path in enumerate(settings.input_files()):
        inputs[f"file:{number}/{base_name(path)}"] = file_fingerprint(path)
    discovered = [("discover", settings.discovered)] if settings.discovered else []
    for key in [*settings.upstream(), *discovered]:
        inputs[f"result:{'/'.join(key)}"] = str(snapshot.analyses[key].run) if key in snapshot.analyses else ""
    return inputs


def following_the_lake(settings: S, run: Run, snapshot: Snapshot) -> S:
    """A stored run's settings, with the new paths of any files that have since moved together with the lake."""
    then = run.facts.get("lake", snapshot.storage.uri)
    if then == snapshot.storage.uri or "://" in then + snapshot.storage.uri:
        return settings

    def moved(path: str) -> str:
        beside = os.path.normpath(Path(snapshot.storage.uri, os.path.relpath(path, then)))
        return beside if not Path(path).exists() and Path(beside).exists() else path

    return _with_paths(settings, moved)


def _with_paths(settings: S, change: Callable[[str], str]) -> S:
    changed: dict[str, str | list[str]] = {}
    for name in settings.file_fields():
        if value := getattr(settings, name):
            changed[name] = change(value) if isinstance(value, str) else [change(path) for path in value]
    return settings.model_copy(update=changed)


def why_stale(job: Job, snapshot: Snapshot, settings: AnalysisSettings, max_names: int = 5) -> list[str]:
    """Why the job would run with these settings, naming up to ``max_names`` studies. Empty if its results hold."""
    last = snapshot.analyses.get((job.name, settings.name))
    if last is None:
        return ["it has never run"]
    if last.inputs["method"] != str(job.version):
        return [_OF_THE_RUN["method"]]  # which may have other settings and inputs too
    try:
        now = _other_fingerprints(job, snapshot, following_the_lake(settings, last, snapshot))
        later_runs = snapshot.runs[last.facts["read_at_run"] :]
        # Selecting studies is the slow part, so their fingerprints are reused unless they could have changed.
        catalog_changed = any({STUDIES.name, SAMPLES.name} & set(run.files) for run in later_runs)
        if catalog_changed or now["settings"] != last.inputs["settings"]:
            now |= _study_fingerprints(snapshot, settings)
        else:
            now |= {key: value for key, value in last.inputs.items() if key.partition(":")[0] in _OF_STUDIES}
    except InputError as error:
        return [str(error).rstrip(".")]
    return _differences(dict(last.inputs), now, max_names)


def _differences(then: Mapping[str, str], now: Mapping[str, str], max_names: int) -> list[str]:
    """What differs between two sets of fingerprints, as a phrase for each kind of change."""

    def names(kind: str, keys: set[str]) -> list[str]:
        return sorted(key.partition(":")[2] for key in keys if key.startswith(f"{kind}:"))

    changed = {key for key in then.keys() & now.keys() if then[key] != now[key]}
    reasons = [reason for key, reason in _OF_THE_RUN.items() if key in changed]
    for word, keys in (("added", now.keys() - then.keys()), ("gone", then.keys() - now.keys())):
        if studies := names("values", keys):
            reasons.append(f"{counted(len(studies), 'study', 'studies')} {word} ({few(studies, max_names)})")
    for kind, text in _OF_STUDIES.items():
        if studies := names(kind, changed):
            reasons.append(f"{text} {few(studies, max_names)}")
    reasons += [f"{base_name(path)} changed" for path in names("file", changed)]
    reasons += [f"{analysis} ran again" for analysis in names("result", changed)]
    if not reasons and then != now:
        return ["its inputs changed"]
    return reasons
