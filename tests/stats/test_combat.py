import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from exprlake.stats.combat import ResidualSums, combat, completed_design

SVA = json.loads((Path(__file__).parents[1] / "oracles" / "combat.json").read_text())
BATCH = np.array(SVA["batch"])
DESIGN = np.column_stack([np.eye(3)[np.array(SVA["group"]) - 1], SVA["age"]])


def from_r(name):
    return np.array(SVA[name], float).T


@pytest.mark.parametrize(("answer", "design"), [("plain", None), ("protected", DESIGN)])
def test_combat_equals_sva(answer, design):
    # Both stop iterating at a change of 1e-4, by slightly different measures.
    assert_allclose(combat(from_r("values"), BATCH, design), from_r(answer), atol=1e-4)


def test_with_gaps_it_equals_sva_but_for_two_conventions(monkeypatch):
    """Given any gap, sva divides the pooled variance by n - 1 and not n. And it weights a feature's mean by whole
    batches, where we count the measured values."""
    monkeypatch.setattr(ResidualSums, "variance_g", property(lambda own: own.squares_g / (own.varying_count_g - 1)))
    differences = combat(from_r("gapped"), BATCH, DESIGN) - from_r("with_gaps")
    assert (np.isnan(differences) == np.isnan(from_r("gapped"))).all()
    assert np.nanmax(abs(differences - np.nanmean(differences, axis=0))) < 0.005


def test_constant_features_are_shifted_and_a_confounded_covariate_gets_no_effect():
    values = from_r("values")
    values[BATCH == 1, 0], values[:, 1] = 3, 5
    corrected = combat(values, BATCH)
    assert_allclose(corrected[BATCH == 1, 0], values[:, 0].mean())
    assert_allclose(corrected[:, 1], 5)
    assert_allclose(combat(values, BATCH, 1.0 * (BATCH == 2)[:, None]), corrected, atol=1e-9)


@pytest.mark.parametrize("labelled", [0, 12])
def test_missing_labels_are_read_from_the_values(labelled):
    generator = np.random.default_rng(0)
    truth = np.eye(3)[np.arange(30) % 3] - 1 / 3
    effects = generator.normal(size=(3, 400))
    effects -= effects.mean(axis=0)
    values = truth @ effects + generator.normal(8, 1, 400) + generator.normal(0, 0.5, (30, 400))
    given = np.where(np.arange(30)[:, None] < labelled, truth, np.nan)
    assert_allclose(completed_design(values, given, effects), truth, atol=0.1)
