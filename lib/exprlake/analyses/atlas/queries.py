"""New samples on a stored atlas, with no refit."""

import tempfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from exprlake.analyses.atlas import JOB
from exprlake.analyses.atlas.cohorts import UNFIT_SCALES, among
from exprlake.analyses.atlas.settings import ProjectSettings
from exprlake.analyses.atlas.stored import by_component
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
from exprlake.stats.quantile import normalize_quantiles

LEAST_MEASURED = 0.5


@dataclass(frozen=True)
class Projector:
    reader: Reader
    target: np.ndarray
    means: np.ndarray
    loadings_gc: np.ndarray
    centroids_kc: np.ndarray

    def __call__(self, samples: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The share of features measured, the scores, and the distance to each group."""
        values_sg = self.reader.read(samples=samples)
        if len(self.target):
            normalize_quantiles(values_sg, self.target, out=values_sg)
        missing_sg = np.isnan(values_sg)
        subtract(values_sg, self.means)
        scores_sc = (values_sg @ self.loadings_gc.astype(np.float32)).astype(float)
        distances = [self._distances(*sample) for sample in zip(scores_sc, missing_sg, strict=True)]
        return 1 - missing_sg.mean(axis=1), scores_sc, np.array(distances)

    def _distances(self, scores: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Gaps pull a sample towards the middle, so groups are placed as if they had the same gaps."""
        lost_gc = self.loadings_gc[missing]
        return cdist(scores[None], self.centroids_kc - self.centroids_kc @ (lost_gc.T @ lost_gc))[0]


def project(lake: Handle, settings: ProjectSettings) -> pd.DataFrame:
    """A row per sample: its nearest groups, its scores, and the share of the atlas's features that it has."""
    atlas = Result(JOB, lake, lake.snapshot(), settings.name)
    if settings.files:
        if atlas.settings.matrix != INGESTED:
            raise InputError(f"Atlas '{atlas.name}' is of matrix '{atlas.settings.matrix}', which files are not on.")
        with tempfile.TemporaryDirectory(prefix="exprlake-") as folder:
            visitors = Handle(folder, master="none")
            ingest(visitors, IngestSettings(files=settings.files, platforms=settings.platforms, scale=settings.scale))
            return _place(atlas, visitors, select_samples(visitors.snapshot(), settings.where), settings.nearest)
    samples = select_samples(atlas.snapshot, settings.where, atlas.settings.matrix)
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
    features, centroids = atlas.frame("features"), _centroids(atlas)
    samples, reader = _on_features(atlas, snapshot, samples, features["feature"].to_list())
    loadings_gc = by_component(atlas.frame("loadings"), "loading").to_numpy()
    target, means = atlas.frame("target")["value"].to_numpy(), features["mean"].to_numpy(copy=True)
    projector = Projector(reader, target, means, loadings_gc, centroids.to_numpy())
    parts = lake.executors.map(projector, reader.sample_tiles(), "Projecting")
    measured, scores_sc, distances_sk = map(np.concatenate, zip(*parts, strict=True))

    columns = {}
    for rank, group_s in enumerate(np.argsort(distances_sk, axis=1, kind="stable").T[:nearest], 1):
        columns[f"group_{rank}"] = centroids.index[group_s]
        columns[f"distance_{rank}"] = distances_sk[np.arange(len(samples)), group_s]
    columns |= {f"pc{number}": scores for number, scores in enumerate(scores_sc.T, 1)}
    placed = samples[["study", "sample"]].join(pd.DataFrame(columns | {"measured": measured}))
    wanted = f"{counted(len(features), atlas.facts['level'])} ({few(features['feature'], 3)})"
    return _without(placed, placed["measured"] < LEAST_MEASURED, f"with under half of the atlas's {wanted}")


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
    """Of the groups that are large enough to be clustered, or of all groups if fewer than two are."""
    scores = by_component(atlas.frame("scores"), "score").groupby(atlas.frame("samples")["group_name"].to_numpy())
    large = scores.size() >= atlas.settings.min_group
    return scores.mean()[large] if large.sum() >= 2 else scores.mean()


def _without(samples: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
    which = f"{counted(int(unwanted.sum()), 'sample')} of {few(samples.loc[unwanted, 'study'].unique(), 30)} {reason}"
    if unwanted.all():
        raise InputError(f"Nothing is left to project after leaving out {which}.")
    if unwanted.any():
        log.warning("Left out %s.", which)
    return samples[~unwanted].reset_index(drop=True)
