"""The reference: studies' mean profiles, from which gaps, batch effects and tissues are learnt and validated.

Here the axis ``p`` is profiles.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xxhash

from exprlake.analyses.atlas.groups import joined_labels
from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.analyses.context import Context
from exprlake.analyses.label_columns import label_columns
from exprlake.compendium.align import Aligned, StudyView
from exprlake.compendium.reader import Reader
from exprlake.compendium.summaries import SummaryKind
from exprlake.stats.centring import means
from exprlake.stats.correction import Correction
from exprlake.stats.labels import label_text
from exprlake.stats.quantile import normalize_quantiles
from exprlake.stats.tissues import TissueCalls, TissueReference, calibrate

MAX_PROFILES = 400
MAX_PROFILE_SAMPLES = 100
MIN_PREFERRED_SAMPLES = 3
MAX_VALIDATED_STUDIES = 60
MAX_VALIDATED_SAMPLES = 60


class Profile(NamedTuple):
    """The cached summary of one study's samples of one kind."""

    mean_g: np.ndarray
    """On the study's own features."""


PROFILE = SummaryKind("atlas profile", Profile)


@dataclass(frozen=True)
class ReferenceProfiles:
    """The mean of each study's samples of each kind."""

    table: pd.DataFrame
    """A row for each profile, with ``study``, ``kind``, ``tissue`` and ``samples``."""
    profiles_pg: np.ndarray
    """As stored in the lake, with NaN for gaps."""

    @classmethod
    def from_rows(cls, rows: pd.DataFrame) -> Self:
        """From the table ``atlas_profiles``."""
        return cls(rows.drop(columns="means"), np.array(rows["means"].tolist(), np.float32))

    def rows(self) -> pd.DataFrame:
        """As the table ``atlas_profiles``."""
        return self.table.assign(means=list(self.profiles_pg))

    @property
    def tissues(self) -> pd.Index:
        return pd.Index(sorted(self.table["tissue"].dropna().unique()))

    def correction(self, target: np.ndarray, directions: int) -> Correction:
        """For samples that are normalised to ``target``, or as stored if that is empty."""
        profiles_pg = normalize_quantiles(self.profiles_pg, target) if len(target) else self.profiles_pg
        return Correction.fit(profiles_pg, pd.factorize(self.table["kind"])[0], directions)

    def tissue_reference(self) -> TissueReference | None:
        """With tissues numbered as in ``tissues``, and studies by ``study_numbers``. None without two tissues."""
        if len(self.tissues) < 2:
            return None
        known_p = self.table["tissue"].notna().to_numpy()
        known = self.table[known_p]
        return TissueReference(
            self.profiles_pg[known_p],
            self.study_numbers(known["study"]),
            pd.factorize(known["kind"])[0],
            self.tissues.get_indexer(pd.Index(known["tissue"])),
        )

    def study_numbers(self, studies: Any) -> np.ndarray:
        """The number of each named study, by first appearance in ``table``; -1 if it has no profile."""
        return pd.Index(self.table["study"].unique()).get_indexer(pd.Index(studies))


def reference_samples(context: Context[AtlasSettings], aligned: Aligned) -> Aligned:
    """The samples that make the profiles, with the columns ``kind`` and ``tissue``.

    A large compendium has more than is needed. Each kind then gives two studies in turn, the most replicated first.
    """
    samples = aligned.samples
    columns = label_columns(samples, context.settings, "replicates")
    first = context.settings.replicates[0] if context.settings.replicates else None
    labels = samples[["study", "sample"]].assign(kind=None, tissue=None)
    if first in columns:
        known = samples[first].notna()
        labels["tissue"] = samples[first].astype(object).map(label_text, "ignore")
        labels["kind"] = joined_labels(samples, columns).where(known)

    grouped = labels.groupby(["study", "kind"], dropna=False)
    cells = grouped.size().reset_index(name="samples")
    cells["small"] = cells["samples"] < MIN_PREFERRED_SAMPLES
    seed = context.settings.seed
    # A hash draws studies at random, and keeps to its choice as others arrive.
    cells["draw"] = [xxhash.xxh32_intdigest(f"{seed} {study}".encode()) for study in cells["study"].tolist()]
    cells = cells.sort_values(["small", "draw"], kind="stable")
    by_kind = cells.groupby("kind", dropna=False)
    cells["turn"] = by_kind.cumcount() // 2
    cells["studies"] = by_kind["study"].transform("size")
    chosen = cells.sort_values(["turn", "studies", "kind"], ascending=[True, False, True]).index[:MAX_PROFILES]

    rows = np.flatnonzero(grouped.ngroup().isin(chosen) & (grouped.cumcount() < MAX_PROFILE_SAMPLES))
    return replace(aligned, samples=labels.iloc[rows].reset_index(drop=True), reader=aligned.reader.of_samples(rows))


def build_reference(context: Context[AtlasSettings], chosen: Aligned) -> ReferenceProfiles:
    """The profiles of the result of ``reference_samples``, from the cache where they are there."""
    views = chosen.views("kind")
    profiles = context.cache.summarise(PROFILE, _profile, views, "Averaging studies").load()
    profiles_pg = np.array([view.on_common_features(own.mean_g) for view, own in zip(views, profiles, strict=True)])
    table = chosen.samples.iloc[[view.rows[0] for view in views]][["study", "kind", "tissue"]]
    table = table.assign(samples=[len(view.rows) for view in views])
    measured_p = ~np.isnan(profiles_pg).all(axis=1)
    return ReferenceProfiles(table[measured_p].reset_index(drop=True), profiles_pg[measured_p])


def _profile(view: StudyView, _: None) -> Profile:
    return Profile(means(view.reader.read()).astype(np.float32))


def call_tissues(
    reference: TissueReference, values_sg: np.ndarray, study_s: np.ndarray, without_study: int = -1
) -> TissueCalls:
    """Call the tissue of each study's samples, on the features that the study has.

    Parameters
    ----------
    values_sg
        Samples by the reference's features, with NaN for gaps.
    study_s
        Each sample's study. A study's rows are adjacent.
    without_study
        The number of a study whose profiles are left out of the reference, or -1.
    """
    models = {}
    calls = []
    for study_sg in np.split(values_sg, np.flatnonzero(study_s[1:] != study_s[:-1]) + 1):
        measured_g = ~np.isnan(study_sg).all(axis=0)
        if not measured_g.any():
            measured_g = ~measured_g
        features = measured_g.tobytes()
        if features not in models:
            # Only the latest model is kept, to bound the memory.
            models = {features: reference.model(measured_g, without_study)}
        calls.append(models[features].call(study_sg.compress(measured_g, axis=1)))
    return joined_calls(calls)


def joined_calls(parts: list[TissueCalls]) -> TissueCalls:
    """The calls of several sets of samples, one after another."""
    return TissueCalls(*map(np.concatenate, zip(*parts, strict=True)))


class Validation(NamedTuple):
    """How well tissues are called in studies that are left out."""

    rows: pd.DataFrame
    """The table ``atlas_validation``."""
    facts: dict[str, Any]


def validate(context: Context[AtlasSettings], chosen: Aligned, reference: ReferenceProfiles) -> Validation:
    """Call the tissues of each study from the profiles of all the others, and calibrate confidence on the outcome."""
    profiles = reference.table.dropna(subset="tissue")
    studies_t = profiles.groupby("tissue")["study"].nunique()
    model = reference.tissue_reference() if (studies_t > 1).any() else None
    if model is None:
        return Validation(pd.DataFrame(), {})

    held_out = {}
    for study, own in chosen.samples.dropna(subset="tissue").groupby("study"):
        others = profiles.loc[profiles["study"] != study, "tissue"]
        if others.nunique() >= 2:
            held_out[study] = own.index[_evenly(len(own), MAX_VALIDATED_SAMPLES)].to_numpy()
    studies = [list(held_out)[place] for place in _evenly(len(held_out), MAX_VALIDATED_STUDIES)]
    numbers = reference.study_numbers(studies)
    tasks = [(number, chosen.reader.of_samples(held_out[name])) for number, name in zip(numbers, studies, strict=True)]
    if not tasks:
        return Validation(pd.DataFrame(), {})
    size = 2 * reference.profiles_pg.size * len(tasks)
    calls = joined_calls(context.map(partial(_call_held_out, model), tasks, "Leaving out each study", size))

    samples = chosen.samples.loc[np.concatenate([held_out[study] for study in studies])]
    samples = samples.assign(predicted=reference.tissues[calls.tissue], far=calls.far)
    samples["right"] = samples["predicted"] == samples["tissue"]
    samples["replicated"] = samples["tissue"].map(studies_t) > 1
    weight_s = 1 / samples.groupby("study")["study"].transform("size").to_numpy()
    rows = samples.groupby(["study", "tissue", "replicated"], as_index=False).agg(
        samples=("right", "size"),
        accuracy=("right", "mean"),
        far=("far", "mean"),
        most_called=("predicted", lambda names: names.mode()[0]),
    )
    by_study = samples.groupby(["replicated", "study"])[["right", "far"]].mean().reset_index()
    replicated = by_study[by_study["replicated"]]
    lone = by_study[~by_study["replicated"]]
    if replicated.empty:
        return Validation(rows, {})
    facts = {
        "accuracy": float(replicated["right"].mean()),
        "validated_studies": len(replicated),
        "validated_tissues": int(samples.loc[samples["replicated"], "tissue"].nunique()),
        "far_if_known": float(replicated["far"].mean()),
        "lone_studies": len(lone),
        "lone_studies_far": int((lone["far"] > 0.5).sum()),
        "calibration": calibrate(calls, samples["right"].to_numpy(float), weight_s).tolist(),
    }
    return Validation(rows, facts)


def _evenly(count: int, limit: int) -> np.ndarray:
    """Up to ``limit`` places, spread over ``count``."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def _call_held_out(reference: TissueReference, task: tuple[int, Reader]) -> TissueCalls:
    study, reader = task
    values_sg = reader.read()
    return call_tissues(reference, values_sg, np.zeros(len(values_sg)), study)
