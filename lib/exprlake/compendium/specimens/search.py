"""Searching studies for repeated specimens, at a cost that is nearly linear in the samples.

Each study is sketched once, and the sketches are cached. An index of them names the pairs of studies that may
share specimens, and only those are read and correlated. A verdict thus rests on its two studies alone.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xxhash

from exprlake.cluster import planner
from exprlake.cluster.executors import Executors
from exprlake.compendium.align import StudyView, align, stored_union
from exprlake.compendium.specimens.registry import METHOD_VERSION, accession_order
from exprlake.compendium.specimens.tables import PAIRS
from exprlake.compendium.studies import Study, studies_of
from exprlake.compendium.summaries import SummaryCache, SummaryKind, content_hash
from exprlake.compendium.tables import FEATURES
from exprlake.errors import counted
from exprlake.lake.snapshot import Snapshot
from exprlake.stats.specimen_index import SKETCH_BITS, SketchIndex, sketch
from exprlake.stats.specimens import MIN_SHARED_GENES, MatchRule, matching_pairs, unit_profiles, varies

__all__ = ["KINDS", "MatchRule", "find_pairs"]

KINDS = ("identical", "near copy", "stands out")
SAMPLES_PER_PART = 2048
"""A larger study is cut into parts, and a pair's rivals are sought in its two parts."""
MIN_IDENTICAL_VALUES = 10
"""With fewer, different samples can have the same values."""
OWN_PANEL_COVERAGE = 0.8
MIN_PANEL_COVERAGE = 0.5
SURE_COPY = 0.99
COMPARISONS_PER_VALUE = 2
"""So many distances between sketches cost what a pass spends on one value."""
MAX_REPEATED_SHARE = 0.2
"""Where more of a study's samples have a near copy in it, they are replicates by design."""


class Sketches(NamedTuple):
    """The summary of one study. ``k`` is a panel of genes."""

    bits_ks: np.ndarray
    digest_s: np.ndarray
    """A hash of each sample's values, or 0 for a flat or nearly empty sample."""


SKETCHES = SummaryKind("sketches", Sketches, METHOD_VERSION)


class Platform(NamedTuple):
    """What the studies of one gene list have in common here."""

    gene_hashes: np.ndarray
    panels: np.ndarray
    """The numbers of the panels of which it measures enough."""
    coverage_k: np.ndarray
    columns_kg: np.ndarray
    """Where the list has each gene of those panels, or -1."""


def find_pairs(
    cache: SummaryCache, studies: Collection[str], new: Collection[str], rule: MatchRule, max_genes: int
) -> pd.DataFrame:
    """Rows of ``specimen_pairs``: the pairs among ``studies`` of which at least one sample is in a ``new`` study."""
    stored = studies_of(cache.snapshot)
    parts = _parts(cache.snapshot, [stored[name] for name in sorted(studies, key=accession_order)])
    platforms = _platforms(cache.snapshot, {part.feature_list for part in parts})
    columns = {name: platform.columns_kg for name, platform in platforms.items()}
    panel_hashes = {name: content_hash(own) for name, own in columns.items()}
    label = f"Looking for repeated specimens in {counted(len(new), 'study', 'studies')}"
    arguments = [panel_hashes[part.feature_list] for part in parts]
    sketches = cache.summarise(SKETCHES, partial(_sketch, columns), parts, label, arguments, shared=True).load()

    new_d = np.array([part.study in new for part in parts])
    candidates = _candidates(cache.executors, parts, platforms, sketches, new_d, rule)
    tasks = [(parts[a], parts[b]) for a, b in candidates]
    hashes = {part.feature_list: platforms[part.feature_list].gene_hashes for task in tasks for part in task}
    sizes = [a.size + b.size for a, b in tasks]
    compared = cache.executors.map(partial(_compare, hashes, rule, max_genes), tasks, "Comparing specimens", sizes)

    rows = [row for own in compared for row in own]
    return _table(rows, _identical(parts, sketches, new))


def _parts(snapshot: Snapshot, studies: Sequence[Study]) -> list[StudyView]:
    """The studies by gene, in order. One whose probes have no genes goes by probe."""
    parts: list[StudyView] = []
    for has_genes in (True, False):
        chosen = [study for study in studies if bool(study.genes) == has_genes]
        if not chosen:
            continue
        sizes = np.array([len(study.samples) for study in chosen])
        place_s = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        part_counts = -(-sizes // SAMPLES_PER_PART)
        samples = pd.DataFrame(
            {
                "study": np.repeat([study.study for study in chosen], sizes),
                "sample": [sample for study in chosen for sample in study.samples],
                "part": place_s * np.repeat(part_counts, sizes) // np.repeat(sizes, sizes),
            }
        )
        aligned = align(snapshot, samples, level="gene") if has_genes else stored_union(snapshot, samples)
        parts += aligned.views("part")
    return sorted(parts, key=lambda part: (accession_order(part.study), part.key))


def _platforms(snapshot: Snapshot, wanted: Collection[str]) -> dict[str, Platform]:
    """Choose the panels of genes on which samples are sketched, and place each wanted list on them.

    A panel is a random draw from one gene list: the genes with the smallest hashes. A list starts a new panel unless it
    covers an earlier one that was drawn from a list at least half as long. Lists are taken in the order in which the
    lake got them, so that later studies change nothing.
    """
    in_use = {study.gene_list if study.genes else study.feature_list for study in studies_of(snapshot).values()}
    hashes: dict[str, np.ndarray] = {}
    panels: list[np.ndarray] = []
    source_list_sizes: list[int] = []
    for name in snapshot.slots[FEATURES.name]:
        if name not in in_use:
            continue
        genes = snapshot.read(FEATURES, name, ["feature"])["feature"].to_numpy(zero_copy_only=False)
        hashes[name] = pd.util.hash_array(genes, categorize=False)
        index = pd.Index(hashes[name])
        has_panel = any(
            2 * size >= len(genes) and np.mean(index.get_indexer(panel) >= 0) >= OWN_PANEL_COVERAGE
            for panel, size in zip(panels, source_list_sizes, strict=True)
        )
        if len(genes) >= MIN_SHARED_GENES and not has_panel:
            panels.append(np.sort(hashes[name])[:SKETCH_BITS])
            source_list_sizes.append(len(genes))
    return {name: _on_panels(hashes[name], panels) for name in wanted}


def _on_panels(gene_hashes: np.ndarray, panels: Sequence[np.ndarray]) -> Platform:
    index = pd.Index(gene_hashes)
    columns_kg = np.full((len(panels), SKETCH_BITS), -1, np.int32)
    for columns_g, panel in zip(columns_kg, panels, strict=True):
        columns_g[: len(panel)] = index.get_indexer(panel)
    measured_k = np.count_nonzero(columns_kg >= 0, axis=1)
    coverage_k = measured_k / np.array([len(panel) for panel in panels])
    usable = np.flatnonzero((measured_k >= MIN_SHARED_GENES) & (coverage_k >= MIN_PANEL_COVERAGE))
    return Platform(gene_hashes, usable, coverage_k[usable], columns_kg[usable])


def _sketch(columns: Mapping[str, np.ndarray], part: StudyView, _panel_hash: str) -> Sketches:
    """The task that reads a study once, and keeps a hash and a few sketches of each sample."""
    columns_kg = columns[part.feature_list]
    needed = np.unique(columns_kg[columns_kg >= 0])
    digests = []
    tiles = []
    for tile in part.reader.sample_tiles():
        values_sg = part.reader.read(samples=tile)
        digests.append(_digests(values_sg, part.feature_list))
        tiles.append(values_sg.take(needed, axis=1))
    digest_s = np.concatenate(digests)

    bits_ks = np.zeros((len(columns_kg), len(digest_s), SKETCH_BITS // 64), np.uint64)
    if len(needed):
        profiles_sg = unit_profiles(np.concatenate(tiles))
        for bits_s, columns_g in zip(bits_ks, columns_kg, strict=True):
            bits_s[:] = sketch(profiles_sg.take(np.searchsorted(needed, columns_g), axis=1) * (columns_g >= 0))
    return Sketches(bits_ks, digest_s)


def _digests(values_sg: np.ndarray, feature_list: str) -> np.ndarray:
    """Rounding lets a copy that was saved with fewer digits match."""
    seed = xxhash.xxh3_64_intdigest(feature_list.encode())
    is_informative_s = varies(values_sg) & (np.count_nonzero(~np.isnan(values_sg), axis=1) >= MIN_IDENTICAL_VALUES)
    rounded_sg = np.rint(values_sg * 100)
    rounded_sg += 0  # -0 becomes 0
    np.fmin(rounded_sg, np.inf, out=rounded_sg)  # and every kind of NaN becomes one value
    digest_s = np.array([xxhash.xxh3_64_intdigest(rounded_g, seed) for rounded_g in rounded_sg], np.uint64)
    return digest_s * is_informative_s


def _candidates(
    executors: Executors,
    parts: Sequence[StudyView],
    platforms: Mapping[str, Platform],
    sketches: Sequence[Sketches],
    new_d: np.ndarray,
    rule: MatchRule,
) -> list[tuple[int, int]]:
    """The pairs of parts that the index puts forward on any panel."""
    members: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for number, part in enumerate(parts):
        for place, panel in enumerate(platforms[part.feature_list].panels.tolist()):
            members[panel].append((number, place))

    source_d = pd.factorize(np.array([part.study for part in parts], object))[0]
    candidates = set()
    for own in members.values():
        numbers = np.array([number for number, _ in own])
        if not new_d[numbers].any():
            continue
        bits = [sketches[number].bits_ks[place] for number, place in own]
        coverage_d = np.array([platforms[parts[number].feature_list].coverage_k[place] for number, place in own])
        starts_d = np.cumsum([0, *map(len, bits)])
        index = SketchIndex(np.concatenate(bits), starts_d, source_d[numbers], coverage_d, new_d[numbers], rule)
        size = index.comparisons / COMPARISONS_PER_VALUE
        if size < planner.SIZEABLE:  # a lake has many panels, and a stage for each would cost more than the search
            leads = [index.search(task) for task in index.tasks]
        else:
            leads = executors.map(index.search, index.tasks, "Searching the sketches", size)
        candidates |= {(int(numbers[a]), int(numbers[b])) for a, b in index.candidates(leads)}
    return sorted(candidates)


class _Pair(NamedTuple):
    study_a: str
    sample_a: str
    study_b: str
    sample_b: str
    kind: str
    correlation: float = np.nan
    runner_up: float = np.nan
    counted_once: bool = True


def _compare(
    gene_hashes: Mapping[str, np.ndarray], rule: MatchRule, max_genes: int, parts: tuple[StudyView, StudyView]
) -> list[_Pair]:
    """The task that correlates two parts on the genes that they share, and applies the rule."""
    a, b = parts
    genes_a, genes_b = (gene_hashes[part.feature_list] for part in parts)
    _, columns_a, columns_b = np.intersect1d(genes_a, genes_b, return_indices=True)
    if len(columns_a) < MIN_SHARED_GENES:
        return []
    is_one_part = (a.study, a.key) == (b.study, b.key)
    drawn = np.argsort(columns_a[:max_genes])  # those with the smallest hashes, in the order that is quickest to read
    values_a = a.reader.read(columns_a[drawn])
    values_b = values_a if is_one_part else b.reader.read(columns_b[drawn])
    measured_g = ~np.isnan(values_a).all(axis=0) & ~np.isnan(values_b).all(axis=0)
    profiles_a, profiles_b = (unit_profiles(values.compress(measured_g, axis=1)) for values in (values_a, values_b))
    correlations = profiles_a @ profiles_b.T
    if is_one_part:
        np.fill_diagonal(correlations, np.nan)
    matches = matching_pairs(correlations, rule, same_study=a.study == b.study)

    if a.study == b.study:
        are_replicates = len(np.unique(matches.row)) > max(2, MAX_REPEATED_SHARE * len(values_a))
        counted_once = matches.stands_out & (matches.correlation >= rule.min_correlation) & (not are_replicates)
    else:
        counted_once = matches.stands_out | (matches.correlation >= SURE_COPY)
    pairs = []
    for row, column, correlation, runner_up, once in zip(*matches[:4], counted_once, strict=True):
        if row < column or not is_one_part:
            kind = KINDS[1] if correlation >= rule.min_correlation else KINDS[2]
            pairs.append(_Pair(a.study, a.samples[row], b.study, b.samples[column], kind, correlation, runner_up, once))
    return pairs


def _identical(parts: Sequence[StudyView], sketches: Sequence[Sketches], new: Collection[str]) -> list[_Pair]:
    """Samples with equal hashes. Every two of them are a pair, so that no third study matters to it."""
    digest_s = np.concatenate([own.digest_s for own in sketches])
    starts_d = np.cumsum([0, *(len(own.digest_s) for own in sketches)])
    is_repeated = pd.Series(digest_s).duplicated(keep=False).to_numpy() & (digest_s != 0)
    copies: dict[int, list[tuple[str, str]]] = defaultdict(list)
    pairs = []
    for place in np.flatnonzero(is_repeated).tolist():
        number = int(np.searchsorted(starts_d, place, side="right")) - 1
        sample = (parts[number].study, parts[number].samples[place - starts_d[number]])
        earlier = copies[digest_s[place]]
        pairs += [_Pair(*other, *sample, KINDS[0]) for other in earlier if other[0] in new or sample[0] in new]
        earlier.append(sample)
    return pairs


def _table(correlated: list[_Pair], identical: list[_Pair]) -> pd.DataFrame:
    by_samples = {pair[:4]: pair for pair in correlated}
    for pair in identical:
        by_samples[pair[:4]] = by_samples.get(pair[:4], pair)._replace(kind=KINDS[0], counted_once=True)
    pairs = pd.DataFrame(list(by_samples.values()), columns=PAIRS.schema.names)
    return pairs.astype({"correlation": float, "runner_up": float, "counted_once": bool})
