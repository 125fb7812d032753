"""One cohort of 400 samples by 800 genes with four planted subtypes, clustered into up to 8 clusters with 100
resamples. The peer is timed without its plots, with the quicker of hierarchical clustering and k-means. Our time
includes the 199 null draws behind each split, which the peer does not make.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, one_core, r_peer
from benchmarks.planted import planted_cohorts
from exprlake.stats.subtypes.consensus import consensus_clusters


def measure(scratch: Path) -> Iterator[Row]:
    values = planted_cohorts(4, seed=0, cohorts=1, size=400)[0]["C1"]
    values.to_csv(scratch / "values.tsv", sep="\t", header=False, index=False)
    peer = min(r_peer("consensus.R", scratch / "values.tsv").values())
    values_sg = np.ascontiguousarray(values.to_numpy(np.float32).T)
    ours = one_core(lambda: consensus_clusters(values_sg, np.random.default_rng(0)))
    yield Row("Clustering one cohort", ours, "ConsensusClusterPlus", peer, 20)
