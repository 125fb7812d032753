"""Which of the studies that were read are published and which are refused, and with which labels."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from exprlake.compendium.catalog import new_labels
from exprlake.compendium.ingest.plan import IngestPlan
from exprlake.compendium.ingest.report import IngestReport
from exprlake.compendium.ingest.sample_sheet import NoMatchError, SampleSheet
from exprlake.compendium.ingest.tasks import Attempt
from exprlake.compendium.store import Stored
from exprlake.compendium.studies import Study
from exprlake.compendium.tables import ANNOTATIONS
from exprlake.errors import InputError, few
from exprlake.formats.endpoints import endpoint_code
from exprlake.lake.snapshot import Snapshot

_INCOMPLETE = "-incomplete"


class Verdicts:
    """Sorts the studies that were read into accepted and refused, and finds the labels to publish.

    ``attempts`` has a list for each file, since a file may hold several studies.
    """

    def __init__(self, snapshot: Snapshot, plan: IngestPlan, attempts: list[list[Attempt]], dry_run: bool) -> None:
        self._before = plan.before
        self._dry_run = dry_run
        self.report = IngestReport(problems=dict(plan.problems), notes=list(plan.notes))
        self.accepted: dict[str, Stored] = {}
        for study in plan.unchanged.values():
            self._record(study, "unchanged")
        self._accept([attempt for of_file in attempts for attempt in of_file])
        self.labels = self._new_labels(snapshot, plan)
        """The sheets' labels that the lake does not have yet."""
        for of_file in attempts:
            if any(attempt.name in self.report.problems for attempt in of_file):
                self._mark_incomplete(of_file)

    def _accept(self, attempts: list[Attempt]) -> None:
        reads = Counter(attempt.name for attempt in attempts if attempt.stored and has_new_values(attempt.stored))
        claims = reads + Counter(self.report.studies.keys())
        for attempt in attempts:
            name = attempt.name
            stored = attempt.stored
            if claims[name] > 1:
                self._refuse(name, "Several files give a study of this name; name them apart in a study sheet.")
            elif stored is None:
                self._refuse(name, str(attempt.problem))
            elif has_new_values(stored):
                self._take(attempt, stored, attempt.action or ("replaced" if name in self._before else "added"))
            elif not reads[name] and stored.study != self._before[name]:
                self._take(attempt, stored, "remapped")

    def _new_labels(self, snapshot: Snapshot, plan: IngestPlan) -> pd.DataFrame | None:
        labels = self._match(snapshot, plan.sheet) if plan.sheet else None
        labels = self._with_endpoints(labels, plan.endpoints)
        if labels is None:
            return None
        labels = new_labels(snapshot, labels)
        if not self._dry_run:
            for name in set(labels["study"]) - set(self.accepted):
                self._record(self._before[name], "relabelled")
        return labels if len(labels) else None

    def _match(self, snapshot: Snapshot, sheet: SampleSheet) -> pd.DataFrame | None:
        problems = self.report.problems
        studies = self._before | self.report.studies
        samples_of = {name: study.samples for name, study in studies.items() if name not in problems}
        if not samples_of and not problems:
            raise InputError(f"{sheet.path}: its labels match no sample, as {snapshot.storage.uri} holds no studies.")
        if not samples_of:
            return None
        try:
            matched = sheet.match(samples_of, list(self.report.studies))
        except NoMatchError:
            if not problems:
                raise
            # Its rows may well be for the studies that were refused, and their fault is the one to report.
            if self.report.studies:
                self.report.notes.append(f"The sample sheet has no rows for {few(self.report.studies, 10)}.")
            return None
        self.report.notes += matched.notes
        for name, problem in matched.problems.items():
            self._refuse(name, problem)
        return matched.labels

    def _with_endpoints(self, labels: pd.DataFrame | None, endpoints: dict[str, str]) -> pd.DataFrame | None:
        """Add the study sheet's end points, for the samples to which the sample sheet gives none."""
        rows = []
        for name, study in self.report.studies.items():
            series = name.removesuffix(f"-{study.platform}")  # it may be stored as one study for each platform
            if endpoint := endpoints.get(name) or endpoints.get(series):
                code = endpoint_code(endpoint)
                rows += [(name, sample, "endpoint", code, "sheet") for sample in study.samples]
        if not rows:
            return labels
        of_studies = pd.DataFrame(rows, columns=ANNOTATIONS.schema.names, dtype=object)
        if labels is None:
            return of_studies
        is_endpoint = labels["key"] == "endpoint"
        own = labels[is_endpoint]
        given = own["value"].notna()
        merged = pd.concat([own[given], of_studies, own[~given]]).drop_duplicates(["study", "sample"])
        return pd.concat([labels[~is_endpoint], merged], ignore_index=True)

    def _mark_incomplete(self, of_file: list[Attempt]) -> None:
        """A file that gave only some of its studies must be read again next time."""
        for name in (attempt.name for attempt in of_file if attempt.name in self.accepted):
            stored = self.accepted[name]
            earlier = self._before.get(name)
            stored.study = replace(stored.study, source_fingerprint=stored.study.source_fingerprint + _INCOMPLETE)
            if earlier and earlier == replace(stored.study, labels_fingerprint=earlier.labels_fingerprint):
                del self.accepted[name]
                self._record(earlier, "unchanged")

    def _take(self, attempt: Attempt, stored: Stored, action: str) -> None:
        self.accepted[attempt.name] = stored
        self._record(stored.study, "read" if self._dry_run else action)
        self.report.notes += [f"{attempt.name}: {note}" for note in attempt.notes]

    def _record(self, study: Study, action: str) -> None:
        self.report.studies[study.study] = study
        self.report.actions[study.study] = action

    def _refuse(self, name: str, problem: str) -> None:
        self.report.problems[name] = problem
        for by_study in (self.accepted, self.report.studies, self.report.actions):
            by_study.pop(name, None)


def has_new_values(stored: Stored) -> bool:
    """Whether the study was read from its source, and not just given another gene map."""
    return stored.descriptions is not None
