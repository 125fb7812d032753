"""The paper's size, simulated: 22,283 genes by 199 samples of five cohorts, 68 of them in the subtype.

A LeFE forest has 400 trees on a set of 50 genes and its 300 controls. scikit-learn only fits, and gives impurity
importances; permutation importances would cost it many times more. A shaved cluster takes 21 passes, one on the data
and 20 on shuffles; the SVD version makes one pass, scaled up. A network search is 26 climbs on 27 nodes under new
weights. Each peer makes one unweighted climb from the empty network, its shortest, and that is multiplied by 26.
PyBNesian has no K2, so it climbs by BDe. The 40,000 networks are scaled up from 4,096.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
import pybnesian
from pgmpy.causal_discovery import HillClimbSearch
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import Row, build_lake, command, one_core, r_peer
from exprlake.formats.gene_sets import write_gmt
from exprlake.stats.regulators.bayes import RESTARTS, bootstrap_arcs, three_levels
from exprlake.stats.regulators.forest import importances, rank_codes
from exprlake.stats.regulators.shaving import Shaver
from tests.oracles.shaving import shave_by_svd

GENES, COHORTS, IN_SUBTYPE = 22_283, (22, 41, 51, 51, 34), 68
PROGRAMMES, PROGRAMME_SIZE = 26, 50
TREES, NETWORKS, TIMED_NETWORKS, GENE_SETS = 400, 40_000, 4096, 4


def measure(scratch: Path) -> Iterator[Row]:
    generator, samples = np.random.default_rng(0), sum(COHORTS)
    status_s = generator.permutation(samples) < IN_SUBTYPE
    activity_cs = np.vstack([2.0 * status_s, generator.standard_normal((PROGRAMMES, samples))])
    for node in range(1, len(activity_cs)):
        parent = activity_cs[generator.integers(node)]
        activity_cs[node] += parent / parent.std() + status_s
    values_gs = generator.normal(8, 1, (GENES, samples)).astype(np.float32)
    values_gs[: PROGRAMMES * PROGRAMME_SIZE] += np.repeat(activity_cs[1:], PROGRAMME_SIZE, axis=0)

    yield from _forest(scratch, np.vstack([values_gs[:PROGRAMME_SIZE], values_gs[-6 * PROGRAMME_SIZE :]]), status_s)
    yield from _shaving(values_gs)
    yield from _networks(np.vstack([status_s, three_levels(activity_cs[1:])]))
    yield _whole_command(scratch, values_gs, status_s)


def _forest(scratch: Path, values_gs: np.ndarray, status_s: np.ndarray) -> Iterator[Row]:
    task, generator = "A LeFE forest with its importances", np.random.default_rng(0)
    ours = one_core(lambda: importances(rank_codes(values_gs), status_s, TREES, generator))
    np.savetxt(scratch / "forest.tsv", np.column_stack([status_s, values_gs.T]), delimiter="\t")
    yield Row(task, ours, "randomForest", r_peer("randomforest.R", scratch / "forest.tsv", TREES)["forest"], 2)
    fit = one_core(lambda: RandomForestClassifier(TREES).fit(values_gs.T, status_s).feature_importances_)
    yield Row(task, ours, "scikit-learn", fit, 2)


def _shaving(values_gs: np.ndarray) -> Iterator[Row]:
    shaver = Shaver(COHORTS)
    ours = one_core(lambda: shaver.shave(values_gs, 1), 2)
    one_pass = one_core(partial(shave_by_svd, shaver.centred(values_gs)), 1)
    yield Row("One shaved cluster, with its gap statistic", ours, "NumPy SVD", one_pass * (1 + shaver.shuffles), 20)


def _networks(levels_vs: np.ndarray) -> Iterator[Row]:
    bootstrap_arcs(levels_vs, range(1), 0)
    ours = one_core(lambda: bootstrap_arcs(levels_vs, range(TIMED_NETWORKS), 0), 1) / TIMED_NETWORKS
    names = pd.Index(["low", "middle", "high"], dtype=object)
    table = pd.DataFrame({f"n{v}": pd.Categorical.from_codes(x, names[: x.max() + 1]) for v, x in enumerate(levels_vs)})

    def agrum() -> None:
        learner = pyagrum.BNLearner(table)
        learner.setNumberOfThreads(1)
        learner.useGreedyHillClimbing()
        learner.useScoreK2()
        learner.setMaxIndegree(3)
        learner.learnDAG()

    def bnesian() -> None:
        start, score = pybnesian.DiscreteBN(list(table)), pybnesian.BDe(table)
        pybnesian.GreedyHillClimbing().estimate(pybnesian.ArcOperatorSet(), score, start, max_indegree=3)

    def pgmpy() -> None:
        HillClimbSearch(scoring_method="k2", max_indegree=3, return_type="dag", show_progress=False).fit(table)

    for name, climb, repeats in (("PyBNesian", bnesian, 5), ("pyAgrum", agrum, 5), ("pgmpy", pgmpy, 1)):
        yield Row("A network search", ours, name, one_core(climb, repeats) * (1 + RESTARTS), 2)
    yield Row("The paper's 40,000 networks on 27 nodes", ours * NETWORKS)


def _whole_command(scratch: Path, values_gs: np.ndarray, status_s: np.ndarray) -> Row:
    genes = [f"G{g:05}" for g in range(len(values_gs))]
    samples = pd.DataFrame(
        {
            "study": np.repeat([f"COHORT{number}" for number in range(len(COHORTS))], COHORTS),
            "sample": [f"S{s:03}" for s in range(len(status_s))],
            "subtype": np.where(status_s, "apocrine", "basal"),
        }
    )
    build_lake(scratch / "lake", samples, genes, lambda rows: values_gs.T[rows])
    firsts = np.linspace(0, len(genes) - PROGRAMME_SIZE, GENE_SETS).astype(int)
    write_gmt(str(scratch / "sets.gmt"), {f"SET{g}": genes[g : g + PROGRAMME_SIZE] for g in firsts})
    seconds, gigabytes = command(
        "regulators", "--lake", scratch / "lake", "--subtype", "apocrine", "--gene-sets", scratch / "sets.gmt"
    )
    return Row(f"The whole command with {GENE_SETS} gene sets, in wall time", seconds, gigabytes=gigabytes)
