"""The steps ``selection`` and ``bayes``: the clusters that track the subtype, and the network among them.

The axis ``v`` is the network's nodes: the status, and then the selected clusters.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.steps import StepInput, StepResult
from exprlake.cluster.planner import pack
from exprlake.errors import counted, few
from exprlake.stats.fdr import shuffle_fdr
from exprlake.stats.permutation import shuffled
from exprlake.stats.regulators.association import tau_and_auc
from exprlake.stats.regulators.bayes import bootstrap_arcs, three_levels
from exprlake.stats.regulators.families import MAX_NODES
from exprlake.stats.streams import stream

SHUFFLES = 40
NULL_REPLICATES = 128
REPLICATES_PER_TASK = 256
PASSES_PER_SEARCH = 10
"""About how often a search goes through each pair of nodes, for sizing stages."""


def select(step: StepInput) -> StepResult:
    """The clusters whose scores tell the subtype from the rest."""
    settings = step.settings
    status_s = step.cohort.status_s
    scores = _scores(step)
    if scores.empty:
        return StepResult({tables.SELECTION: pd.DataFrame()}, [])
    tau, auc = tau_and_auc(scores.to_numpy(), status_s)
    if settings.min_tau is None:
        passing = np.maximum(auc, 1 - auc) >= settings.min_auc
        cut = f"an AUC of {settings.min_auc:g}"
    else:
        passing = np.abs(tau) >= settings.min_tau
        cut = f"a tau of {settings.min_tau:g}"
        mixed_pairs = status_s.sum() * (~status_s).sum()
        all_pairs = len(status_s) * (len(status_s) - 1) / 2
        ceiling = np.sqrt(mixed_pairs / all_pairs)
        step.context.notes.append(f"With this share of {settings.subtype} samples, tau cannot exceed {ceiling:.3f}.")
    ranked = pd.DataFrame({"cluster": scores.index, "tau": tau, "auc": auc, "selected": passing})
    ranked = ranked.sort_values("tau", key=abs, ascending=False, kind="stable")
    if passing.sum() >= MAX_NODES:
        ranked["selected"] &= ranked["selected"].cumsum() < MAX_NODES
        step.context.notes.append(f"Selected the best {MAX_NODES - 1} of the {passing.sum()} clusters that pass.")
    top_genes = step.earlier[tables.CLUSTERS].set_index("cluster")["top_genes"]
    best = [
        f"cluster {row.cluster} ({top_genes[row.cluster]}; tau {row.tau:+.2f}, AUC {row.auc:.2f})"
        for row in ranked[:3].itertuples()
    ]
    summary = f"Selection: {passing.sum()} of {len(ranked)} reach {cut}. Closest to {settings.subtype}: {few(best)}."
    return StepResult({tables.SELECTION: ranked}, [summary])


def bayes(step: StepInput) -> StepResult:
    """A Bayesian network among the status and the selected clusters, with each edge's bootstrap frequency."""
    settings = step.settings
    selection = step.earlier[tables.SELECTION]
    clusters = sorted(selection.loc[selection["selected"].astype(bool), "cluster"])
    if not clusters:
        return StepResult({}, ["Bayesian network: no cluster was selected."])
    levels = three_levels(_scores(step).loc[clusters].to_numpy(), settings.binning == "equal-widths")
    levels_vs = np.vstack([step.cohort.status_s, levels])
    nodes = np.array([tables.STATUS_NODE, *clusters])

    label = f"Searching {settings.bayes_bootstraps:,} networks on {len(nodes)} nodes"
    search = partial(bootstrap_arcs, levels_vs, seed=settings.seed)
    replicates = pack([1] * settings.bayes_bootstraps, REPLICATES_PER_TASK)
    size_of_search = levels_vs.size * len(nodes) * PASSES_PER_SEARCH
    arcs: np.ndarray = step.context.reduce(
        search, replicates, np.add, label, size_of_search * settings.bayes_bootstraps
    )

    calibrate = partial(_null_frequencies, levels_vs, step.cohort.sizes, settings.seed)
    label = "Searching networks on shuffled nodes"
    null = np.array(step.context.map(calibrate, range(SHUFFLES), label, size_of_search * SHUFFLES * NULL_REPLICATES))

    a, b = np.triu_indices(len(nodes), 1)
    edge_counts = arcs[a, b] + arcs[b, a]
    frequency = edge_counts / settings.bayes_bootstraps
    q_value = shuffle_fdr(-frequency, -null)
    tier = np.select([frequency >= min_frequency for min_frequency in tables.TIERS.values()], list(tables.TIERS), "")
    has_tier = (tier != "") & ((q_value <= settings.fdr) | (not settings.guards))
    graph = sparse.coo_array((np.ones(has_tier.sum(), bool), (a[has_tier], b[has_tier])), arcs.shape)
    _, component_v = connected_components(graph, directed=False)
    reaches_status_v = component_v == component_v[0]
    edges = pd.DataFrame(
        {
            "cluster_a": nodes[a],
            "cluster_b": nodes[b],
            "frequency": frequency,
            "forward": arcs[a, b] / np.maximum(edge_counts, 1),
            "q_value": q_value,
            "tier": pd.Series(tier).where(has_tier),
            "shown": has_tier & reaches_status_v[a],
        }
    )
    edges = edges[edge_counts > 0].sort_values("frequency", ascending=False, kind="stable")

    if not settings.guards:
        chance = ", ".join(
            f"{np.sum(null >= min_frequency) / SHUFFLES:.2f} {name}" for name, min_frequency in tables.TIERS.items()
        )
        step.context.notes.append(f"Shuffled nodes give these edges per network, at each tier or above: {chance}.")
    counts = ", ".join(f"{np.sum(has_tier & (tier == name))} {name}" for name in tables.TIERS)
    summary = (
        f"Bayesian network: {counted(int(has_tier.sum()), 'edge')} ({counts}) over "
        f"{settings.bayes_bootstraps:,} replicates; they link {reaches_status_v.sum() - 1} of "
        f"{counted(len(clusters), 'cluster')} to {settings.subtype}."
    )
    return StepResult({tables.EDGES: edges}, [summary])


def _scores(step: StepInput) -> pd.DataFrame:
    """Clusters by samples. The table has each cluster's samples in the cohort's order."""
    scores = step.earlier[tables.SCORES]
    samples = len(step.cohort.samples)
    scores_ks = scores["score"].to_numpy().reshape(-1, samples)
    return pd.DataFrame(scores_ks, index=scores["cluster"][::samples].to_numpy())


def _null_frequencies(levels_vs: np.ndarray, sizes: list[int], seed: int, shuffle: int) -> np.ndarray:
    """For each pair of nodes, how often the bootstrap joins them once each node is shuffled within studies."""
    null_vs = shuffled(levels_vs, sizes, stream(seed, "shuffled nodes", shuffle))
    arcs = bootstrap_arcs(null_vs, range(NULL_REPLICATES), seed, f"null network {shuffle}")
    return (arcs + arcs.T)[np.triu_indices(len(arcs), 1)] / NULL_REPLICATES
