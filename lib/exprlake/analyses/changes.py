"""What an analysis gained and lost from one run to the next."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from exprlake.analyses.job import Finding, Job
from exprlake.errors import counted, few
from exprlake.lake.runs import Changes
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage

SAME_GROUP = 0.5
"""Numbers of modules mean nothing across runs, so two are the same if this share of their union is in both."""
NAMING_MEMBERS = 3

Members = dict[str, list[str]]
"""Each finding's key, and its members, best first. A finding that is one row is its own only member."""


def what_changed(job: Job, name: str, before: Snapshot, written: Changes) -> tuple[pd.DataFrame, list[str]]:
    """Compare the files that a run has ``written`` with the analysis's last run.

    Returns the rows of ``<job>_changes``, and a sentence for each kind of finding. There are none after a first
    run, or after one by another version of the method, whose findings may not be comparable.
    """
    last = before.analyses.get((job.name, name))
    if last is None or last.inputs["method"] != str(job.version):
        return pd.DataFrame(), []
    rows = []
    sentences = []
    for finding in job.findings:
        old = _members(finding, before.storage, before.files(finding.table.name, name))
        new = _members(finding, before.storage, written[finding.table.name][name])
        parts = []
        for change, own, others in (("gained", new, old), ("lost", old, new)):
            keys = _unmatched(own, others)
            names = [_named(own[key]) for key in keys]
            parts.append(f"{len(keys):,} {change} ({few(names, 3 if finding.group else 5)})" if keys else f"0 {change}")
            rows += [(finding.noun, change, key, ", ".join(own[key]) if finding.group else None) for key in keys]
        sentences.append(f"{finding.noun.capitalize()}: {', '.join(parts)}, {len(new):,} now.")
    return pd.DataFrame(rows, columns=["finding", "change", "name", "members"]), sentences


def _members(finding: Finding, storage: Storage, files: Sequence[DataFile]) -> Members:
    if not files:
        return {}
    columns = dict.fromkeys(column for column in (*finding.keys, finding.only, finding.group) if column)
    rows = storage.read(files, list(columns)).to_pandas()
    if finding.only:
        rows = rows[rows[finding.only].notna() & rows[finding.only].astype(bool)]
    items = ["/".join(map(str, row)) for row in rows[list(finding.keys)].itertuples(index=False)]
    members: dict[str, dict[str, None]] = {}
    for key, item in zip(rows[finding.group] if finding.group else items, items, strict=True):
        members.setdefault(str(key), {})[item] = None
    return {key: list(own) for key, own in members.items()}


def _unmatched(groups: Members, others: Members) -> list[str]:
    """The keys of the ``groups`` whose Jaccard index with each of the ``others`` is under ``SAME_GROUP``."""
    holders: dict[str, list[str]] = {}
    for key, items in others.items():
        for item in items:
            holders.setdefault(item, []).append(key)

    def has_match(items: list[str]) -> bool:
        shared = Counter(key for item in items for key in holders.get(item, ()))
        return any(count >= SAME_GROUP * (len(items) + len(others[key]) - count) for key, count in shared.items())

    return [key for key, items in groups.items() if not has_match(items)]


def _named(members: list[str]) -> str:
    """A group goes by its leading members, since its number means nothing to a reader."""
    leading = "+".join(members[:NAMING_MEMBERS])
    return leading if len(members) <= NAMING_MEMBERS else f"{leading} of {counted(len(members), 'member')}"
