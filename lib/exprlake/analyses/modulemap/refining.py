"""From significant pairs to clusters of sets, and from clusters to validated modules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from exprlake.analyses.context import Context
from exprlake.analyses.modulemap.calling import read_calls
from exprlake.analyses.modulemap.settings import ModuleMapSettings
from exprlake.analyses.tasks import dealt, undealt
from exprlake.errors import InputError, counted
from exprlake.lake.storage import DataFile, Storage
from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.modulemap.calls import Calls, pack
from exprlake.stats.modulemap.consistency import Judge, bracket, calibrated, random_order
from exprlake.stats.modulemap.screen import Screened
from exprlake.stats.modulemap.tree import clusters_of, merge_sets, set_vectors
from exprlake.stats.streams import stream

MOST_SETS = 20_000
"""The products of all pairs of sets are held at once."""


class Cluster(NamedTuple):
    sets: np.ndarray
    correlation: float
    genes: np.ndarray
    """The union of its sets."""


class Module(NamedTuple):
    cluster: Cluster
    left_out_genes: int
    binomial_p: float
    genes: np.ndarray
    """The consistent ones, best first, as the rows of ``evidence`` are."""
    evidence: np.ndarray
    """Score, p-value and q-value."""
    validation_p: float = np.nan


def find_clusters(
    context: Context[ModuleMapSettings], members: sparse.csr_array, significant: Screened, arrays: int
) -> list[Cluster]:
    """The tree's clusters that are not too large, then the significant sets that are in none of them."""
    settings = context.settings
    active = np.unique(significant.pairs["set"])
    if len(active) > MOST_SETS:
        raise InputError(
            f"{len(active):,} sets are significant somewhere, and at most {MOST_SETS:,} can be clustered. "
            "Give fewer sets, or raise --min-set-size."
        )
    if not len(active):
        return []
    tree = merge_sets(set_vectors(significant.pairs, members.shape[0], arrays)[active])
    nodes = [(active[leaves], label) for leaves, label in clusters_of(tree, settings.gap)]

    def cluster(sets: np.ndarray, label: float) -> Cluster:
        union = np.zeros(members.shape[1], bool)
        for index in sets:
            union[members.indices[members.indptr[index] : members.indptr[index + 1]]] = True
        return Cluster(sets, label, np.flatnonzero(union).astype(np.int32))

    clusters = [found for node in nodes if len((found := cluster(*node)).genes) <= settings.max_set_size]
    if large := len(nodes) - len(clusters):
        context.notes.append(f"Left out {counted(large, 'cluster')} of sets with over {settings.max_set_size:,} genes.")
    alone = np.setdiff1d(active, np.concatenate([active[:0], *(found.sets for found in clusters)]))
    return clusters + [cluster(sets, np.nan) for sets in alone[:, None]]


@dataclass(frozen=True)
class Refiner:
    """The task that scores the genes of some clusters, and of some of the random sets that calibrate them."""

    storage: Storage
    files: Sequence[DataFile]
    members: sparse.csr_array
    hidden: np.ndarray
    coverage_g: np.ndarray
    cutoff: float
    random_sizes: list[int]
    settings: ModuleMapSettings

    def __call__(self, task: tuple[Sequence[Cluster], range]) -> tuple[list[Module], np.ndarray]:
        """Returns the modules, and the binomial p-values of replicates by ``random_sizes``."""
        clusters, replicates = task
        calls = read_calls(self.storage, self.files)
        judge = Judge(calls, self.cutoff, self.random_sizes[-1], self.settings.tail == "saddlepoint")
        random_p = np.empty((len(replicates), len(self.random_sizes)))
        for row, replicate in zip(random_p, replicates, strict=True):
            generator = stream(self.settings.seed, "random sets", replicate)
            drawn = calls.rows(random_order(self.coverage_g, self.random_sizes[-1], generator))
            row[:] = [p_value for _, p_value in judge.validations(drawn, self.random_sizes)]
        return [self._refine(cluster, self._calls_of(cluster, calls), judge) for cluster in clusters], random_p

    def _refine(self, cluster: Cluster, genes: Calls, judge: Judge) -> Module:
        scores, p_values = judge.consistency(genes)
        q_values = benjamini_hochberg(p_values)
        order = np.lexsort((-scores, p_values))
        order = order[q_values[order] <= self.settings.fdr]
        evidence = np.column_stack([scores, p_values, q_values])[order]
        return Module(cluster, *judge.validation(genes), cluster.genes[order], evidence)

    def _calls_of(self, cluster: Cluster, calls: Calls) -> Calls:
        """A gene that only one study's own sets brought into the cluster counts as not measured in that study."""
        genes, ranges = calls.rows(cluster.genes), self.hidden[cluster.sets]
        if ranges.any():
            origins, origin_s = np.unique(ranges, axis=0, return_inverse=True)
            brought = np.zeros((len(origins), len(cluster.genes)), bool)
            held, arrays = self.members[cluster.sets].tocoo(), np.arange(calls.arrays)
            brought[origin_s.ravel()[held.row], cluster.genes.searchsorted(held.col)] = True
            for (start, stop), own in zip(origins, brought & (brought.sum(axis=0) == 1), strict=True):
                genes.bits[own] &= pack((arrays < start) | (arrays >= stop))
        return genes


def refine(
    context: Context[ModuleMapSettings],
    clusters: list[Cluster],
    files: Sequence[DataFile],
    members: sparse.csr_array,
    hidden: np.ndarray,
    coverage_g: np.ndarray,
    cutoff: float,
) -> list[Module]:
    """Every cluster's consistent genes and leave-one-out p-value, in the order of ``clusters``."""
    if not clusters:
        return []
    settings, shares = context.settings, dealt(clusters, context.lake.executors.cores)
    brackets = [bracket(len(cluster.genes), len(coverage_g)) for cluster in clusters]
    sizes = sorted({size for pair in brackets for size in pair})
    refiner = Refiner(context.snapshot.storage, files, members, hidden, coverage_g, cutoff, sizes, settings)
    tasks = [(own, range(first, settings.random_sets, len(shares))) for first, own in enumerate(shares)]
    answers = context.map(refiner, tasks, f"Refining and validating {counted(len(clusters), 'cluster')}")
    random_p = dict(zip(sizes, np.vstack([p_values for _, p_values in answers]).T, strict=True))
    modules = []
    for module, pair in zip(undealt([own for own, _ in answers]), brackets, strict=True):
        p_value = calibrated(module.binomial_p, pair, random_p) if settings.random_sets else module.binomial_p
        modules.append(module._replace(validation_p=p_value))
    return modules
