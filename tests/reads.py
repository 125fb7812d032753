"""Simulated read counts."""

import numpy as np
import pandas as pd


def counts(genes=1500, samples=12, seed=0):
    """Negative-binomial counts, genes by samples, with no true difference. The first half are twice as deep."""
    generator = np.random.default_rng(seed)
    depth_s = np.where(np.arange(samples) < samples // 2, 2, 1) * generator.uniform(0.9, 1.1, samples)
    mean_gs = np.outer(np.exp(generator.normal(3, 2.5, genes)).clip(max=2e4), depth_s)
    values = generator.poisson(mean_gs * generator.gamma(25, 1 / 25, mean_gs.shape))
    index = pd.Index([f"G{i}" for i in range(genes)], name="gene")
    return pd.DataFrame(values, index, [f"S{i}" for i in range(samples)])


def with_fractions(values, share=0.4):
    """As salmon or RSEM would estimate them: this share of the counts above zero have two decimals."""
    generator = np.random.default_rng(1)
    is_shared = (generator.random(values.shape) < share) & (values > 0)
    return (values + is_shared * generator.uniform(-0.5, 0.5, values.shape)).round(2)


def excluded(lake):
    """The reason for each sample that has one."""
    return lake.frame("samples").set_index("sample").reindex(columns=["exclude"])["exclude"].dropna().to_dict()
