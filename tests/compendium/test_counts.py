import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import exprlake as xl
from exprlake import InputError
from exprlake.compendium.align import stored_union
from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.counts import Libraries, count_reader, libraries_of, needs_source, normalise_counts
from exprlake.compendium.selection import select_samples
from exprlake.compendium.store import Stored
from exprlake.compendium.studies import studies_of
from exprlake.demo.simulate import small_experiment
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from exprlake.stats.counts import tmm_factors
from tests.builders import matrix, stored, write
from tests.reads import counts, excluded, with_fractions


def counts_in(lake, where=None):
    snapshot = lake.snapshot()
    aligned = stored_union(snapshot, select_samples(snapshot, where))
    return pd.DataFrame(count_reader(snapshot, aligned)().T, aligned.features, aligned.samples["sample"].tolist())


def test_stored_values_are_log_cpm_of_the_corrected_library(lake, tmp_path):
    given = counts()
    lake.ingest([write(tmp_path / "a.tsv", given), write(tmp_path / "b.tsv", matrix())])
    samples = select_samples(lake.snapshot(), None).iloc[::-1]
    frame = libraries_of(lake.snapshot(), samples)
    assert frame[samples["study"] == "b"]["library_size"].isna().all()
    own = frame[samples["study"] == "a"].iloc[::-1]
    assert_array_equal(own["library_size"], given.sum())
    assert_allclose(own["tmm_factor"], tmm_factors(given.to_numpy().T))

    libraries = pickle.loads(pickle.dumps(Libraries.from_frame(own)))
    values_sg = stored(lake, "study = 'a'").loc[given.index].to_numpy().T
    voom_sg = np.log2((given.to_numpy().T + 0.5) / (libraries.effective_size_s[:, None] + 1) * 1e6)
    assert_allclose(libraries.log_cpm(values_sg), voom_sg, atol=2e-6)
    assert len(np.unique(values_sg[given.to_numpy().T == 0])) == 1  # or silent genes would follow depth
    assert_array_equal(libraries[2:5].counts(values_sg[2:5, :40]), given.to_numpy().T[2:5, :40])


def test_whole_counts_come_back_exactly_however_large(lake, tmp_path):
    given = counts(300).astype(float)
    given.iloc[:20] = np.random.default_rng(0).integers(2**17, 2**24, (20, 12))
    given.iloc[30, 3] = np.nan
    given = given.rename({"G1": "G0"})
    lake.ingest(write(tmp_path / "a.tsv", given))
    given.index = ["G0", "G0#2", *given.index[2:]]
    assert_array_equal(counts_in(lake).loc[given.index], given)

    snapshot = lake.snapshot()
    read = count_reader(snapshot, stored_union(snapshot, select_samples(snapshot, None)))
    assert_array_equal(read(slice(1, 9), np.array([7, 2])), read()[[7, 2], 1:9])


def test_estimated_counts_come_back_to_six_digits(lake, tmp_path):
    given = with_fractions(counts(300))
    lake.ingest(write(tmp_path / "a.tsv", given))
    back = counts_in(lake).loc[given.index]
    assert_allclose(back, given, rtol=5e-6)
    assert_array_equal(back[given < 100].fillna(0), given[given < 100].fillna(0))


def test_a_count_whose_value_is_that_of_zero_stays_a_count():
    shallow = np.array([0, 1, 98.0])
    values_sg = np.array([shallow, shallow, [0, 1, 298]], dtype=np.float32)  # 1.5 / 300 is 0.5 / 100
    given_sg = values_sg.copy()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exprlake.compendium.counts.libraries.tmm_factors", lambda *_: np.ones(3))
        libraries = Libraries.from_frame(normalise_counts(values_sg, list("ABC")))
    assert_allclose(values_sg[2, 1], values_sg[2, 0], rtol=1e-6)
    assert_array_equal(libraries.counts(values_sg), given_sg)


def test_libraries_go_when_their_study_is_replaced_or_removed(lake, tmp_path):
    lake.ingest([write(tmp_path / f"{name}.tsv", counts(200)) for name in "abc"])
    lake.ingest(write(tmp_path / "a.tsv", matrix()))
    lake.remove("b")
    assert set(lake.frame("libraries")["study"]) == {"c"}
    with pytest.raises(InputError, match="came as read counts: a"):
        counts_in(lake)


def test_counts_stored_without_libraries_are_marked_and_read_again(lake, tmp_path):
    file = write(tmp_path / "a.tsv", counts(200))
    lake.ingest(file)
    study = replace(studies_of(lake.snapshot())["a"], unit=None)
    with transaction(lake.storage) as opened:
        as_released = {"libraries": {study.slot: []}}
        opened.publish(Run("ingest"), lambda now: catalog_changes(now, opened.writer, [Stored(study)]) | as_released)
    assert needs_source(studies_of(lake.snapshot())["a"])
    with pytest.raises(InputError, match="Ingest their files again"):
        counts_in(lake)
    assert lake.ingest(file).actions == {"a": "replaced"}
    assert_array_equal(counts_in(lake), counts(200).sort_index())
    assert lake.ingest(file).actions == {"a": "unchanged"}


def test_the_demos_experiment_is_freed_of_depth_and_composition(lake, simulated, tmp_path):
    given, sheet = small_experiment(simulated.truth, simulated.seed)
    lake.ingest(write(tmp_path / "a.tsv", given), samples=write(tmp_path / "s.tsv", sheet))
    assert list(excluded(lake)) == ["N4"]
    values = stored(lake).drop(columns="N4")
    unchanged = [gene for gene in simulated.truth.unplanted[3:] if given.loc[gene, "N3"] > 50]

    def shift(logs):
        return (logs.filter(like="T").mean(axis=1) - logs.filter(like="N").mean(axis=1))[unchanged].median()

    assert shift(np.log2((given + 0.5) / given.sum())[list(values)]) < -0.5
    assert abs(shift(values)) < 0.1


def with_abundant_genes(given):
    given = given.copy()
    given.iloc[:3, :10] += given.iloc[:, :10].sum().to_numpy() // 4
    return given


@pytest.mark.parametrize(
    ("make", "differing"),
    [
        (lambda given: with_fractions(given[given.min(axis=1) >= 5], share=1), []),
        (lambda given: np.log2(with_fractions(given) + 1).round(4), []),
        (with_abundant_genes, ["G0", "G1", "G2"]),
        (lambda given: 1e6 * with_abundant_genes(given) / with_abundant_genes(given).sum(), ["G0", "G1", "G2"]),
    ],
    ids=["filtered estimates", "logged estimates", "composition", "composition in TPM"],
)
def test_neither_depth_nor_composition_makes_genes_differ(lake, tmp_path, make, differing):
    given = make(counts(800, 20))
    sheet = pd.DataFrame({"sample": given.columns, "tissue": "lung", "disease": ["cancer"] * 10 + ["normal"] * 10})
    lake.ingest(write(tmp_path / "m.tsv", given), samples=write(tmp_path / "s.tsv", sheet))
    xl.differential(lake)
    effects = lake.frame("differential_effects")
    assert sorted(effects["gene"][effects["significant"]]) == differing
