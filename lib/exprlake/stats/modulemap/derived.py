"""Gene sets made from the data themselves."""

import numpy as np

from exprlake.stats.kmeans import kmeans

MIN_ARRAYS = 6
MIN_MOVES = 2
GENES_PER_CLUSTER = 20
MAX_GENES = 4000


def moving_genes(moves_g: np.ndarray) -> np.ndarray:
    """The genes worth clustering: those induced or repressed in most arrays, and in ``MIN_MOVES`` at least."""
    most = np.argsort(-moves_g, kind="stable")[:MAX_GENES]
    return np.sort(most[moves_g[most] >= MIN_MOVES])


def coexpressed(centred_ag: np.ndarray, clusters: int, generator: np.random.Generator) -> list[np.ndarray]:
    """Up to ``clusters`` groups of correlated genes, by k-means. A gap counts as the gene's mean."""
    clusters = min(clusters, centred_ag.shape[1] // GENES_PER_CLUSTER)
    if clusters < 1 or len(centred_ag) < MIN_ARRAYS:
        return []
    labels = kmeans(np.nan_to_num(centred_ag.T), clusters, generator, "correlation", tolerance=0.002).labels
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def tissue_specific(expressed: list[np.ndarray], measured_g: np.ndarray) -> list[np.ndarray]:
    """Each array's expressed genes, less those expressed in over half of the arrays that measured them."""
    specific = 2 * np.bincount(np.concatenate(expressed), minlength=len(measured_g)) <= measured_g
    return [genes[specific[genes]] for genes in expressed]
