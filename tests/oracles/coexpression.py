"""The co-expression network by its definition: whole matrices in float64, and SciPy's tests."""

import numpy as np
import pandas as pd
from scipy import stats


def bend(values, method="bend", beta=0.05):
    x = values[~np.isnan(values)].astype(float)
    bent = np.full(len(values), np.nan)
    if len(x) < 15 or np.ptp(x) == 0:
        return bent
    if method != "bend":
        x = stats.rankdata(x) if method == "spearman" else x
        bent[~np.isnan(values)] = x - x.mean()
    elif width := np.sort(abs(x - np.median(x)))[int((1 - beta) * len(x)) - 1]:
        low, high = (x - np.median(x)) / width < -1, (x - np.median(x)) / width > 1
        centre = (width * (high.sum() - low.sum()) + x[~low & ~high].sum()) / (~low & ~high).sum()
        bent[~np.isnan(values)] = np.clip((x - centre) / width, -1, 1)
    return bent


def correlations(values_gs, method="bend"):
    """For the upper triangle: r, and the standardised r'."""
    u = np.array([bend(gene, method) for gene in values_gs])
    has, u = 1.0 * ~np.isnan(u), np.nan_to_num(u)
    upper = np.triu_indices(len(u), 1)
    n = (has @ has.T)[upper]
    with np.errstate(all="ignore"):
        r = np.where(n >= 15, (u @ u.T / np.sqrt((u**2 @ has.T) * (has @ u.T**2)))[upper], np.nan)
        z = np.sqrt(n - 3) * np.arctanh(np.clip(r, -1 + 2**-14, 1 - 2**-14))
    return r, np.tanh((z - np.nanmean(z)) / np.nanstd(z) / np.sqrt(27))


def profiles(datasets, method="bend"):
    """Pairs by datasets, as measured and as standardised."""
    return np.array([correlations(values, method) for values in datasets]).transpose(1, 2, 0)


def edges(datasets, case_d, method="bend", least=5, min_rms=0.35, rank_measured=True):
    measured_ed, profiles_ed = profiles(datasets, method)
    squares = pd.DataFrame(profiles_ed[:, case_d] ** 2).mean(axis=1)
    a_e, b_e = np.triu_indices(len(datasets[0]), 1)
    rows = []
    for e in np.flatnonzero(squares >= min_rms**2):
        ranked_d = (measured_ed if rank_measured else profiles_ed)[e]
        cases, controls = (side[~np.isnan(side)] for side in (ranked_d[case_d], ranked_d[~case_d]))
        if min(len(cases), len(controls)) >= least:
            p = stats.mannwhitneyu(cases, controls, method="exact").pvalue
            rows += [(a_e[e], b_e[e], squares[e] ** 0.5, p, profiles_ed[e])] * int(p <= 0.01)
    return pd.DataFrame(rows, columns=["a", "b", "rms", "p_value", "profile"])


def planted(genes=300, cases=8, controls=7, gaps=False, seed=0, strength=1.0):
    """Datasets, genes by samples, in whose cases every tenth gene follows one factor, more or less closely."""
    generator, datasets = np.random.default_rng(seed), []
    loadings = strength * generator.uniform(-1.5, 1.5, genes) * (np.arange(genes) % 10 == 0)
    for d in range(cases + controls):
        samples = generator.integers(17, 45)
        values = 8 + generator.standard_t(5, (genes, samples)) + 0.3 * generator.normal(size=samples)
        values += np.outer(loadings, generator.normal(size=samples)) * (d < cases)
        values[1], values[2] = values[0], 7.0
        if gaps and d % 3:
            values[generator.random(values.shape) < 0.08] = np.nan
        if gaps:
            values[generator.random(genes) < 0.1] = np.nan
        datasets.append(values.round(3).astype(np.float32))
    return datasets, np.arange(cases + controls) < cases
