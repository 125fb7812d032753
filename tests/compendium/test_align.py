import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from exprlake import InputError
from exprlake.compendium.align import align
from exprlake.compendium.selection import select_samples
from tests.builders import fill, matrix, write


@pytest.fixture
def ragged(lake):
    """Four studies of 3,000 genes: b lacks a tenth of them, and d has only 100."""
    values = matrix(3000, 40).sort_index()
    samples = pd.DataFrame({"study": np.repeat(list("abcd"), 10), "sample": values.columns, "age": range(40)})
    values.iloc[::10, 10:20] = values.iloc[100:, 30:] = np.nan
    return fill(lake, samples, values).snapshot(), values


def test_any_rectangle_of_the_union_equals_the_dense_matrix(ragged):
    snapshot, values = ragged
    aligned, generator = (
        align(snapshot, select_samples(snapshot).sample(frac=0.8, random_state=0)),
        np.random.default_rng(0),
    )
    dense, reader = values[aligned.samples["sample"]].to_numpy().T, aligned.reader
    for _ in range(10):
        features, samples = generator.choice(3000, 50), generator.choice(32, 9)
        assert_allclose(reader.read(features, samples), dense[np.ix_(samples, features)], atol=1e-5)
    assert_allclose(np.hstack([reader.read(tile) for tile in reader.feature_tiles(50_000)]), dense, atol=1e-5)
    assert_allclose(np.vstack([reader.read(samples=tile) for tile in reader.sample_tiles(50_000)]), dense, atol=1e-5)


def test_a_method_without_gaps_keeps_most_features_and_names_the_study_left_out(ragged):
    aligned = align(ragged[0], select_samples(ragged[0]), shared=0.75)
    assert list(aligned.studies) == ["a", "c"]
    aligned = align(ragged[0], select_samples(ragged[0]), shared=0.75, covered=0.9)
    assert (list(aligned.studies), len(aligned.features)) == (["a", "b", "c"], 2710)
    assert aligned.left_out == {"d": "with too few of the shared features"}


def test_numbered_probes_of_unrelated_chips_are_not_the_same_probes(lake, tmp_path):
    probes = [str(i) for i in range(20)]
    for name, genes in (("a", range(20)), ("b", range(19, -1, -1))):
        table = write(
            tmp_path / f"{name}-chip.tsv", pd.DataFrame({"probe": probes, "symbol": [f"G{i}" for i in genes]})
        )
        lake.ingest(write(tmp_path / f"{name}.tsv", matrix(probes)), platforms=table)
    assert align(lake.snapshot(), select_samples(lake.snapshot())).level == "gene"
    assert align(lake.snapshot(), select_samples(lake.snapshot(), "study = 'a'")).level == "probe"


def test_spot_numbers_are_neither_genes_nor_shared(lake, tmp_path):
    genes = write(tmp_path / "genes.tsv", pd.DataFrame({"entrez": range(200), "symbol": [f"G{i}" for i in range(200)]}))
    files = [write(tmp_path / f"{n}.tsv", matrix(map(str, range(1, n)))) for n in (150, 180)]
    lake.ingest(files, genes=genes)
    with pytest.raises(InputError, match="no shared features"):
        align(lake.snapshot(), select_samples(lake.snapshot()))
    assert len(align(lake.snapshot(), select_samples(lake.snapshot(), "study = '150'")).features) == 149


@pytest.mark.parametrize(
    ("where", "count"), [('Study = "a" or `age` >= 35', 15), ("sample rlike '^S1.$'", 10), ("age between 3 and 5", 3)]
)
def test_conditions_are_spark_sql(ragged, where, count):
    assert len(select_samples(ragged[0], where)) == count


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("aeg > 3", "Did you mean 'age'"),
        ("age >", "Cannot read"),
        ("age > 99", "empty"),
        ("max(age) > 3", "must test each row"),
        ("sample", "Could not convert"),
        ("true; drop table x", "Cannot read"),
    ],
)
def test_bad_conditions(ragged, where, cause):
    with pytest.raises(InputError, match=cause):
        select_samples(ragged[0], where)
