"""Finding the modules: test the sets in the discovery arrays, cluster the sets, and refine and validate the clusters.

Modules come from a bounded sample of the studies. That keeps the cost linear in a large compendium, and lets most
new studies be scored against modules that already stand.

The axis ``m`` is modules.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash
from scipy import sparse

from exprlake.analyses.context import Context
from exprlake.analyses.modulemap import JOB, tables
from exprlake.analyses.modulemap.arrays import centred_slabs
from exprlake.analyses.modulemap.naming import name_modules
from exprlake.analyses.modulemap.settings import DISCOVERY_SETTINGS, ModuleMapSettings
from exprlake.analyses.modulemap.sources import Library, combine, given_sets, study_clusters
from exprlake.cluster import planner
from exprlake.compendium.align import Aligned, StudyView
from exprlake.compendium.summaries import SummaryKind, content_hash
from exprlake.errors import InputError, counted
from exprlake.lake.schema import Table
from exprlake.lake.storage import DataFile, Storage
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.modulemap.calls import MEASURED, PLANES, Calls, pack
from exprlake.stats.modulemap.conditional import ConditionalNull
from exprlake.stats.modulemap.consistency import Judge, binomial_test, bracket, calibrated, random_order
from exprlake.stats.modulemap.screen import SetTests, arrays_moved, screen
from exprlake.stats.modulemap.tails import ArrayNull
from exprlake.stats.modulemap.tree import clusters_of, merge_sets, set_vectors
from exprlake.stats.streams import stream

MAX_SETS = 20_000
"""The products of all pairs of sets are held at once."""
MIN_STUDIES = 5
"""Where arrays must be drawn, they come from at least so many studies if there are."""
COST_OF_CALL = 0.02
"""Of counting one gene in one array, in the planner's values."""
SETS_AT_ONCE = 1000


class StudyCalls(NamedTuple):
    """Where each gene of one study is induced, repressed and measured."""

    bits: np.ndarray
    """Those of ``Calls``, on the study's own genes."""


CALLS = SummaryKind("modulemap calls", StudyCalls)


class Cluster(NamedTuple):
    """Gene sets that move in the same arrays, and the correlation at which they merged (NaN for a lone set)."""

    sets: np.ndarray
    correlation: float
    genes: np.ndarray
    """The union of its sets."""


class Module(NamedTuple):
    """The genes of a cluster that move together, with the leave-one-out test of that cluster."""

    cluster: Cluster
    left_out_genes: int
    binomial_p: float
    genes: np.ndarray
    """The consistent ones, best first, as the rows of ``evidence`` are."""
    evidence: np.ndarray
    """Score, p-value and q-value."""
    active_arrays: int
    validation_p: float = np.nan


class Discovery(NamedTuple):
    """The modules and their genes, before they are scored in all studies."""

    rows: np.ndarray
    """The rows of the selection that were used, in the order of ``modulemap_calls``."""
    modules: pd.DataFrame
    genes: pd.DataFrame
    files: dict[Table, list[DataFile]]
    """The tables that scoring adds nothing to."""
    facts: dict[str, Any]


def discover(context: Context[ModuleMapSettings], selection: Aligned) -> Discovery:
    """The modules. Those of the analysis's last run stand if the same arrays, sets and settings gave them."""
    settings = context.settings
    rows = discovery_rows(selection.samples["study"], settings)
    aligned = selection if len(rows) == len(selection.samples) else context.align(selection.samples.iloc[rows], "gene")
    views = sorted(aligned.views(), key=lambda view: view.rows[0])
    given = given_sets(context, aligned.features)
    inputs = (
        JOB.version,
        [getattr(settings, name) for name in DISCOVERY_SETTINGS],
        [(view.study, view.fingerprint) for view in views],
        [part.fingerprint() for part in given],
    )
    fingerprint = content_hash(inputs)

    last = context.snapshot.analyses.get((JOB.name, settings.name))
    if last and last.facts.get("discovery", {}).get("fingerprint") == fingerprint:
        facts = last.facts["discovery"]
        context.notes += facts["notes"]
        modules, genes = (context.snapshot.frame(table, settings.name) for table in (tables.MODULES, tables.GENES))
        files = {table: list(context.snapshot.files(table.name, settings.name)) for table in tables.OF_DISCOVERY}
        return Discovery(rows, modules, genes, files, facts)

    notes_before = len(context.notes)
    frames, facts = _find_modules(context, aligned.features, views, given)
    facts |= {"fingerprint": fingerprint, "notes": context.notes[notes_before:]}
    facts |= {"arrays": len(rows), "studies": len(views)}
    files = {
        table: [context.writer.write(table, frames[table], analysis=settings.name)] for table in tables.OF_DISCOVERY
    }
    return Discovery(rows, frames[tables.MODULES], frames[tables.GENES], files, facts)


def discovery_rows(study_s: pd.Series, settings: ModuleMapSettings) -> np.ndarray:
    """All rows if they are few enough; otherwise those of studies drawn at random, until there are enough."""
    limit = settings.discovery_arrays
    if len(study_s) <= limit:
        return np.arange(len(study_s))
    rows_of = study_s.groupby(study_s.to_numpy()).indices
    # A hash keeps to its choice as other studies arrive.
    order = sorted(rows_of, key=lambda study: xxhash.xxh64_intdigest(f"{settings.seed} {study}".encode()))
    per_study = max(2, limit // min(MIN_STUDIES, len(order)))
    chosen = []
    total = 0
    for study in order:
        rows = np.asarray(rows_of[study])
        if len(rows) >= 2 and total < limit:
            evenly_spaced = np.linspace(0, len(rows) - 1, min(len(rows), per_study)).round().astype(int)
            chosen.append(rows[evenly_spaced])
            total += len(chosen[-1])
    return np.sort(np.concatenate(chosen))


def _find_modules(
    context: Context[ModuleMapSettings], genes: np.ndarray, views: list[StudyView], given: list[Library]
) -> tuple[dict[Table, Any], dict[str, Any]]:
    calls = _calls(context, views)
    library = combine(context, [*given, study_clusters(context, views, genes)])
    hidden = library.hidden(views)
    significant = _significant_sets(context, calls, library.members, hidden)
    clusters = _find_clusters(context, library.members, significant, calls.arrays)

    starts = np.array([view.rows[0] for view in views] + [calls.arrays])
    refined = _refine(context, clusters, calls, starts, library.members, hidden, significant)
    modules = _kept(context.settings, refined, len(genes))
    facts = {
        "genes": len(genes),
        "sets": len(library.table),
        "given_sets": int(library.table["made_from"].isna().sum()),
        "tests": significant.tests,
        "significant_pairs": len(significant.pairs),
        "clusters": sum(len(cluster.sets) > 1 for cluster in clusters),
        "lone_sets": sum(len(cluster.sets) == 1 for cluster in clusters),
        "validated": sum(bool(module.validation_p <= context.settings.validation_level) for module in refined),
    }
    offsets = np.arange(len(genes) + 1, dtype=np.int32) * calls.bits[0].size
    bits = pa.ListArray.from_arrays(offsets, calls.bits.view(np.int64).ravel())
    frames = {
        tables.SETS: library.table.assign(**arrays_moved(significant.pairs, len(library.table))),
        tables.CALLS: {
            "gene": genes,
            "first_array": np.zeros(len(genes), int),
            "arrays": np.full(len(genes), calls.arrays),
            "bits": bits,
        },
    }
    return frames | _module_tables(modules, library, genes), facts


def read_calls(storage: Storage, files: Sequence[DataFile]) -> tuple[Calls, list[str]]:
    """The table ``modulemap_calls``, and its genes."""
    table = storage.read(files, ["gene", "arrays", "bits"])
    words = table["bits"].combine_chunks().flatten().to_numpy().view(np.uint64)
    return Calls(words.reshape(len(table), PLANES, -1), table["arrays"][0].as_py()), table["gene"].to_pylist()


def _calls(context: Context[ModuleMapSettings], views: list[StudyView]) -> Calls:
    threshold = context.settings.threshold
    label = f"Centring {counted(len(views), 'study', 'studies')}"
    summaries = context.cache.summarise(CALLS, partial(_call_study, threshold), views, label, settings=threshold)
    parts = []
    for view, summary in zip(views, summaries.load(), strict=True):
        bits = summary.bits[view.positions]
        bits[view.positions < 0] = 0
        parts.append(Calls(bits, len(view.rows)))
    return Calls.join(parts)


def _call_study(threshold: float, view: StudyView, _: None) -> StudyCalls:
    return StudyCalls(np.concatenate([Calls.of(slab, threshold).bits for _, slab in centred_slabs(view.reader)]))


def _significant_sets(
    context: Context[ModuleMapSettings], calls: Calls, members: sparse.csr_array, hidden: np.ndarray
) -> SetTests:
    fdr = context.settings.fdr
    runs = planner.pack([1] * members.shape[0], SETS_AT_ONCE)
    tasks = [(run.start, members[run.start : run.stop], hidden[run.start : run.stop]) for run in runs]
    sizes = [(COST_OF_CALL * own.nnz + own.shape[0]) * calls.arrays for _, own, _ in tasks]
    label = f"Testing {counted(members.shape[0], 'set')} in {counted(calls.arrays, 'array')}"
    return SetTests.join(context.map(partial(_screen_sets, calls, fdr), tasks, label, sizes)).significant(fdr)


def _screen_sets(calls: Calls, ceiling: float, task: tuple[int, sparse.csr_array, np.ndarray]) -> SetTests:
    first, members, hidden = task
    screened = screen(calls, members, ceiling, hidden)
    return replace(screened, pairs=screened.pairs.assign(set=screened.pairs["set"] + first))


def _find_clusters(
    context: Context[ModuleMapSettings], members: sparse.csr_array, significant: SetTests, arrays: int
) -> list[Cluster]:
    """The tree's clusters that are not too large, then the significant sets that are in none of them."""
    settings = context.settings
    significant_arrays_k = np.bincount(significant.pairs["set"], minlength=members.shape[0])
    active = np.flatnonzero(significant_arrays_k)
    if len(active) > MAX_SETS:
        raise InputError(
            f"{len(active):,} sets are significant somewhere, and at most {MAX_SETS:,} can be clustered. "
            "Give fewer sets, or raise --min-set-size."
        )
    if not len(active):
        return []
    tree = merge_sets(set_vectors(significant.pairs, members.shape[0], arrays)[active])

    def cluster_of(sets: np.ndarray, correlation: float) -> Cluster:
        union_g = np.zeros(members.shape[1], bool)
        for index in sets:
            union_g[members.indices[members.indptr[index] : members.indptr[index + 1]]] = True
        return Cluster(sets, correlation, np.flatnonzero(union_g).astype(np.int32))

    nodes = [cluster_of(active[leaves], correlation) for leaves, correlation in clusters_of(tree, settings.gap)]
    clusters = [cluster for cluster in nodes if len(cluster.genes) <= settings.max_set_size]
    clustered = np.concatenate([active[:0], *(cluster.sets for cluster in clusters)])
    return clusters + [cluster_of(sets, np.nan) for sets in np.setdiff1d(active, clustered)[:, None]]


@dataclass(frozen=True)
class Refiner:
    """Its methods are the tasks that score the genes of a cluster, or of a random set."""

    calls: Calls
    judge: Judge
    paper_judge: Judge
    """It compares a gene with the average gene. Unless the test is conditional, it is ``judge`` itself."""
    members: sparse.csr_array
    hidden: np.ndarray
    coverage_g: np.ndarray
    """How many arrays measured each gene."""
    random_sizes: list[int]
    fdr: float
    seed: int

    def refine(self, cluster: Cluster) -> Module:
        """The cluster's consistent genes and its binomial test. ``validation_p`` is left for the caller."""
        genes = self._calls_of(cluster)
        left_out = self.judge.left_out(genes)
        scores, p_values = self.paper_judge.consistency(genes)
        if self.judge is not self.paper_judge:
            # A member must move with its cluster more than the average gene does, and more than its own habit explains.
            scores = left_out.scores
            p_values = np.maximum(p_values, left_out.p_values)
        q_values = benjamini_hochberg(p_values)
        order = np.lexsort((-scores, p_values))
        order = order[q_values[order] <= self.fdr]
        evidence = np.column_stack([scores, p_values, q_values])[order]
        active = self.judge.active_arrays(genes.rows(order))
        return Module(cluster, *binomial_test(left_out.p_values), cluster.genes[order], evidence, active)

    def random_p_values(self, replicate: int) -> list[float]:
        """The binomial p-value of one random set of each size."""
        generator = stream(self.seed, "random sets", replicate)
        drawn = self.calls.rows(random_order(self.coverage_g, self.random_sizes[-1], generator))
        return [p_value for _, p_value in self.judge.validations(drawn, self.random_sizes)]

    def _calls_of(self, cluster: Cluster) -> Calls:
        """A gene that only one study's own sets brought into the cluster counts as not measured in that study."""
        genes = self.calls.rows(cluster.genes)
        ranges = self.hidden[cluster.sets]
        if not ranges.any():
            return genes
        origins, origin_k = np.unique(ranges, axis=0, return_inverse=True)
        held = self.members[cluster.sets].tocoo()
        brought = np.zeros((len(origins), len(cluster.genes)), bool)
        brought[origin_k.ravel()[held.row], cluster.genes.searchsorted(held.col)] = True
        brought_alone = brought & (brought.sum(axis=0) == 1)
        arrays = np.arange(self.calls.arrays)
        for (start, stop), own in zip(origins, brought_alone, strict=True):
            genes.bits[own] &= pack((arrays < start) | (arrays >= stop))
        return genes


def _refine(
    context: Context[ModuleMapSettings],
    clusters: list[Cluster],
    calls: Calls,
    starts: np.ndarray,
    members: sparse.csr_array,
    hidden: np.ndarray,
    significant: SetTests,
) -> list[Module]:
    """Every cluster's consistent genes and leave-one-out p-value, in the order of ``clusters``."""
    if not clusters:
        return []
    settings = context.settings
    coverage_g = calls.per_gene()[:, MEASURED]
    brackets = [bracket(len(cluster.genes), len(coverage_g)) for cluster in clusters]
    sizes = sorted({size for pair in brackets for size in pair})
    cutoff = significant.cutoff(settings.fdr)
    tail = "normal" if settings.tail == "normal" else "saddlepoint"
    judge = paper_judge = Judge(calls, cutoff, sizes[-1], ArrayNull(calls, tail))
    if settings.tail == "conditional":
        judge = Judge(calls, cutoff, sizes[-1], ConditionalNull(calls, starts))
    refiner = Refiner(calls, judge, paper_judge, members, hidden, coverage_g, sizes, settings.fdr, settings.seed)

    cost = COST_OF_CALL * calls.arrays
    label = f"Refining {counted(len(clusters), 'cluster')}"
    modules = context.map(refiner.refine, clusters, label, [2 * cost * len(cluster.genes) for cluster in clusters])
    if not settings.random_sets:
        return [module._replace(validation_p=module.binomial_p) for module in modules]
    replicates = range(settings.random_sets)
    size = cost * sum(sizes) * len(replicates)
    p_values = context.map(refiner.random_p_values, replicates, "Validating against random sets", size)
    random_p = dict(zip(sizes, np.transpose(p_values), strict=True))
    return [
        module._replace(validation_p=calibrated(module.binomial_p, pair, random_p))
        for module, pair in zip(modules, brackets, strict=True)
    ]


def _kept(settings: ModuleMapSettings, refined: list[Module], gene_count: int) -> list[Module]:
    """Validated modules of a useful size, those that move in most arrays first.

    Of modules whose Jaccard index reaches ``max_overlap``, only the one from the smallest cluster stays.
    """
    valid = [
        module
        for module in refined
        if module.validation_p <= settings.validation_level and len(module.genes) >= settings.min_set_size
    ]
    valid.sort(key=lambda module: len(module.cluster.genes))
    size_m = np.array([len(module.genes) for module in valid])
    kept_by_gene: list[list[int]] = [[] for _ in range(gene_count)]
    kept = []
    for place, module in enumerate(valid):
        others = np.array([other for gene in module.genes.tolist() for other in kept_by_gene[gene]], int)
        shared_m = np.bincount(others, minlength=len(valid))
        jaccard_m = shared_m / (size_m + size_m[place] - shared_m)
        if jaccard_m.max() < settings.max_overlap:
            kept.append(module)
            for gene in module.genes.tolist():
                kept_by_gene[gene].append(place)
    return sorted(kept, key=lambda module: -module.active_arrays)


def _module_tables(modules: list[Module], library: Library, genes: np.ndarray) -> dict[Table, pd.DataFrame]:
    numbers = np.arange(len(modules)) + 1
    sizes = np.array([len(module.genes) for module in modules], int)
    members = [module.genes for module in modules]
    names, sources = name_modules(members, [module.cluster.sets for module in modules], library, genes)
    overview = {
        "module": numbers,
        "name": pd.Series(names, dtype=object),
        "genes": sizes,
        "sets": [len(module.cluster.sets) for module in modules],
        "candidates": [len(module.cluster.genes) for module in modules],
        "correlation": [module.cluster.correlation for module in modules],
        "left_out_genes": [module.left_out_genes for module in modules],
        "binomial_p": [module.binomial_p for module in modules],
        "validation_p": [module.validation_p for module in modules],
    }
    evidence = np.vstack([np.empty((0, 3)), *(module.evidence for module in modules)])
    rows = pd.DataFrame(evidence, columns=["score", "p_value", "q_value"])
    rows = rows.assign(module=np.repeat(numbers, sizes), gene=genes[np.concatenate([sizes[:0], *members])])
    return {tables.MODULES: pd.DataFrame(overview), tables.GENES: rows, tables.SOURCES: sources}
