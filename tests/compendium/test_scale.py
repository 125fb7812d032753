import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exprlake import InputError
from exprlake.compendium.counts import Libraries
from exprlake.compendium.ingest.conversion import convert
from exprlake.compendium.scale import ScaleVerdict, read_scale, stated_scale, to_log2, to_unit
from exprlake.formats.detect import read_matrices
from exprlake.formats.matrix import Matrix
from exprlake.formats.units import read_wording
from tests.builders import matrix, stored, write
from tests.reads import counts, with_fractions
from tests.shared_data import shared


def as_matrix(values_sg, **stated):
    features = [f"G{i}" for i in range(values_sg.shape[1])]
    return Matrix(features, [f"S{i}" for i in range(len(values_sg))], np.array(values_sg, np.float32), **stated)


def test_real_scales_are_inferred_or_asked_for_and_no_sample_is_faulted():
    sheet = pd.read_csv(shared("studies.tsv"), sep="\t").set_index("study")
    inferred = {}
    for study, file in sheet.file.items():
        matrix = read_matrices(str(shared(file)))[0]
        with contextlib.suppress(InputError):
            inferred[study] = convert(matrix, None, file).scale
        assert len(matrix.samples) == sheet.n_samples[study]
        assert "exclude" not in matrix.descriptions
    assert inferred == sheet.scale[~sheet.scale.str.endswith("ratio")].to_dict()
    assert len(inferred) == 50


@pytest.mark.parametrize(
    ("file", "unit", "samples", "failed"),
    [
        ("more/Tuch2010.tsv.gz", "counts", 6, 0),
        ("more/GSE50760.tsv.gz", "TPM or FPKM", 54, 0),
        ("more/SRP029880.tsv.gz", "base-pair sums", 10, 0),
        ("more/SRP021193.tsv.gz", "base-pair sums", 12, 6),  # half are libraries of small RNA
        ("sequencing/Tuch2010_TableS1.txt.gz", "counts", 6, 0),
        ("sequencing/nf-core/salmon.merged.gene_counts.tsv.gz", "estimated counts", 6, 0),
    ],
)
def test_real_sequencing_needs_neither_an_option_nor_a_telling_name(file, unit, samples, failed):
    matrix = read_matrices(str(shared(file)))[0]
    assert convert(matrix, None, "m.tsv").unit == unit
    assert (len(matrix.samples), len(matrix.descriptions.get("exclude", {}))) == (samples, failed)


@pytest.mark.parametrize(
    ("scale", "given", "expected"),
    [
        ("linear", [-5, 16, 1024], [np.log2(10), 4, 10]),
        ("tpm", [0, 1, 255], [0, 1, 8]),
        ("ratio", [0, 0.5, 4], [np.nan, -1, 2]),
        ("log10-ratio", [-np.inf, 0, 1], [np.nan, 0, np.log2(10)]),
        ("log10", [1, 2], np.log2([10, 100])),
    ],
)
def test_conversion(scale, given, expected):
    values = np.array([given], dtype=np.float32)
    to_unit(values, ScaleVerdict.plain(scale))
    to_log2(values, ScaleVerdict.plain(scale))
    assert_allclose(values[0], expected, rtol=1e-6)


def tpm_of(counts_sg):
    per_base = counts_sg / np.random.default_rng(0).uniform(500, 5000, counts_sg.shape[1])
    return 1e6 * per_base / per_base.sum(1, keepdims=True)


def filtered(counts_sg):
    return counts_sg[:, counts_sg.min(0) >= 5]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda c: c, "counts"),
        (filtered, "counts"),
        (with_fractions, "estimated counts"),
        (lambda c: filtered(with_fractions(c, share=1)), "estimated counts"),
        (lambda c: np.log2(c + 1).round(4), "log2(counts + 1)"),
        (lambda c: np.log2(c + 0.5).round(3), "log2(counts + 0.5)"),
        (lambda c: np.log(c + 1), "ln(counts + 1)"),
        (lambda c: np.log10(c + 1).round(5), "log10(counts + 1)"),
        (lambda c: np.log2(filtered(c) + 1).round(4), "log2(counts + 1)"),
        (lambda c: np.log2(with_fractions(c) + 1).round(4), "log2(estimated counts + 1)"),
        (lambda c: np.log2(filtered(with_fractions(c, share=1)) + 1).round(4), "log2(estimated counts + 1)"),
        (tpm_of, "TPM"),
        (lambda c: tpm_of(c) / 50, "TPM or FPKM"),
        (lambda c: np.log2(tpm_of(c) + 0.001).round(4), "log2(TPM + 0.001)"),
        (lambda c: np.log(tpm_of(c) + 1).round(4), "ln(TPM + 1)"),
        (lambda c: c / c.sum(1, keepdims=True) * c.sum(1).mean(), "normalised counts"),
        (lambda c: c * 76, "base-pair sums"),
    ],
)
def test_units_are_told_by_their_values(make, expected, seed):
    assert str(read_scale(make(counts(seed=seed).to_numpy().T).astype(np.float32))) == expected


@pytest.mark.parametrize(
    ("make", "given"),
    [(lambda c: np.log2(c + 1).round(6), None), (lambda c: np.log2(c + 1), "counts"), (lambda c: c * 76, None)],
)
def test_logged_counts_and_base_pair_sums_become_the_counts_again(make, given):
    counts_sg = counts().to_numpy().T
    matrix = as_matrix(make(counts_sg))
    libraries = Libraries.from_frame(convert(matrix, given, "m.tsv").libraries)
    assert_array_equal(libraries.counts(matrix.values_sg), counts_sg)


def test_values_given_as_log2_are_stored_as_they_are():
    logs_sg = np.log2(counts().to_numpy(np.float32).T + 1)
    matrix = as_matrix(logs_sg)
    assert convert(matrix, "log2", "m.tsv").scale == "log2"
    assert_array_equal(matrix.values_sg, logs_sg)


@pytest.mark.parametrize("make", [tpm_of, lambda c: tpm_of(c) / 50, lambda c: np.log2(tpm_of(c) + 0.001)])
def test_a_few_abundant_genes_do_not_lower_the_others_abundances(make):
    counts_sg = counts().to_numpy().T.copy()
    counts_sg[:6, :3] += counts_sg[:6].sum(1, keepdims=True) // 3
    strong = np.flatnonzero(counts_sg.min(0) > 100)[3:]
    matrix = as_matrix(make(counts_sg))
    convert(matrix, None, "m.tsv")

    def shift(logs_sg):
        return np.median(logs_sg[:6, strong].mean(0) - logs_sg[6:, strong].mean(0))

    assert shift(np.log2(tpm_of(counts_sg) + 1)) < -0.5
    assert abs(shift(matrix.values_sg)) < 0.05


def test_lookalikes_are_asked_for():
    generator = np.random.default_rng(0)
    logs = generator.normal(7, 2, (10, 2000))
    unequal = 2 ** (generator.normal(9, 2, 2000) + generator.normal(0, 0.3, (10, 2000)) + np.arange(10)[:, None] / 5)
    floored = 2 ** (logs - 6) * (logs > 5)
    rounded = np.round(2 ** (logs + 3))
    for values in (logs * np.log10(2), rounded, np.round(2**logs * (logs > 5)), floored, 1.5 * (logs - 7), unequal):
        with pytest.raises(InputError, match="--scale"):
            read_scale(values)
    assert read_scale((logs - logs.mean(0)) / logs.std(0, ddof=1)).scale == "z-score"
    for name, unit in {"raw_counts": "estimated counts", "FPKM.txt": "FPKM", "mas5_signal": "intensities"}.items():
        assert read_scale(unequal, read_wording([name])).unit == unit


@pytest.mark.parametrize(
    ("texts", "unit"),
    [
        (["GSE1_raw_counts_GRCh38.p13_NCBI.tsv.gz"], "counts"),
        (["GSE1_norm_counts_TPM_GRCh38.p13_NCBI.tsv.gz"], "TPM"),
        (["DESeq2_normalized_counts.csv"], "normalised counts"),
        (["tumour_normal_counts.csv"], "counts"),
        (["non-normalized_counts.txt"], "counts"),
        (["counts.xlsx", "RPKM"], "FPKM"),
        (["tpm.xlsx", "fpkm"], None),
        (["recount.tsv", "accounts", "county"], None),
    ],
)
def test_wording(texts, unit):
    assert read_wording(texts).unit == unit


def test_totals_outweigh_a_file_name():
    assert read_scale(tpm_of(counts().to_numpy().T), read_wording(["counts.tsv"])).unit == "TPM"


@pytest.mark.parametrize(("scale", "values"), [("log2", [300.0, 9000]), ("linear", [3.0, 14]), ("counts", [-1.0, 99])])
def test_a_scale_that_the_values_contradict_is_refused(scale, values):
    with pytest.raises(InputError, match=f"given as {scale}"):
        stated_scale(np.array([values]), scale)


def test_a_negative_count_is_found_in_any_sample(monkeypatch):
    monkeypatch.setattr("exprlake.compendium.scale.VALUES_LOOKED_AT", 2)
    with pytest.raises(InputError, match="cannot be negative"):
        stated_scale(np.array([[5.0, 90], [-3, 70]]), "counts")


def test_a_study_sheets_unit_settles_what_the_values_leave_open(lake, tmp_path):
    write(tmp_path / "m.tsv", matrix() * np.log10(2))
    sheet = write(tmp_path / "studies.tsv", "study\tfile\tunit\nm\tm.tsv\tlog10\n")
    assert lake.ingest(studies=sheet).studies["m"].scale == "log10"
    assert_allclose(stored(lake), matrix().sort_index(), rtol=1e-6)
