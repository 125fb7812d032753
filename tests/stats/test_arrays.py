import doctest
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import median_abs_deviation, wilcoxon

from exprlake.errors import InputError
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import inflated, read_layout
from exprlake.stats import arrays
from exprlake.stats.arrays import frozen, stacks
from exprlake.stats.quantile import normalize_quantiles, quantile_target
from tests import chips
from tests.oracles import arrays as oracle
from tests.shared_data import shared

SIZES = chips.layout().sizes_g
SET_OF = np.repeat(np.arange(len(SIZES)), SIZES)


def pairs(cells, layout=None):
    layout = layout or chips.layout()
    return cells[*layout.pm_yx], cells[*layout.mm_yx]


def normalised(scans):
    corrected = np.stack([arrays.rma_background(pairs(cells)[0]) for cells in scans])
    return np.log2(normalize_quantiles(corrected, quantile_target(corrected))).T


@cache
def oracle_scans():
    return [parse_cel(data).cells_yx for data in oracle.files()]


def test_each_stage_of_rma_matches_r():
    r, pm_sp = oracle.answers(), np.stack([pairs(cells)[0] for cells in oracle_scans()])
    # R reads text as doubles, and we as the floats that the other containers hold.
    assert_allclose(pm_sp[:3, r.probe].sum(axis=0), r.raw, rtol=1e-6)
    assert_allclose(arrays.rma_background(pm_sp[0])[r.probe], r.corrected, rtol=1e-5)
    assert_allclose(normalised(oracle_scans())[r.probe, 0], r.y, atol=1e-5)
    assert_allclose(arrays.rma(pm_sp, SIZES)[SET_OF[r.probe], 1], r.polished, atol=1e-5)


def test_the_robust_fit_and_the_frozen_summary_match_preprocesscore():
    y_ps = normalised(oracle_scans())
    for _, r in oracle.answers().groupby(lambda row: SET_OF[oracle.answers().probe[row]]):
        fit = arrays.robust_fit(y_ps[r.probe][None])
        assert_allclose(fit.probes_gp[0], r.effect, atol=1e-4)
        assert_allclose(fit.weight_gs[0, 2], r.weight, atol=1e-3)
        model = arrays.ProbeModel(r.effect.values, 1 / r.precision.values, np.zeros(len(r)), np.array([0.05]))
        assert_allclose(arrays.frozen_summary(y_ps[r.probe, 0], np.array([len(r)]), model)[0][0], r.frozen, atol=1e-4)
    assert doctest.testmod(frozen) == (0, 2)


def test_background_correction_is_positive_and_keeps_the_order():
    for seed in range(5):
        pm_p = np.sort(np.append(pairs(chips.scan(seed))[0], [0, 1, 65_000]))
        corrected = arrays.rma_background(pm_p)
        assert corrected[0] > 0 and (np.sign(np.diff(corrected)) == np.sign(np.diff(pm_p))).all()
    for blank in (np.full(100, 7.0), np.repeat([1.0, 2.0], 50), np.ones(1)):
        with pytest.raises(InputError, match="blank or saturated"):
            arrays.rma_background(blank)


def test_stacking_changes_nothing(monkeypatch):
    y_ps = normalised(oracle_scans())
    together = arrays.median_polish(y_ps, SIZES), arrays.nuse(y_ps, SIZES)
    monkeypatch.setattr(stacks, "VALUES_AT_ONCE", 1)
    assert_allclose((arrays.median_polish(y_ps, SIZES), arrays.nuse(y_ps, SIZES)), together, atol=1e-12)


def test_training_finds_probe_effects_and_distrusts_probes_that_follow_the_batch():
    random, sizes = np.random.default_rng(0), np.full(30, 11)
    effects = random.normal(size=(30, 11))
    effects -= effects.mean(axis=1, keepdims=True)
    y_gps = random.normal(8, 1, (30, 1, 60)) + effects[..., None] + random.normal(0, 0.1, (30, 11, 60))
    y_gps[:, 0] += np.repeat(random.normal(0, 0.5, (30, 12)), 5, axis=1)
    model = arrays.train_probe_model(y_gps.reshape(-1, 60), sizes, batch_size=5)

    assert_allclose(model.effect_p.reshape(30, 11)[:, 1:], effects[:, 1:], atol=0.07)
    variance_gp = (model.within_p + model.between_p).reshape(30, 11)
    assert (variance_gp[:, 0] > 3 * variance_gp[:, 1:].max(axis=1)).all()
    batches = np.split(arrays.robust_fit(y_gps[:1]).residuals_gps[0], 12, axis=1)
    assert_allclose(model.within_p[:11], np.mean([batch.var(axis=1, ddof=1) for batch in batches], axis=0))
    assert_allclose(model.between_p[:11], np.var([batch.mean(axis=1) for batch in batches], axis=0, ddof=1))
    assert_allclose(model.scale_g[0], np.median([1.4826 * median_abs_deviation(batch, None) for batch in batches]))


def test_a_blemish_raises_nuse_and_a_3_prime_trend_the_slope():
    scans = [chips.scan(seed) for seed in range(6)]
    scans[4][:25, :40] += 300
    medians = np.median(arrays.nuse(normalised(scans), SIZES), axis=0)
    assert medians[4] > 1.05 > np.delete(medians, 4).max()
    sound, degraded = (chips.scan(0, shift=rise * chips.probes().position) for rise in (0, 0.3))
    assert arrays.degradation_slope(pairs(degraded)[0], SIZES) > arrays.degradation_slope(pairs(sound)[0], SIZES) + 0.5


def test_detection_is_wilcoxons_test_with_ties_and_without_saturated_pairs():
    pm_gp, mm_gp = np.random.default_rng(0).integers(1, 8, (2, 50, 11)) * 100.0
    mm_gp[:10, 0], mm_gp[10] = 50_000, 50_000
    found = arrays.detection_p_values(pm_gp.ravel(), mm_gp.ravel(), np.full(50, 11))
    for g, scores in enumerate((pm_gp - mm_gp) / (pm_gp + mm_gp) - 0.015):
        expected = wilcoxon(scores[int(g < 10) :], alternative="greater", method="asymptotic", correction=False)
        assert found[g] == pytest.approx(expected.pvalue, abs=1e-12)


def test_detection_holds_its_level_where_nothing_is_present():
    pm_p, mm_p = np.random.default_rng(0).lognormal(5, 0.5, (2, 110_000))
    assert 0.02 < np.mean(arrays.detection_p_values(pm_p, mm_p, np.full(10_000, 11)) < 0.04) < 0.04


@pytest.mark.parametrize(
    ("folder", "layout", "file"),
    [
        ("hgu95av2", "HG_U95Av2_ENTREZG.CDF.gz", "GSM317649.CEL.gz"),
        ("hu6800", "Hu6800.CDF.gz", "T1_r1.CEL.gz"),
        ("test3", "Test3.text.CDF.gz", "Test3-1.v3.CEL"),  # whose side does not divide into four zones
    ],
)
def test_mas5_of_real_arrays_matches_affy(folder, layout, file):
    folder, sample = shared(f"cel/{folder}"), file.partition(".")[0]
    layout, cells = read_layout(str(folder / layout)), parse_cel(inflated((folder / file).read_bytes())).cells_yx
    signal, p_values, calls = (
        pd.read_csv(folder / f"reference/mas5_{name}.tsv.gz", sep="\t", index_col=0).loc[layout.names_g, sample]
        for name in ("signal", "pvalues", "calls")
    )
    is_probe = np.zeros(cells.shape, bool)
    is_probe[*layout.pm_yx] = is_probe[*layout.mm_yx] = True
    corrected = arrays.zone_background(cells, is_probe).correct(cells)
    ours = arrays.mas5_signal(*pairs(corrected, layout), layout.sizes_g)
    assert_allclose(ours * arrays.scale_factor(ours, 500), signal, rtol=1e-4)

    pm_p, mm_p = pairs(cells, layout)
    ours = arrays.detection_p_values(pm_p, mm_p, layout.sizes_g)
    assert (np.select([ours < 0.04, ours < 0.06], ["P", "M"], "A") == calls).all()
    # affy counts most runs of tied scores one short, so sets with ties are checked against SciPy, above.
    scores = np.split(np.abs((pm_p - mm_p) / (pm_p + mm_p) - 0.015), np.cumsum(layout.sizes_g)[:-1])
    untied = np.array([np.diff(np.sort(own)).min(initial=1) > 1e-6 for own in scores])
    assert untied.mean() > 0.95
    assert_allclose(ours[untied], p_values[untied], atol=6e-6)  # R's are stored to five digits


def test_gcrma_removes_the_binding_that_follows_the_sequence():
    layout, (pm_p, mm_p) = chips.layout(), pairs(chips.scan(0))
    truth = chips.probes().set_index(["pm_y", "pm_x"]).loc[list(zip(*layout.pm_yx, strict=True))]
    sequences = layout.sequences_p.copy()
    sequences[:50] = b""
    ours = np.log2(arrays.gcrma_background(pm_p, mm_p, arrays.affinity_basis(sequences)))
    plain = np.log2(arrays.rma_background(pm_p))
    absent, present = truth.level.values == 0, truth.level.values > 0

    def bias(values):
        return np.polyfit(truth.stickiness[absent], values[absent], 1)[0]

    assert abs(bias(ours)) < 0.2 * bias(plain)
    assert ours[absent].std() < plain[absent].std()
    by_set = truth.assign(planted=truth.level + truth.effect, found=ours)[present].groupby("name")
    assert by_set.planted.mean().corr(by_set.found.median()) > 0.97
    with pytest.raises(InputError, match="needs 1,000 probes with a sequence"):
        arrays.affinity_basis(sequences[:500])
