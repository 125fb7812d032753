"""Fingerprints of what an analysis reads. Equal fingerprints mean that its stored results still hold."""

from functools import lru_cache

from exprlake.analyses.job import Job
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.conditions import filter_rows, sample_labels
from exprlake.compendium.studies import fingerprint, studies_of
from exprlake.compendium.tables import GENES, SAMPLES, STUDIES
from exprlake.errors import InputError, counted, few
from exprlake.lake.snapshot import Snapshot
from exprlake.paths import base_name, file_fingerprint

_of_pair = lru_cache(maxsize=2**16)(fingerprint)  # `status` asks for the same ones for every analysis
_OF_STUDIES = {"values": "new values in", "labels": "new labels in", "annotation": "a new gene map in"}
_OF_THE_RUN = {"method": "the method changed", "settings": "the settings changed", "genes": "the gene table changed"}


def input_fingerprints(job: Job, snapshot: Snapshot, settings: AnalysisSettings) -> dict[str, str]:
    return _other_fingerprints(job, snapshot, settings) | _study_fingerprints(snapshot, settings)


def _study_fingerprints(snapshot: Snapshot, settings: AnalysisSettings) -> dict[str, str]:
    inputs, studies = {}, studies_of(snapshot, settings.matrix)
    for where in settings.selections():
        labels = sample_labels(snapshot, settings.discovered) if where else None
        selected = set(filter_rows(labels, where)["study"].to_pylist()) if labels else studies
        for name, study in studies.items():
            if name in selected:
                inputs[f"values:{name}"] = _of_pair(study.values_fingerprint, study.scale)
                inputs[f"labels:{name}"] = _of_pair(study.labels_fingerprint, study.platform)
                inputs[f"annotation:{name}"] = study.gene_map
    return inputs


def _other_fingerprints(job: Job, snapshot: Snapshot, settings: AnalysisSettings) -> dict[str, str]:
    inputs = {"method": str(job.version), "settings": fingerprint(settings.model_dump())}
    inputs |= {f"file:{path}": file_fingerprint(path) for path in settings.input_files()}
    inputs["genes"] = fingerprint([file.name for file in snapshot.files(GENES.name)])
    discovered = [("discover", settings.discovered)] if settings.discovered else []
    for key in [*settings.upstream(), *discovered]:
        inputs[f"result:{'/'.join(key)}"] = str(snapshot.analyses[key].run) if key in snapshot.analyses else ""
    return inputs


def why_stale(job: Job, snapshot: Snapshot, settings: AnalysisSettings) -> list[str]:
    """Why the job would run with these settings. Empty if its stored results hold."""
    last = snapshot.analyses.get((job.name, settings.name))
    if last is None:
        return ["it has never run"]
    try:
        now = _other_fingerprints(job, snapshot, settings)
        relabelled = any(
            {STUDIES.name, SAMPLES.name} & set(run.files) for run in snapshot.runs[last.facts["read_at_run"] :]
        )
        if relabelled or now["settings"] != last.inputs["settings"]:
            now |= _study_fingerprints(snapshot, settings)
        else:
            now |= {key: value for key, value in last.inputs.items() if key.partition(":")[0] in _OF_STUDIES}
    except InputError as error:
        return [str(error).rstrip(".")]
    return _differences(dict(last.inputs), now)


def _differences(then: dict[str, str], now: dict[str, str]) -> list[str]:
    def names(kind: str, keys: set[str]) -> list[str]:
        return sorted(key.partition(":")[2] for key in keys if key.startswith(f"{kind}:"))

    changed = {key for key in then.keys() & now.keys() if then[key] != now[key]}
    if "method" in changed:
        changed.discard("settings")  # a new method may bring new settings
    reasons = [reason for key, reason in _OF_THE_RUN.items() if key in changed]
    for word, keys in (("added", now.keys() - then.keys()), ("gone", then.keys() - now.keys())):
        if studies := names("values", keys):
            reasons.append(f"{counted(len(studies), 'study', 'studies')} {word} ({few(studies)})")
    reasons += [f"{text} {few(studies)}" for kind, text in _OF_STUDIES.items() if (studies := names(kind, changed))]
    reasons += [f"{base_name(path)} changed" for path in names("file", changed)]
    reasons += [f"{analysis} ran again" for analysis in names("result", changed)]
    return reasons or (["its inputs changed"] if then != now else [])
