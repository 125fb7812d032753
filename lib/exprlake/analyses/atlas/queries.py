"""New samples on a stored atlas, with no refit."""

import tempfile
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from exprlake.analyses.atlas import JOB
from exprlake.analyses.atlas.groups import among
from exprlake.analyses.atlas.passes import UNFIT_SCALES, Preparation, Tile, tiles_of
from exprlake.analyses.atlas.reference import ReferenceProfiles, call_tissues, joined_calls
from exprlake.analyses.atlas.settings import ProjectSettings
from exprlake.analyses.atlas.stored import by_component, scores_of
from exprlake.analyses.result import Result
from exprlake.compendium.align import align, stored_union
from exprlake.compendium.genes import gene_names
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.run import ingest
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.compendium.reader import Reader
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import GENES, INGESTED
from exprlake.errors import InputError, counted, few
from exprlake.lake.snapshot import Snapshot
from exprlake.progress import log
from exprlake.stats.centring import subtract
from exprlake.stats.tissues import TissueCalls, TissueReference

MIN_GROUP = 5
MIN_MEASURED_SHARE = 0.5
MIN_MEASURED_FEATURES = 500
"""Where gaps are predicted, so many features will do in place of that share."""


class Placed(NamedTuple):
    """Where a tile of samples falls in the atlas."""

    measured_s: np.ndarray
    """How many of the atlas's features each sample has."""
    scores_sk: np.ndarray
    nearest: np.ndarray
    """Samples by ranks: the numbers of the nearest groups."""
    distances: np.ndarray
    calls: TissueCalls | None


@dataclass(frozen=True)
class Projector:
    """The task that places a tile of samples."""

    preparation: Preparation
    tissues: TissueReference | None
    means_g: np.ndarray
    loadings_gk: np.ndarray
    centroids: np.ndarray
    """Groups by components."""
    nearest: int

    def __call__(self, tile: Tile) -> Placed:
        values_sg = tile.reader.read()
        measured_s = np.count_nonzero(~np.isnan(values_sg), axis=1)
        calls = call_tissues(self.tissues, values_sg, tile.study_s) if self.tissues else None
        self.preparation.apply(values_sg, tile.study_s)
        missing_sg = np.isnan(values_sg)
        subtract(values_sg, self.means_g)
        scores_sk = (values_sg @ self.loadings_gk.astype(np.float32)).astype(float)

        distances = cdist(scores_sk, self.centroids)
        for s in np.flatnonzero(missing_sg.any(axis=1)):
            # Gaps that take the mean pull a sample towards the middle, so groups are given the same gaps.
            lost_gk = self.loadings_gk[missing_sg[s]]
            distances[s] = cdist(scores_sk[[s]], self.centroids - self.centroids @ (lost_gk.T @ lost_gk))[0]
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.nearest]
        return Placed(measured_s, scores_sk, nearest, np.take_along_axis(distances, nearest, axis=1), calls)


def project(lake: Handle, settings: ProjectSettings) -> pd.DataFrame:
    """A row per sample: its tissue, its nearest groups, its scores, and the share of the atlas's features it has."""
    atlas = Result(JOB, lake, lake.snapshot(), settings.name)
    if settings.files:
        if atlas.settings.matrix != INGESTED:
            raise InputError(f"Atlas '{atlas.name}' is of matrix '{atlas.settings.matrix}', which files are not on.")
        with tempfile.TemporaryDirectory(prefix="exprlake-") as folder:
            visitors = Handle(folder, master="none")
            given = {name: getattr(settings, name) for name in ("files", "platforms", "genes", "scale")}
            ingest(visitors, IngestSettings(**given))
            return _place(atlas, visitors, select_samples(visitors.snapshot(), settings.where), settings.nearest)
    samples = select_samples(atlas.snapshot, settings.where, atlas.settings.matrix, atlas.settings.discovered)
    if not settings.where:
        samples = samples[~among(samples, atlas.frame("samples"))]
        if samples.empty:
            raise InputError(f"Every sample is in atlas '{atlas.name}' already. Give --where, or files.")
    return _place(atlas, lake, samples, settings.nearest)


def _place(atlas: Result, lake: Handle, samples: pd.DataFrame, nearest: int) -> pd.DataFrame:
    snapshot = lake.snapshot()
    studies = studies_of(snapshot, atlas.settings.matrix)
    unfit = samples["study"].isin([name for name, study in studies.items() if study.scale in UNFIT_SCALES])
    samples = _without(samples, unfit, "on a scale of ratios or z-scores")
    features = atlas.frame("features")
    samples, reader = _on_features(atlas, snapshot, samples, features["feature"].to_list())

    profiles = atlas.frame("profiles")
    reference = ReferenceProfiles.from_rows(profiles) if len(profiles) else None
    target = atlas.frame("target")["value"].to_numpy()
    correction = None
    if reference and atlas.facts["imputed"]:
        correction = reference.correction(target, atlas.settings.directions)
    centroids = _centroids(atlas)
    projector = Projector(
        Preparation(target, correction),
        reference.tissue_reference() if reference else None,
        features["mean"].to_numpy(copy=True),
        by_component(atlas.frame("loadings"), "loading").to_numpy(),
        centroids.to_numpy(),
        nearest,
    )
    tiles = tiles_of(reader, pd.factorize(samples["study"])[0])
    parts = lake.executors.map(projector, tiles, "Projecting", [4 * tile.size for tile in tiles])

    columns: dict[str, Any] = {}
    if reference and projector.tissues:
        calls = joined_calls([part.calls for part in parts if part.calls])
        columns |= _tissue_columns(calls, reference.tissues, atlas.facts.get("calibration"))
    groups = np.vstack([part.nearest for part in parts])
    distances = np.vstack([part.distances for part in parts])
    for rank in range(groups.shape[1]):
        columns[f"group_{rank + 1}"] = centroids.index[groups[:, rank]]
        columns[f"distance_{rank + 1}"] = distances[:, rank]
    scores_sk = np.vstack([part.scores_sk for part in parts])
    columns |= {f"pc{number}": scores for number, scores in enumerate(scores_sk.T, 1)}
    measured_s = np.concatenate([part.measured_s for part in parts])
    placed = samples[["study", "sample"]].join(pd.DataFrame(columns | {"measured": measured_s / len(features)}))

    needed = int(np.ceil(MIN_MEASURED_SHARE * len(features)))
    if correction:
        needed = min(needed, MIN_MEASURED_FEATURES)
    wanted = f"{counted(len(features), atlas.facts['level'])} ({few(features['feature'], 3)})"
    placed = _without(placed, pd.Series(measured_s < needed), f"with under {needed:,} of the atlas's {wanted}")
    _warn_of_far_studies(placed)
    return placed


def _tissue_columns(calls: TissueCalls, tissues: pd.Index, calibration: list[float] | None) -> dict[str, np.ndarray]:
    """Without a validation there is nothing to say how often such calls are right."""
    confidence_s = calls.confidence(np.array(calibration)) if calibration else np.full(len(calls.tissue), np.nan)
    return {
        "predicted_tissue": tissues[calls.tissue].to_numpy(),
        "confidence": confidence_s,
        "far": calls.far,
        "markers": calls.markers.astype(float),
    }


def _warn_of_far_studies(placed: pd.DataFrame) -> None:
    if "far" not in placed:
        return
    share_d = placed.groupby("study")["far"].mean()
    far = share_d.index[share_d > 0.5]
    if len(far):
        log.warning("Most samples of %s are far from every tissue: the atlas may lack theirs.", few(far, 30))


def _on_features(
    atlas: Result, snapshot: Snapshot, samples: pd.DataFrame, features: list[str]
) -> tuple[pd.DataFrame, Reader]:
    """The samples that can be read, and a reader of the atlas's features for them."""
    if atlas.facts["level"] == "probe":
        stored = stored_union(snapshot, samples, atlas.settings.matrix)
        return samples, stored.reader.reindexed(pd.Index(stored.features).get_indexer(pd.Index(features)))
    aligned = align(snapshot, samples, atlas.settings.matrix, "gene")
    for study, reason in aligned.left_out.items():
        log.warning("Left out %s, a study %s.", study, reason)
    names = gene_names(atlas.snapshot.storage, tuple(atlas.snapshot.files(GENES.name)))
    matched = names.match(features, aligned.features)
    positions = pd.Index(aligned.features).get_indexer(pd.Index([matched.get(gene) for gene in features]))
    return aligned.samples, aligned.reader.reindexed(positions)


def _centroids(atlas: Result) -> pd.DataFrame:
    """The mean scores of each group, leaving out tiny ones unless fewer than two would remain."""
    scores = scores_of(atlas).groupby(atlas.frame("samples")["group_name"].to_numpy())
    large = scores.size() >= min(atlas.settings.min_group, MIN_GROUP)
    return scores.mean()[large] if large.sum() >= 2 else scores.mean()


def _without(samples: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
    which = f"{counted(int(unwanted.sum()), 'sample')} of {few(samples.loc[unwanted, 'study'].unique(), 30)} {reason}"
    if unwanted.all():
        raise InputError(f"Nothing is left to project after leaving out {which}.")
    if unwanted.any():
        log.warning("Left out %s.", which)
    return samples[~unwanted].reset_index(drop=True)
